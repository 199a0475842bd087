"""cuTile kernels with known causes."""

import io

import cuda.tile as ct
from cuda.tile.compilation import ArrayConstraint, CallingConvention, KernelSignature, export_kernel


@ct.kernel
def matmul(A, B, C, BM: ct.Constant[int], BN: ct.Constant[int], BK: ct.Constant[int]):
    m, n = ct.bid(0), ct.bid(1)
    acc = ct.full((BM, BN), 0, dtype=ct.float32)
    for k in range(ct.cdiv(A.shape[1], BK)):
        a = ct.load(A, index=(m, k), shape=(BM, BK))
        b = ct.load(B, index=(k, n), shape=(BK, BN))
        acc = ct.mma(a, b, acc)  # cause: hardware-limit acc
    ct.store(C, index=(m, n), tile=acc.astype(C.dtype))


@ct.kernel(occupancy=8)
def smooth(X, Y, n: int, N: ct.Constant[int]):
    state = ct.load(X, index=(ct.bid(0), 0), shape=(1, N))
    for _ in range(n):
        state = state * state + 1.0  # cause: register-cap state
    ct.store(Y, index=(ct.bid(0), 0), tile=state)


@ct.kernel(occupancy=4)
def wide(X, Y, n: int, N: ct.Constant[int]):
    """It needs more than the 255 registers that `occupancy=1` gives."""
    row = ct.load(X, index=(ct.bid(0), 0), shape=(1, N))
    for _ in range(n):
        row = row * row + 1.0  # cause: register-cap row
    ct.store(Y, index=(ct.bid(0), 0), tile=row)


@ct.kernel
def noisy(X, Y, N: ct.Constant[int]):
    x = ct.load(X, index=(ct.bid(0), 0), shape=(1, N))
    ct.printf("block %d\n", ct.bid(0))  # cause: printf
    ct.store(Y, index=(ct.bid(0), 0), tile=x)


def array(dtype):
    return ArrayConstraint(
        dtype,
        2,
        index_dtype=ct.int32,
        stride_lower_bound_incl=0,
        alias_groups=(),
        may_alias_internally=False,
        stride_constant=(None, 1),
        stride_divisible_by=(8, 1),
        shape_divisible_by=8,
        base_addr_divisible_by=16,
    )


def build(kernel, *parameters):
    signature = KernelSignature(parameters, CallingConvention.cutile_python_v1())
    export_kernel(kernel, [signature], io.BytesIO(), gpu_code="sm_90", output_format="cubin")


if __name__ == "__main__":
    half, single = array(ct.float16), array(ct.float32)
    build(matmul, half, half, half, 128, 256, 32)
    build(smooth, single, single, ct.compilation.ScalarConstraint(ct.int32), 8192)
    build(wide, single, single, ct.compilation.ScalarConstraint(ct.int32), 32768)
    build(noisy, single, single, 128)
