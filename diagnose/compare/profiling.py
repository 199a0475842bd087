"""Replace estimated costs with a profile's measurements, once its code is shown to be this build's."""

import re
from pathlib import Path

from diagnose.analysis.code import AnalysedCode
from diagnose.causes import cost
from diagnose.inputs import profiles
from diagnose.inputs.profiles import Launch, Sample
from diagnose.model import Function, Report, names
from diagnose.model.errors import InputError
from diagnose.report import wording

# Loading the code fills in addresses, so only opcodes and registers can be compared.
_STABLE = re.compile(r"^(?:@\S+ )?([\w.]+)|\b(U?[RP]\d+)\b")
_SYMBOL = re.compile(r"`\(.*|\d+@.*|\(\*.*")
_ALIGNMENT = 128
_LEAST_SHOWN = 0.5  # a source page that is sorted by line leaves out instructions that have none


def _shape(sass: str) -> list[tuple[str, str]]:
    return _STABLE.findall(_SYMBOL.sub("", " ".join(sass.split())))


def _is_launch_of(launch: Launch, function: Function) -> bool:
    if not launch.name or not function.is_kernel or launch.name == function.symbol:
        return True
    last_name = names.family(function.name).rpartition("::")[2]
    return not launch.name.startswith("_Z") and names.family(launch.name).rpartition("::")[2] == last_name


def _aligned(code: AnalysedCode, launch: Launch) -> dict[int, Sample] | str:
    """Return the launch's samples by offset in this function, or how the two differ."""
    own = dict(zip(code.section.addresses, code.operations, strict=True))
    wanted = sum(operation.name != "NOP" for operation in code.operations)
    difference, first = "", _shape(code.operations[0].text)
    lowest = min(launch.by_address)
    bases = [at for at, sample in launch.by_address.items() if at % _ALIGNMENT == 0 and _shape(sample.sass) == first]
    for base in dict.fromkeys([lowest - lowest % _ALIGNMENT, *bases]):
        found = {at: sample for at in own if (sample := launch.by_address.get(base + at))}
        wrong = next((at for at, sample in found.items() if _shape(sample.sass) != _shape(own[at].text)), None)
        if wrong is not None:
            theirs = " ".join(found[wrong].sass.split())
            difference = (
                difference or f"at {wrong:#x} it has `{theirs}` where this build has `{own[wrong].compact_text}`"
            )
        elif len(found) < wanted * _LEAST_SHOWN or any(
            code.section.addresses[at] not in found for at in code.addresses.accesses
        ):
            difference = difference or f"it has only {len(found)} of this build's {wanted} instructions"
        else:
            return found
    return difference


def _add(function: Function, runs: list[dict[int, Sample]]) -> None:
    warps = sum(run[min(run)].executed for run in runs) or 1
    for finding in function.findings:
        for access in finding.accesses:
            samples = [run[access.address] for run in runs if access.address in run]
            access.executed, access.stall_samples = sum(s.executed for s in samples), sum(s.stalls for s in samples)
        finding.executed = sum(access.executed or 0 for access in finding.accesses)
        finding.stall_samples = sum(access.stall_samples or 0 for access in finding.accesses)
        finding.cost = round(
            sum((a.executed or 0) * cost.weight(a.bytes, a.is_store) for a in finding.accesses) / warps, 3
        )
        if finding.accesses and not finding.executed:
            finding.evidence.cold, finding.harmless = "never-ran", True
        elif finding.evidence.cold in ("slow-path", "failing-check"):  # it ran after all
            finding.evidence.cold, finding.harmless = None, False
    function.findings.sort(key=lambda finding: finding.weight, reverse=True)
    wording.describe(function)


def apply(report: Report, path: Path) -> None:
    launches = profiles.read(path)
    matched, differing = set[str](), dict[str, str]()
    for module in report.modules:
        kernels = [f for f in module.functions if f.is_kernel and any(_is_launch_of(launch, f) for launch in launches)]
        # A separately compiled callee is counted under whichever kernel called it.
        callees = [f for f in module.functions if not f.is_kernel and f.findings and kernels]
        candidates = [*kernels, *callees]
        subject = candidates[0].subject if candidates else None
        for function, code in zip(
            candidates, subject.codes([f.symbol for f in candidates]) if subject else [], strict=False
        ):
            results = [_aligned(code, launch) for launch in launches if _is_launch_of(launch, function)]
            if runs := [result for result in results if not isinstance(result, str)]:
                _add(function, runs)
                matched.add(names.family(function.name))
            else:
                differing.setdefault(names.family(function.name), str(results[0]))
    if refused := next(
        (name for name in differing if name not in matched and _was_launched(name, launches, matched)), None
    ):
        raise InputError(f"{path} is of a different build of {refused}: {differing[refused]}")
    if not matched:
        some = ", ".join(list(dict.fromkeys(names.shorten(names.demangle(launch.name)) for launch in launches))[:4])
        raise InputError(f"{path} profiles none of these functions; it has {some}")
    if any(finding.executed is None for finding in report.findings):
        report.modules[0].notes.append(
            "functions that are not in the profile keep their estimates, and rank below the rest"
        )


def _was_launched(family: str, launches: list[Launch], matched: set[str]) -> bool:
    """A page without names can only be blamed when nothing at all matches it."""
    named = {names.family(names.demangle(launch.name)).rpartition("::")[2] for launch in launches}
    return family.rpartition("::")[2] in named or ("" in named and not matched)
