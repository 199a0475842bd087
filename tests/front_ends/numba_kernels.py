"""Numba kernels with known causes."""

import math
import types

import numba.cuda.codegen
import numba.cuda.dispatcher
from numba import cuda, float32, int32

# Numba asks the GPU only what to compile for.
GPU = types.SimpleNamespace(compute_capability=(9, 0))
numba.cuda.dispatcher.get_current_device = lambda: GPU
numba.cuda.codegen.CUDACodeLibrary._ensure_cc = lambda self, cc: cc or GPU.compute_capability
numba.cuda.dispatcher._Kernel.bind = lambda self: self.library.get_cubin()

SIGNATURE = "void(float32[::1], float32[::1], int32)"
BINS = 32


@cuda.jit(SIGNATURE)
def histogram(x, out, n):
    t = cuda.grid(1)
    bins = cuda.local.array(BINS, float32)
    for i in range(BINS):
        bins[i] = 0
    for p in range(n):
        v = x[p * 256 + t]
        bins[int(v * BINS)] += v  # cause: dynamic-index bins
    most = float32(0)
    for i in range(BINS):
        most = max(most, bins[i])
    out[t] = most


@cuda.jit(SIGNATURE, max_registers=40)
def poly(x, out, n):
    t = cuda.grid(1)
    sums = cuda.local.array(48, float32)
    for i in range(48):
        sums[i] = x[t + i]
    for p in range(n):
        v = x[p * 256 + t]
        for i in range(48):
            sums[i] = sums[i] * v + float32(i)  # cause: register-cap sums
    total = float32(0)
    for i in range(48):
        total += sums[i]
    out[t] = total


@cuda.jit(SIGNATURE)
def wave(x, out, n):
    t = cuda.grid(1)
    print("at", x[t], t)  # cause: printf
    out[t] = math.sin(x[t])  # cause: math-slow-path


@cuda.jit(SIGNATURE)
def twins(x, out, n):
    keys, same = cuda.local.array(shape=16, dtype=float32), cuda.local.array((4, 4), float32)
    for i in range(16):
        keys[i] = x[i]; same[i & 3, i >> 2] = x[i + n]  # noqa: E702  # fmt: skip
    for p in range(n):
        keys[int(x[p])] += same[p & 3, 0]  # cause: dynamic-index keys
        same[int(x[p + 1]), 1] = 2
    out[0] = keys[3] + same[1, 1]


@cuda.jit(device=True)
def push(stack, top, v):
    stack[top] = v
    return top + 1


@cuda.jit(SIGNATURE)
def traverse(x, out, n):
    t = cuda.grid(1)
    todo = cuda.local.array(24, int32)
    top = push(todo, 0, 0)
    total = float32(0)
    while top > 0:
        top -= 1
        node = todo[top]  # cause: dynamic-index todo
        total += x[node]
        if node * 2 + 2 < n:
            top = push(todo, top, node * 2 + 1)
            top = push(todo, top, node * 2 + 2)
    out[t] = total
