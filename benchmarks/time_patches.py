"""Time each cure that --verify finds against the kernel as written, and check that both give the same results.

python -m benchmarks.time_patches [families] [cases]

The rules that keep a cure out of the patch were set from the families.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import diagnose
from benchmarks import patched_kernels
from benchmarks.gpu import LAUNCHES, Gpu
from benchmarks.patched_kernels import Kernel
from diagnose.model.finding import Finding
from diagnose.model.trial import Trial
from diagnose.toolchain import compilers
from diagnose.toolchain.build import Build

TOLERANCE = 1e-4
_SETS = {"families": patched_kernels.families, "cases": patched_kernels.cases}


class Cure(NamedTuple):
    finding: Finding
    trial: Trial
    cubin: bytes


class Prepared(NamedTuple):
    symbol: str
    cubin: bytes
    cures: list[Cure]


def _can_run(trial: Trial) -> bool:
    """Slots for a block size that was only guessed may be too few for the launch here."""
    return bool(trial.patch) and not (trial.takes_shared_memory and trial.risk)


def prepared(kernel: Kernel, arch: str) -> Prepared:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        shutil.copytree(patched_kernels.CASES, folder, dirs_exist_ok=True)
        source = Path(folder, "kernel.cu")
        source.write_text(kernel.text, encoding="utf-8")
        build = Build(source, source.parent, (), arch + kernel.suffix)
        report = diagnose.diagnose(source, arch=build.arch, verify=True, jobs=1)
        trials = {trial.patch: (found, trial) for found in report.findings for trial in found.trials if _can_run(trial)}
        cures = []
        for patch, (finding, trial) in trials.items():
            subprocess.run(["git", "apply"], input=patch, text=True, check=True)
            cures.append(Cure(finding, trial, compilers.compile_source(build, 600)))
            subprocess.run(["git", "apply", "--reverse"], input=patch, text=True, check=True)
        symbol = next(function.symbol for function in report.functions if function.is_kernel)
        return Prepared(symbol, compilers.compile_source(build, 600), cures)


def _row(kernel: Kernel, cure: Cure, before: float, after: float) -> str:
    old, new = cure.trial.before, cure.trial.after
    assert old and new
    cells = [
        kernel.name,
        cure.trial.change,
        f"{cure.finding.cost:,.0f}",
        f"{old.registers} to {new.registers}",
        f"{old.blocks_per_sm or old.threads_per_sm} to {new.blocks_per_sm or new.threads_per_sm}",
        f"{old.instructions} to {new.instructions}",
        f"{before:.3f} ms",
        f"{before / after:.2f}x",
        "left out" if cure.trial.doubt else "",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", default=list(_SETS))
    kernels = [kernel for name in parser.parse_args().sets for kernel in _SETS[name]()]
    gpu = Gpu()
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        everything = list(pool.map(prepared, kernels, [gpu.arch] * len(kernels)))
    print(f"{gpu.name}, median of {LAUNCHES} launches\n")
    print("| Kernel | Fix | Cost | Registers | Blocks or threads an SM | Instructions | As written | Speed-up | |")
    print("|---|---|--:|--:|--:|--:|--:|--:|---|")
    differing = []
    for kernel, built in zip(kernels, everything, strict=True):
        launch = built.symbol, kernel.block, kernel.arguments, kernel.threads
        before, expected = gpu.run(built.cubin, *launch)
        for cure in built.cures:
            after, got = gpu.run(cure.cubin, *launch)
            print(_row(kernel, cure, before, after), flush=True)
            if not gpu.agree(expected, got, TOLERANCE):
                differing.append(f"{kernel.name} ({cure.trial.change})")
    if differing:
        raise SystemExit(f"the results differ: {', '.join(differing)}")


if __name__ == "__main__":
    main()
