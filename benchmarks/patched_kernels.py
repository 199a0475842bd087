"""The kernels that benchmarks.time_patches times: families that vary what a fix costs, and the test cases."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.gpu import PASSES, THREADS, USUAL, Argument, Buffer, Field

CASES = Path(__file__).parent.parent / "tests/cases"
_IN = Buffer.INPUT
_OUT = Buffer.OUTPUT
_ZEROS = Buffer.ZEROS


class Kernel(NamedTuple):
    name: str
    text: str
    arguments: Sequence[Argument] = USUAL
    block: int = 256
    threads: int = THREADS
    suffix: str = ""  # of the architecture


def _kernel(name: str, body: str, bounds: str = "", above: str = "", more: str = "") -> Kernel:
    text = f"""{above}
__global__ void {bounds} k(const float* in, float* out, int n{more}) {{
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  float total = 0;
{body}
  out[t] = total;
}}
"""
    return Kernel(name, text)


def _filled(length: int) -> str:
    return f"  float a[{length}];\n  for (int i = 0; i < {length}; ++i) a[i] = in[i * 256 + threadIdx.x];\n"


def _indexed() -> Iterator[Kernel]:
    indices = {"uniform": "p * 7 + blockIdx.x", "by lane": "p * 7 + threadIdx.x"}
    for kind, index in indices.items():
        for length in (4, 8, 16, 32, 64):
            loop = f"{_filled(length)}  for (int p = 0; p < n; ++p) {{\n    const int j = ({index}) % {length};\n"
            read = f"{loop}    total += a[j];\n  }}"
            update = f"{loop}    a[j] += p;\n  }}\n  for (int i = 0; i < {length}; ++i) total += a[i];"
            yield _kernel(f"read {length}, {kind}", read)
            yield _kernel(f"update {length}, {kind}", update)
            if length == 32:
                yield _kernel(f"read {length}, {kind}, bounded", read, "__launch_bounds__(256)")
                yield _kernel(f"update {length}, {kind}, bounded", update, "__launch_bounds__(256)")
        for passes in ("1", "n", "n * 16"):
            loop = f"  for (int p = 0; p < {passes}; ++p) total += at(table, ({index}) % 64);"
            above = """struct Table { float cells[64]; };
__device__ __noinline__ float at(const Table& table, int i) { return table.cells[i]; }"""
            yield _kernel(f"parameter, {passes} reads, {kind}", loop, above=above, more=", Table table")
        table = f"  const float a[64] = {{{', '.join(str(i * i % 61) for i in range(64))}}};\n"
        yield _kernel(f"table, {kind}", f"{table}  for (int p = 0; p < n; ++p) total += a[({index}) % 64];")


def _loops() -> Iterator[Kernel]:
    for length in (16, 64, 128, 200):
        for passes in ("1", "n"):
            rolled = f"#pragma unroll 1\n    for (int i = 0; i < {length}; ++i) total = fmaf(total, 0.5f, a[i]);"
            loop = f"  for (int p = 0; p < {passes}; ++p) {{\n{rolled}\n  }}"
            yield _kernel(f"rolled {length}, {passes} passes", _filled(length) + loop)
    for length in (8, 32, 64):
        for used in (2, length):
            inner = f"    for (int i = 0; i < n * {used} / {PASSES}; ++i) total = fmaf(total, 0.5f, a[i]);"
            yield _kernel(f"{used} of {length}", f"{_filled(length)}  for (int p = 0; p < n; ++p) {{\n{inner}\n  }}")
    for work in (2, 16, 64):
        steps = "".join(
            f"    total = __expf(total * a[i]) * in[i + {step * 32} + threadIdx.x];\n" for step in range(work)
        )
        loop = f"#pragma unroll 1\n  for (int i = 0; i < 48; ++i) {{\n{steps}  }}"
        yield _kernel(f"rolled 48, {work} steps", _filled(48) + loop)._replace(threads=THREADS // 8)


def _spilling() -> Iterator[Kernel]:
    for blocks, counts in ((4, (54, 56, 60, 80)), (8, (22, 24, 28)), (2, (118, 124))):
        for count in counts:
            for waits, address in {"streams": "p * 256 + threadIdx.x", "waits": "int(x * 3e6f)"}.items():
                body = f"""  float sums[{count}] = {{}}, x = in[t];
#pragma unroll 1
  for (int p = 0; p < n; ++p) {{
    x = in[{address}];
#pragma unroll
    for (int i = 0; i < {count}; ++i) sums[i] = fmaf(sums[i], x, i);
  }}
  for (int i = 0; i < {count}; ++i) total += sums[i];"""
                yield _kernel(f"{count} sums, {blocks} blocks, {waits}", body, f"__launch_bounds__(256, {blocks})")
    for count in (56, 64, 90):
        for passes in ("n", "n * 16"):
            body = f"""{_filled(count)}  float x = in[t];
#pragma unroll 1
  for (int p = 0; p < {passes}; ++p) out[t] = x = in[int(x * 4096) + p];
  for (int i = 0; i < {count}; ++i) total = fmaf(total, x, a[i]);"""
            yield _kernel(f"{count} kept over {passes} waits", body, "__launch_bounds__(256, 4)")


def _structs() -> Iterator[Kernel]:
    """Only a slot of shared memory can take these, since a pointer walks them."""
    steps = {"uniform": "(p * 5 + blockIdx.x) % 3", "by lane": "(p * 5 + threadIdx.x) % 3"}
    waits = {"computes": "total * 0.5f", "streams": "in[p * 4096 + t % 4096]", "waits": "in[int(x * 3e6f)]"}
    for kind, step in steps.items():
        for length in (8, 24, 46, 94, 190):
            for work, value in waits.items():
                body = f"""  Stack stack;
  float x = in[t];
  float* top = stack.items;
  *top++ = x;
  for (int p = 0; p < n; ++p) {{
    x = {value};
    if ({step} && top < stack.items + {length}) *top++ = x;
    else total += top[-1];
  }}"""
                above = f"struct Stack {{ float items[{length}]; }};"
                made = _kernel(f"stack of {length}, {kind}, {work}", body, "__launch_bounds__(64)", above)
                yield made._replace(block=64)


def families() -> list[Kernel]:
    return [*_indexed(), *_loops(), *_spilling(), *_structs()]


def cases() -> list[Kernel]:
    field: list[Field] = [_OUT, _OUT, _OUT, _OUT, THREADS // 16, 0]
    launches: dict[str, tuple[Sequence[Argument], int, int]] = {  # arguments, block and threads
        "band_scale": ([[*[_IN] * 4, *[_OUT] * 4, 0], [3] * 12 + [1] * 3, 1], 256, THREADS // 4),
        "bounded_tile": ([_IN, _IN, _OUT, PASSES], 256, THREADS),
        "checked_gemm": ([_IN, _IN, _OUT, 96, 1 << 14, PASSES], 256, 1 << 16),
        "column_filter": ([[*[_IN] * 8, *[0.05] * 8, *[0.95] * 8, 8], _OUT, THREADS], 256, THREADS),
        "escaped_buffer": ([_OUT, 0.5], 32, THREADS),
        "field_choice": ([[*field, *field, _IN, 0.5, 0.25, 1]], 256, THREADS // 16),
        "functor_call": ([[_IN, _IN, _OUT, 8, 1 << 15, 0.5], _ZEROS, 4, _OUT], 32, 1 << 15),
        "held_prefix": ([_IN, _OUT, 20], 256, THREADS),
        "innocent_assert": ([_IN, _OUT, PASSES], 256, THREADS),
        "kept_lanes": ([_IN, _OUT, 512], 32, THREADS // 8),
        "lane_indexed": ([_IN, _OUT, 128], 128, THREADS // 4),
        "row_dot": ([_IN, _IN, _OUT, 64], 32, 1 << 17),
        "spline_gather": ([_IN, _IN, _OUT, 32, 32], 256, THREADS // 4),
        "tap_lookup": ([_IN, _IN, _OUT], 256, THREADS),
        "tiny_mlp": ([_IN, _IN, _OUT, 4], 256, THREADS // 32),
        "turned_corners": ([[0.5] * 4, _IN, _OUT], 32, THREADS),
        "unrolled_gemm": ([_IN, _OUT], 256, THREADS // 16),
        "warp_roles": ([_IN, _OUT, PASSES], 384, THREADS),
        "voxel_step": ([_OUT, _IN, 8], 256, THREADS),
    }
    found = [Kernel(name, f'#include "{name}.cu"\n', *launch) for name, launch in launches.items()]
    return [kernel._replace(suffix="a") if kernel.name == "warp_roles" else kernel for kernel in found]
