"""Match the findings of two reports, and decide what a gate lets through."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from diagnose.model import Finding, Occurrence, Report, names


class Change(NamedTuple):
    kind: str  # new, grew, shrank, gone or same
    old: Occurrence | None
    new: Occurrence | None

    @property
    def side(self) -> Occurrence:
        """The finding as it is now, or as it last was."""
        return next(side for side in (self.new, self.old) if side)


def _text(finding: Finding) -> str:
    return " ".join((finding.location.text or "").split()) if finding.location else ""


def _kind(finding: Finding) -> tuple[str, ...]:
    # Spills stay the same finding whichever limit binds, and whether or not an assert was shown to cause them.
    return ("spill",) if finding.evidence.pressure or finding.cause == "spill" else (finding.reason,)


def _named(finding: Finding) -> tuple[str, ...]:
    return *_kind(finding), finding.variable or names.stable(finding.evidence.callee or "")


# From the surest match to the loosest. The last serves when one side was made without the source at hand.
_MATCHES: list[Callable[[Finding, Finding], bool]] = [
    lambda a, b: _named(a) == _named(b) and _text(a) == _text(b) and a.bytes == b.bytes,
    lambda a, b: _named(a) == _named(b) and a.bytes == b.bytes,
    lambda a, b: _named(a) == _named(b),
    lambda a, b: a.variable is not None and (a.cause, a.variable) == (b.cause, b.variable),
    lambda a, b: _kind(a) == _kind(b) and bool(a.variable) != bool(b.variable) and a.bytes == b.bytes,
]


def measure(finding: Finding) -> tuple[int, int]:
    """Return what grows or shrinks: bytes of stack (or accesses, where it owns none), then depth in loops."""
    return finding.bytes or len(finding.accesses), max((access.loop_depth for access in finding.accesses), default=0)


def _by_function(report: Report, by_arch: bool) -> dict[tuple[str, str], list[Occurrence]]:
    found: dict[tuple[str, str], list[Occurrence]] = defaultdict(list)
    for side in report.located():
        found[(side.module.arch or "").rstrip("af") * by_arch, names.stable(side.function.name)].append(side)
    return found


def compare(old: Report, new: Report) -> list[Change]:
    """Pair the findings of two reports, and mark each of `new` with how it changed."""
    # Two builds for one architecture each are compared even if those differ.
    by_arch = any(len({module.arch for module in report.modules if module.functions}) > 1 for report in (old, new))
    before, after = _by_function(old, by_arch), _by_function(new, by_arch)
    changes = [change for key in {**after, **before} for change in _pair(before.get(key, []), after.get(key, []))]
    for change in changes:
        if change.new:
            change.new.finding.change = change.kind
    return changes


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


def trips(finding: Finding, fail_on: tuple[str, ...]) -> bool:
    """What could not be analysed may be of any cause, so it trips every gate."""
    is_asked = finding.matches(fail_on) or (bool(fail_on) and finding.cause == "unknown")
    return is_asked and not finding.allowed and not finding.is_known
