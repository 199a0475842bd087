"""Match the findings of two reports."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from diagnose.model import keys
from diagnose.model.finding import Finding, Trend
from diagnose.model.report import Occurrence, Report


class Change(NamedTuple):
    kind: Trend | Literal["gone"]
    old: Occurrence | None
    new: Occurrence | None

    @property
    def side(self) -> Occurrence:
        """The finding as it is now, or as it last was."""
        return next(side for side in (self.new, self.old) if side)


def _text(finding: Finding) -> str:
    return " ".join((finding.location.text or "").split()) if finding.location else ""


# From the surest match to the loosest. The last serves when one side was made without the source at hand.
_MATCHES: list[Callable[[Finding, Finding], bool]] = [
    lambda a, b: keys.of_finding(a) == keys.of_finding(b) and _text(a) == _text(b) and a.bytes == b.bytes,
    lambda a, b: keys.of_finding(a) == keys.of_finding(b) and a.bytes == b.bytes,
    lambda a, b: keys.of_finding(a) == keys.of_finding(b),
    lambda a, b: a.variable is not None and (a.cause, a.variable) == (b.cause, b.variable),
    lambda a, b: (
        keys.of_finding(a).kind == keys.of_finding(b).kind
        and bool(a.variable) != bool(b.variable)
        and a.bytes == b.bytes
    ),
]


def measure(finding: Finding) -> tuple[int, int]:
    """Return what grows or shrinks: bytes of stack (or accesses, where it owns none), then depth in loops."""
    return finding.bytes or len(finding.accesses), max((access.loop_depth for access in finding.accesses), default=0)


def _by_function(report: Report, by_arch: bool) -> dict[tuple[str, str], list[Occurrence]]:
    found: dict[tuple[str, str], list[Occurrence]] = defaultdict(list)
    for side in report.located():
        arch = (side.module.arch or "").rstrip("af") if by_arch else ""
        found[arch, keys.of_function(side.function)].append(side)
    return found


def compare(old: Report, new: Report) -> list[Change]:
    """Pair the findings of two reports."""
    # Two builds for one architecture each are compared even if those differ.
    by_arch = any(len({module.arch for module in report.modules if module.functions}) > 1 for report in (old, new))
    before, after = _by_function(old, by_arch), _by_function(new, by_arch)
    return [change for key in {**after, **before} for change in _pair(before.get(key, []), after.get(key, []))]


def marked(new: Report, changes: list[Change]) -> Report:
    """Return the newer report with each finding saying how it changed."""
    trends = {id(change.new.finding): change.kind for change in changes if change.new and change.kind != "gone"}
    return new.with_each_function(
        lambda _, function: function.with_each_finding(lambda f: replace(f, change=trends[id(f)]))
    )


def _copies(sides: list[Occurrence]) -> list[list[Occurrence]]:
    found: dict[tuple[int, int], list[Occurrence]] = defaultdict(list)
    for side in sides:
        found[id(side.module), id(side.function)].append(side)
    return list(found.values())


def _pair(olds: list[Occurrence], news: list[Occurrence]) -> Iterator[Change]:
    """A function may stand in several modules (an object and its library). Each copy is held to the nearest old one."""
    old_copies, kept = _copies(olds) or [[]], set[tuple[str, str]]()
    for copy in _copies(news):
        nearest = _against_nearest(old_copies, copy)
        kept.update((change.old.function.symbol, change.old.finding.fingerprint) for change in nearest if change.old)
        yield from nearest
    yield from (Change("gone", old, None) for old in olds if (old.function.symbol, old.finding.fingerprint) not in kept)


def _against_nearest(old_copies: list[list[Occurrence]], copy: list[Occurrence]) -> list[Change]:
    tried = []
    for old_copy in old_copies:
        changes = list(_pair_one_copy(old_copy, copy))
        if len(old_copy) == len(copy) and not any(_distance(changes)):
            return changes
        tried.append(changes)
    return min(tried, key=_distance)


def _distance(changes: list[Change]) -> list[int]:
    return [sum(change.kind == kind for change in changes) for kind in ("new", "grew", "shrank")]


def _pair_one_copy(olds: list[Occurrence], news: list[Occurrence]) -> Iterator[Change]:
    for matches in _MATCHES:
        for side in news:
            if partner := next((old for old in olds if matches(old.finding, side.finding)), None):
                news = [other for other in news if other is not side]
                olds = [other for other in olds if other is not partner]
                was, now = measure(partner.finding), measure(side.finding)
                yield Change("grew" if now > was else "same" if now == was else "shrank", partner, side)
    yield from (Change("new", None, side) for side in news)
