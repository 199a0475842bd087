"""Gluon kernels with known causes."""

import triton
from triton.backends.compiler import GPUTarget
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource


@gluon.jit
def smooth(X, Y, n, BLOCK: gl.constexpr):
    i = gl.arange(0, BLOCK, layout=gl.BlockedLayout([4], [32], [gl.num_warps()], [0]))
    acc = gl.load(X + i)
    for p in range(n):
        acc = acc * gl.load(X + p) + 1.0  # cause: hardware-limit acc, warp-role-budget acc
    gl.store(Y + i, acc)


@gluon.jit
def big(X, Y, n):
    smooth(X, Y, n, 32768)


@gluon.jit
def specialised(X, Y, n):
    gl.warp_specialize([(smooth, (X, Y, n, 1024)), (smooth, (Y, X, n, 8192))], [4], [24])


if __name__ == "__main__":
    for kernel in (big, specialised):
        aligned = {(i,): [["tt.divisibility", 16]] for i in (0, 1)}
        source = GluonASTSource(kernel, {"X": "*fp32", "Y": "*fp32", "n": "i32"}, {}, aligned)
        triton.compile(source, target=GPUTarget("cuda", 90, 32), options={"num_warps": 4})
