"""One entry for a finding that repeats across architectures and template instances."""

from collections.abc import Callable
from typing import NamedTuple

from diagnose.model import keys, names
from diagnose.model.finding import Finding
from diagnose.model.phrases import count, listed
from diagnose.model.report import Function, Module, Occurrence, Report, worst_functions_first
from diagnose.toolchain import architectures


class Group(NamedTuple):
    """Occurrences of one finding, the most costly first."""

    occurrences: list[Occurrence]

    @property
    def worst(self) -> Occurrence:
        return self.occurrences[0]

    @property
    def kernel(self) -> str:
        return short_name(self.worst.module, self.worst.function)

    @property
    def spread(self) -> str:
        """Return `12 functions on sm_80, sm_90`, `sm_80 and sm_90`, or nothing for a finding that stands once."""
        functions = len({occurrence.function.symbol for occurrence in self.occurrences})
        archs = sorted({o.module.arch for o in self.occurrences if o.module.arch}, key=architectures.number)
        if functions > 1:
            return f"{count(functions, 'function')} on {', '.join(archs)}"
        return listed(archs) if archs[1:] else ""


def short_name(module: Module, function: Function) -> str:
    return names.among(function.name, (other.name for other in module.functions))


def grouped(report: Report, keep: Callable[[Finding], bool]) -> list[Group]:
    groups: dict[object, list[Occurrence]] = {}
    for occurrence in report.located():
        if keep(finding := occurrence.finding):
            at = finding.location
            where = (at.file, at.line) if at else names.family(occurrence.function.name)
            groups.setdefault((where, finding.reason, keys.of_finding(finding)), []).append(occurrence)
    ranked = [Group(sorted(some, key=lambda o: o.finding.weight, reverse=True)) for some in groups.values()]
    return sorted(ranked, key=lambda group: group.worst.finding.weight, reverse=True)


def worst_first(report: Report) -> list[tuple[Module, Function]]:
    """Return the functions that have a finding to show."""
    return worst_functions_first((m, f) for m, f in report.placed_functions() if any(map(is_shown, f.findings)))


def builds(report: Report) -> list[list[tuple[Module, Function]]]:
    """Return the functions to show, worst first, each with its input's other builds that have the same findings."""
    found: dict[object, list[tuple[Module, Function]]] = {}
    for module, function in worst_first(report):
        shown = frozenset((finding.fingerprint, finding.reason) for finding in function.findings if is_shown(finding))
        found.setdefault((module.input, function.symbol, shown), []).append((module, function))
    return list(found.values())


def is_shown(finding: Finding) -> bool:
    """Against a baseline, only what is new or has grown is shown."""
    return not finding.is_known
