"""Hold the analysis to what NVIDIA's tools say of real code, and print a table.

    python -m benchmarks.accuracy {roles,effects,causes} [--arch sm_90] [--sample N] INPUT...

roles    spill or not, with the compiler's spill marks hidden, against those marks (ptxas 12.6 or later)
effects  the registers that each instruction reads and writes, against `nvdisasm -plr`
causes   STL and LDL by cause
"""

import argparse
import os
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from diagnose.analysis import frame, roles
from diagnose.analysis.code import AnalysedCode
from diagnose.binary.cubin import Cubin
from diagnose.engine import pipeline, views
from diagnose.engine.module_code import ModuleCode
from diagnose.inputs.discover import Discovery
from diagnose.model import reasons
from diagnose.model.options import Options
from diagnose.sass import listing
from diagnose.sass.operation import LOCAL, SPILL_MARK
from diagnose.toolchain import architectures, tools

SEED = 2
_FIRST_WITH_MARKS = (12, 6)


def sampled(path: str, options: Options, most: int | None) -> Iterator[tuple[ModuleCode, Cubin]]:
    """Yield cubins that use local memory and would mark their spills, in a seeded random order."""
    units = [u for u in Discovery(options).of_path(path) if not u.arch or architectures.selects(options.archs, u.arch)]
    random.Random(SEED).shuffle(units)
    for unit in units:
        data = unit.load()
        cubin = None if isinstance(data, str) else Cubin(data)
        if cubin and _would_mark(cubin) and _with_accesses(cubin):
            yield ModuleCode(unit, options), cubin
            if most is not None and not (most := most - 1):
                return


def _would_mark(cubin: Cubin) -> bool:
    release = tuple(map(int, (cubin.toolchain.release or "0").split(".")))
    return release >= _FIRST_WITH_MARKS and architectures.number(cubin.arch) >= architectures.OLDEST_IN_CUDA_13


def _with_accesses(cubin: Cubin) -> list[str]:
    return [facts.symbol for facts in cubin.functions if facts.local_accesses]


def count_roles(path: str, options: Options, most: int | None) -> Counter[str]:
    counts = Counter({"Cubins": 0, "STL/LDL": 0, "Marked": 0, "Wrong": 0})
    for held, cubin in sampled(path, options, most):
        counts["Cubins"] += 1
        for code in views.analysed(held, _with_accesses(cubin)):
            marks = roles.marked_spills(code)
            section = code.section
            section.operations = [
                operation._replace(annotation="") if operation.annotation == SPILL_MARK else operation
                for operation in section.operations
            ]
            blind = AnalysedCode(
                section, code.facts._replace(spill_marks=frozenset(), marks_are_kept=False), code.context
            )
            found = frame.Layout(blind).roles
            for at in blind.where(*LOCAL):
                counts.update(
                    {"STL/LDL": 1, "Marked": at in marks, "Wrong": (found.get(at) == roles.SPILL) != (at in marks)}
                )
    return counts


def count_effects(path: str, options: Options, _: int | None) -> Counter[str]:
    text = tools.Process([tools.find("nvdisasm"), "-c", "-plr", "-lrm", "narrow", path]).finish(options.timeout)
    counts = Counter({"Instructions": 0, "Different": 0})
    for ours, theirs in zip(listing.read(text, use_marks=False), listing.read(text), strict=True):
        for own, marked in zip(ours.operations, theirs.operations, strict=True):
            counts.update(Instructions=own.name != "CALL", Different=own != marked)
    return counts


def count_causes(path: str, options: Options, _: int | None) -> Counter[str]:
    report = pipeline.diagnose([path], options).report
    counts = Counter({"Functions": len(report.functions), "STL/LDL": 0, **{str(cause): 0 for cause in reasons.CAUSES}})
    for finding in report.findings:
        accesses = sum(access.opcode[:3] in LOCAL for access in finding.accesses)
        counts.update({"STL/LDL": accesses, finding.cause: accesses})
    counts["Unparsed lines"] = sum(len(module.unparsed) for module in report.modules)
    counts["Skipped cubins"] = sum(module.skipped is not None for module in report.modules)
    return counts


def main() -> None:
    tables = {"roles": count_roles, "effects": count_effects, "causes": count_causes}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--arch", action="append", default=[])
    parser.add_argument("--sample", type=int, metavar="N", help="for roles: cubins to take from each input")
    arguments = parser.parse_args()
    options = Options(archs=tuple(arguments.arch), jobs=len(os.sched_getaffinity(0)))
    total = Counter[str]()
    for path in arguments.inputs:
        counts = tables[arguments.table](path, options, arguments.sample)
        if not total:
            print(f"| Input | {' | '.join(counts)} |\n|---|{'--:|' * len(counts)}")
        total.update(counts)
        print(_row(f"`{Path(path).name}`", counts), flush=True)
    print(_row("All", total))


def _row(label: str, counts: Counter[str]) -> str:
    return f"| {label} | {' | '.join(f'{count:,}' for count in counts.values())} |"


if __name__ == "__main__":
    main()
