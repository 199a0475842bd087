"""One entry for a finding that repeats across architectures and template instances."""

from collections.abc import Callable
from typing import NamedTuple

from diagnose.model import Finding, Function, Module, Occurrence, Report, names
from diagnose.report.phrases import count, listed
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
            groups.setdefault((where, finding.reason, finding.variable), []).append(occurrence)
    ranked = [Group(sorted(some, key=lambda o: o.finding.weight, reverse=True)) for some in groups.values()]
    return sorted(ranked, key=lambda group: group.worst.finding.weight, reverse=True)


def worst_first(report: Report) -> list[tuple[Module, Function]]:
    """Return the functions that have a finding to show."""
    pairs = [(m, f) for m in report.modules for f in m.functions if any(map(is_shown, f.findings))]
    return sorted(pairs, key=lambda pair: pair[1].findings[0].weight, reverse=True)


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
