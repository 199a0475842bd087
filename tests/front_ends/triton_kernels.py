"""Triton kernels with known causes. A `cause:` comment stands on the line to blame, with the variable's name."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def matmul(A, B, C, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    rm = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    rn = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)
    rk = tl.arange(0, BLOCK_K)
    acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for k in range(0, K, BLOCK_K):
        a = tl.load(A + rm[:, None] * 4096 + (k + rk)[None, :])
        b = tl.load(B + (k + rk)[:, None] * 4096 + rn[None, :])
        acc = tl.dot(a, b, acc)  # cause: hardware-limit acc
    tl.store(C + rm[:, None] * 4096 + rn[None, :], acc.to(tl.float16))


@triton.jit
def smooth(X, Y, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    state = tl.load(X + i)
    for p in range(n):
        state = state * tl.load(X + p) + 1.0  # cause: register-cap state
    tl.store(Y + i, state)


@triton.jit
def rope(X, P, Y, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    angle = tl.load(P + i)
    s = tl.sin(angle)  # cause: math-slow-path
    tl.store(Y + i, tl.load(X + i) * s)


@triton.jit
def noisy(X, Y, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(X + i)
    tl.device_print("x", x)  # cause: printf
    tl.store(Y + i, tl.sqrt(x))


def build(kernel, types, constants, **options):
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(len(types))}
    source = ASTSource(kernel, signature, constants, aligned)
    return triton.compile(source, target=GPUTarget("cuda", 90, 32), options=options)


def build_matmul(width, warps):
    return build(matmul, ["*fp16"] * 3 + ["i32"], {"BLOCK_M": 128, "BLOCK_N": width, "BLOCK_K": 64}, num_warps=warps)


def build_smooth():
    return build(smooth, ["*fp32", "*fp32", "i32"], {"BLOCK": 8192}, num_warps=4, maxnreg=48)


if __name__ == "__main__":
    build_matmul(256, 4)
    build_matmul(64, 4)
    build_smooth()
    build(rope, ["*fp32", "*fp64", "*fp32"], {"BLOCK": 512})
    build(noisy, ["*fp32"] * 2, {"BLOCK": 128})
