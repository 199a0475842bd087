"""Time each sample on a GPU as written and with its fix, and check that both give the same results.

python -m benchmarks.time_samples
"""

import array
import ctypes
import math
import random
import re
import statistics
from pathlib import Path
from typing import Any

from cuda.bindings import driver

import diagnose
from diagnose.model import reasons
from diagnose.model.reasons.record import Sample
from diagnose.toolchain import architectures, compilers, shipped

THREADS = 3 << 20  # a multiple of every block size
PASSES = 32  # `n`, the trip count that the cost estimate assumes for a loop without a constant bound
LAUNCHES = 21
TOLERANCE = 1e-5


def checked(result: tuple[Any, ...]) -> Any:
    if result[0] != driver.CUresult.CUDA_SUCCESS:
        raise SystemExit(f"CUDA failed: {result[0].name}")
    return result[1] if len(result) == 2 else result[1:]


class Gpu:
    def __init__(self) -> None:
        checked(driver.cuInit(0))
        device = checked(driver.cuDeviceGet(0))
        checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(device))))
        self.name = checked(driver.cuDeviceGetName(80, device)).partition(b"\0")[0].decode()
        self.arch = "sm_{}{}".format(*(self._capability(device, part) for part in ("MAJOR", "MINOR")))
        generator = random.Random(1)
        values = array.array("f", (generator.random() * 0.999 for _ in range(THREADS + (1 << 16))))
        self._input, self._output = checked(driver.cuMemAlloc(4 * len(values))), checked(driver.cuMemAlloc(4 * THREADS))
        checked(driver.cuMemcpyHtoD(self._input, values, 4 * len(values)))
        self._struct = (ctypes.c_float * 64)(*values[:64])

    @staticmethod
    def _capability(device: Any, part: str) -> Any:
        attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}")
        return checked(driver.cuDeviceGetAttribute(attribute, device))

    def run(self, cubin: bytes, kernel: str, block: int) -> tuple[float, list[float]]:
        """Return the median milliseconds of a launch, and the output."""
        link = checked(driver.cuLinkCreate(0, [], []))
        image = cubin
        if cubin[16] == 1:  # relocatable
            checked(
                driver.cuLinkAddData(link, driver.CUjitInputType.CU_JIT_INPUT_CUBIN, cubin, len(cubin), b"", 0, [], [])
            )
            image = checked(driver.cuLinkComplete(link))[0]
        function = checked(driver.cuModuleGetFunction(checked(driver.cuModuleLoadData(image)), kernel.encode()))
        values = [
            ctypes.c_void_p(int(self._input)),
            ctypes.c_void_p(int(self._output)),
            ctypes.c_int(PASSES),
            self._struct,
        ]
        arguments = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        checked(driver.cuMemsetD32(self._output, 0, THREADS))
        start, stop, times = checked(driver.cuEventCreate(0)), checked(driver.cuEventCreate(0)), []
        for _ in range(LAUNCHES):
            checked(driver.cuEventRecord(start, 0))
            checked(
                driver.cuLaunchKernel(
                    function, THREADS // block, 1, 1, block, 1, 1, 0, 0, ctypes.addressof(arguments), 0
                )
            )
            checked(driver.cuEventRecord(stop, 0))
            checked(driver.cuEventSynchronize(stop))
            times.append(checked(driver.cuEventElapsedTime(start, stop)))
        output = array.array("f", bytes(4 * THREADS))
        checked(driver.cuMemcpyDtoH(output, self._output, 4 * THREADS))
        return statistics.median(times), output.tolist()


def samples() -> list[Sample]:
    taught = [reason.lesson.sample for reason in reasons.BY_NAME.values()]
    return [*(sample for sample in taught if not sample.as_listing), Sample(file="select_chain.cu")]


def build(sample: Sample, arch: str, *, fixed: bool) -> bytes:
    flags = tuple(sample.compiler_flags(fixed=fixed))
    return compilers.compile_source(compilers.Build((shipped.SAMPLES / sample.file), Path.cwd(), flags, arch), 600)


def kernel_of(sample: Sample) -> str:
    return str(
        re.findall(
            r"(\w+)\(const float\* in, float\* out", (shipped.SAMPLES / sample.file).read_text(encoding="utf-8")
        )[0]
    )


def main() -> None:
    gpu = Gpu()
    rows = []
    for sample in samples():
        is_specific = sample.arch != architectures.DEFAULT
        if is_specific and not architectures.selects((gpu.arch,), sample.arch):
            continue
        cubins = [build(sample, sample.arch if is_specific else gpu.arch, fixed=fixed) for fixed in (False, True)]
        (before, expected), (after, got) = (gpu.run(cubin, kernel_of(sample), sample.threads) for cubin in cubins)
        if not any(expected) or not all(
            math.isclose(a, b, rel_tol=TOLERANCE) for a, b in zip(expected, got, strict=True)
        ):
            raise SystemExit(f"{sample.file}: the fix changes the results")
        findings = diagnose.diagnose(cubins[0]).findings
        if not findings:  # another compiler version may keep it in registers
            continue
        harmless = all(finding.harmless for finding in findings)
        rows.append((sum(finding.cost for finding in findings), sample.file, harmless, before, after))
    print(f"{gpu.name}, {THREADS:,} threads, median of {LAUNCHES} launches; all results agree within {TOLERANCE}\n")
    print("| Sample | Estimated cost | As written | Fixed | Saved | Speed-up |\n|---|--:|--:|--:|--:|--:|")
    for cost, name, harmless, before, after in sorted(rows, reverse=True):
        estimate = "harmless" if harmless else f"{cost:,.0f}"
        times = " | ".join(f"{milliseconds:.3f} ms" for milliseconds in (before, after, before - after))
        print(f"| `{name}` | {estimate} | {times} | {before / after:.2f}x |")


if __name__ == "__main__":
    main()
