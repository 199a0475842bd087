"""Replace estimated costs with a profile's measurements, once its code is shown to be this build's."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from diagnose.analysis.code import AnalysedCode
from diagnose.causes import cost
from diagnose.inputs import profiles
from diagnose.inputs.profiles import Launch, Sample
from diagnose.model import names
from diagnose.model.errors import InputError
from diagnose.model.finding import Finding, worst_first
from diagnose.model.report import Function, Module, Report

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
    return not launch.name.startswith("_Z") and names.own_name(launch.name) == names.own_name(function.name)


def _aligned(code: AnalysedCode, launch: Launch) -> dict[int, Sample] | str:
    """Return the launch's samples by offset in this function, or how the two differ."""
    own = dict(zip(code.section.addresses, code.operations, strict=True))
    wanted = sum(operation.name != "NOP" for operation in code.operations)
    difference = ""
    first = _shape(code.operations[0].text)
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


def _measured_finding(finding: Finding, runs: list[dict[int, Sample]], warps: int) -> Finding:
    accesses = []
    for access in finding.accesses:
        samples = [run[access.address] for run in runs if access.address in run]
        accesses.append(
            replace(access, executed=sum(s.executed for s in samples), stall_samples=sum(s.stalls for s in samples))
        )
    executed = sum(access.executed or 0 for access in accesses)
    cold = finding.evidence.cold
    if accesses and not executed:
        cold = "never-ran"
    elif cold in ("slow-path", "failing-check"):  # it ran after all
        cold = None
    return replace(
        finding,
        accesses=accesses,
        executed=executed,
        stall_samples=sum(access.stall_samples or 0 for access in accesses),
        cost=round(sum((a.executed or 0) * cost.weight(a.bytes, a.is_store) for a in accesses) / warps, 3),
        evidence=replace(finding.evidence, cold=cold),
        harmless=cold is not None,
    )


def _measured_function(function: Function, runs: list[dict[int, Sample]]) -> Function:
    warps = sum(run[min(run)].executed for run in runs) or 1
    return replace(function, findings=worst_first([_measured_finding(f, runs, warps) for f in function.findings]))


def _candidates(module: Module, launches: list[Launch]) -> list[Function]:
    kernels = [f for f in module.functions if f.is_kernel and any(_is_launch_of(launch, f) for launch in launches)]
    # A separately compiled callee is counted under whichever kernel called it.
    callees = [f for f in module.functions if not f.is_kernel and f.findings]
    return [*kernels, *callees] if kernels else []


def measured(report: Report, path: Path, codes_of: Callable[[Module, list[str]], list[AnalysedCode]]) -> Report:
    launches = profiles.read(path)
    changed: dict[tuple[int, str], Function] = {}
    differing: dict[str, str] = {}
    for module in report.modules:
        candidates = _candidates(module, launches)
        for function, code in zip(candidates, codes_of(module, [f.symbol for f in candidates]), strict=True):
            results = [_aligned(code, launch) for launch in launches if _is_launch_of(launch, function)]
            if runs := [result for result in results if not isinstance(result, str)]:
                changed[module.number, function.symbol] = _measured_function(function, runs)
            else:
                differing.setdefault(names.family(function.name), str(results[0]))
    matched = {names.family(function.name) for function in changed.values()}
    for name, difference in differing.items():
        if name not in matched and _was_launched(name, launches, matched):
            raise InputError(f"{path} is of a different build of {name}: {difference}")
    if not matched:
        some = ", ".join(list(dict.fromkeys(names.shorten(names.demangle(launch.name)) for launch in launches))[:4])
        raise InputError(f"{path} profiles none of these functions; it has {some}")
    report = report.with_each_function(lambda module, f: changed.get((module.number, f.symbol), f))
    if any(finding.executed is None for finding in report.findings):
        return report.with_note("functions that are not in the profile keep their estimates, and rank below the rest")
    return report


def _was_launched(family: str, launches: list[Launch], matched: set[str]) -> bool:
    """A page without names can only be blamed when nothing at all matches it."""
    named = {names.own_name(names.demangle(launch.name)) for launch in launches}
    return family.rpartition("::")[2] in named or ("" in named and not matched)
