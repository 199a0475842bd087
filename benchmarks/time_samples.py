"""Time each sample on a GPU as written and with its fix, and check that both give the same results.

python -m benchmarks.time_samples
"""

import re
from pathlib import Path

import diagnose
from benchmarks.gpu import LAUNCHES, THREADS, Gpu
from diagnose.model import reasons
from diagnose.model.reasons.record import Sample
from diagnose.toolchain import architectures, compilers, shipped

TOLERANCE = 1e-5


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
        if not gpu.agree(expected, got, TOLERANCE):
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
