"""What changed between two reports: by function name, then architecture, then copy, then finding."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from diagnose.compare import copies, findings
from diagnose.compare.copies import Copy, Match
from diagnose.model import keys
from diagnose.model.finding import Finding, Trend
from diagnose.model.report import Function, Module, Occurrence, Report

ByArch = dict[str, list[Copy]]


class Change(NamedTuple):
    kind: Trend | Literal["gone"]
    old: Occurrence | None
    new: Occurrence | None

    @property
    def side(self) -> Occurrence:
        """The finding as it is now, or as it last was."""
        return next(side for side in (self.new, self.old) if side)


def by_family(report: Report) -> dict[str, ByArch]:
    found: dict[str, ByArch] = defaultdict(lambda: defaultdict(list))
    for module, function in report.placed_functions():
        found[keys.family_of(function)][(module.arch or "").rstrip("af")].append(Copy(module, function))
    return found


def compare(old: Report, new: Report) -> list[Change]:
    before = by_family(old)
    after = by_family(new)
    return [change for name in {**after, **before} for change in _of_family(before[name], after[name])]


def marked(new: Report, changes: list[Change]) -> Report:
    """Return the newer report with each finding saying how it changed."""
    # Identical cubins share their findings, and may still differ in what they were before.
    trends: dict[tuple[int, int], Trend] = {}
    for change in changes:
        if change.new and change.kind != "gone":
            trends[id(change.new.module), id(change.new.finding)] = change.kind

    def with_trends(module: Module, function: Function) -> Function:
        return function.with_each_finding(lambda finding: replace(finding, change=trends[id(module), id(finding)]))

    return new.with_each_function(with_trends)


def _of_family(before: ByArch, after: ByArch) -> Iterator[Change]:
    shared = [arch for arch in before if arch in after]
    changes: list[Change] = []
    for arch, news in after.items():
        if arch in before:
            changes += _of_architecture(before[arch], news, on_added_gpu=False)
        else:
            # With no architecture in common, this one takes the old ones' place and has to show any growth.
            tried = [_of_architecture(olds, news, on_added_gpu=bool(shared)) for olds in list(before.values()) or [[]]]
            changes += min(tried, key=_distance)
    yield from (change for change in changes if change.new)

    kept = {id(change.old.finding) for change in changes if change.old}
    for arch in shared or before:
        kept_alike = {copy.identity for copy in before[arch] if any(id(f) in kept for f in copy.function.findings)}
        for copy in before[arch]:
            lost = [finding for finding in copy.function.findings if id(finding) not in kept]
            is_spare_copy = len(lost) == len(copy.function.findings) and copy.identity in kept_alike
            if not is_spare_copy:
                yield from (Change("gone", _placed(copy, finding), None) for finding in lost)


def _of_architecture(olds: list[Copy], news: list[Copy], *, on_added_gpu: bool) -> list[Change]:
    return [change for match in copies.matched(olds, news) for change in _of_match(match, on_added_gpu)]


def _of_match(match: Match, on_added_gpu: bool) -> Iterator[Change]:
    old, new, is_same_code = match
    if old is None:
        yield from (Change("new", None, _placed(new, finding)) for finding in new.function.findings)
    elif is_same_code:  # whatever two releases, or two runs with and without the source, made of it
        yield from (Change("same", None, _placed(new, finding)) for finding in new.function.findings)
        yield from (Change("same", _placed(old, finding), None) for finding in old.function.findings)
    else:
        for trend, was, now in findings.paired(old.function.findings, new.function.findings, on_added_gpu=on_added_gpu):
            yield Change(trend, _placed(old, was) if was else None, _placed(new, now))


def _placed(copy: Copy, finding: Finding) -> Occurrence:
    return Occurrence(copy.module, copy.function, finding)


def _distance(changes: list[Change]) -> list[int]:
    return [sum(change.kind == kind for change in changes) for kind in ("new", "grew")]
