"""CuTe DSL kernels with known causes."""

import cutlass
import cutlass.cute as cute
import cutlass.utils
from cutlass import Float32, Int32


@cute.jit
def count(counts: cute.Tensor, v: Float32):
    b = Int32(v * 32.0)
    counts[b] = counts[b] + v  # cause: dynamic-index bins


@cute.kernel
def histogram(x: cute.Tensor, out: cute.Tensor, n: Int32):
    t, _, _ = cute.arch.thread_idx()
    bins = cute.make_rmem_tensor((32,), Float32)
    bins.fill(0.0)
    for p in range(n):
        count(bins, x[p * 256 + t])
    out[t] = bins.load().reduce(cute.ReductionOp.MAX, Float32(0), 0)


@cute.kernel
def rolled(x: cute.Tensor, out: cute.Tensor, n: Int32):
    t, _, _ = cute.arch.thread_idx()
    frag = cute.make_rmem_tensor((64,), Float32)
    for i in cutlass.range_constexpr(64):
        frag[i] = x[t + i * 256]
    total = Float32(0)
    for _ in range(n):
        for i in cutlass.range(64, unroll=1):
            total = total * 0.5 + frag[i]  # cause: loop-not-unrolled frag
    out[t] = total


@cute.jit
def work(x: cute.Tensor, t: Int32, n: Int32, size: cutlass.Constexpr):
    acc = cute.make_rmem_tensor((size,), Float32)
    acc.fill(0.0)
    for p in cutlass.range(n, unroll=1):
        v = x[p * 384 + t]
        for i in cutlass.range_constexpr(size):
            acc[i] = acc[i] * v + Float32(i)  # cause: launch-bounds acc, warp-role-budget acc
    return acc.load().reduce(cute.ReductionOp.ADD, Float32(0), 0)


@cute.kernel
def poly(x: cute.Tensor, out: cute.Tensor, n: Int32):
    t, _, _ = cute.arch.thread_idx()
    out[t] = work(x, t, n, 80)


@cute.kernel
def roles(x: cute.Tensor, out: cute.Tensor, n: Int32):
    t, _, _ = cute.arch.thread_idx()
    if t < 128:
        cute.arch.setmaxregister_decrease(24)
        out[t] = work(x, t, n, 32)
    else:
        cute.arch.setmaxregister_increase(240)
        out[t] = work(x, t, n, 64)


@cute.kernel
def wave(x: cute.Tensor, out: cute.Tensor, n: Int32):
    t, _, _ = cute.arch.thread_idx()
    cute.printf("%f at %d", x[t], t)  # cause: printf
    out[t] = cute.math.sin(x[t])  # cause: math-slow-path


@cute.kernel
def masked(x: cute.Tensor, out: cute.Tensor, n: Int32):
    t, _, _ = cute.arch.thread_idx()
    column = cute.make_layout((1, 128), stride=(0, 256))
    values = cute.make_rmem_tensor((1, 128), Float32)
    values.store(cute.make_tensor(x.iterator + t, column).load())
    places = cute.make_identity_tensor(((4, 2), (4, 4)))
    inside = cute.make_rmem_tensor(values.layout, cutlass.Boolean)
    for i in range(128):
        inside[i] = cute.elem_less(places[i], ((n, n - t), (n + t, n * t)))
    atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), Float32)
    cute.copy(atom, values, cute.make_tensor(out.iterator + t, column), pred=inside)  # cause: pinned-object inside


@cute.jit
def launch_all(x, out, n):
    masked(x, out, n).launch(grid=(1, 1, 1), block=(256, 1, 1))
    histogram(x, out, n).launch(grid=(1, 1, 1), block=(256, 1, 1))
    rolled(x, out, n).launch(grid=(1, 1, 1), block=(256, 1, 1))
    poly(x, out, n).launch(grid=(1, 1, 1), block=(256, 1, 1), min_blocks_per_mp=4)
    roles(x, out, n).launch(grid=(1, 1, 1), block=(384, 1, 1), min_blocks_per_mp=1)
    wave(x, out, n).launch(grid=(1, 1, 1), block=(256, 1, 1))


def build():
    tensor = cute.runtime.make_fake_compact_tensor(Float32, (1 << 20,))
    return cute.compile(launch_all, tensor, tensor, Int32(4), options="--gpu-arch sm_90a")


if __name__ == "__main__":
    build()
