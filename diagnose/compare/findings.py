"""Pair the findings of two builds of one function, and say which grew."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from diagnose.model import keys
from diagnose.model.finding import Finding, Trend

Item = TypeVar("Item")
# An object has its declared size, but the allocator's choices and our estimate shift with any edit nearby.
_SPILL_FACTOR, _SPILL_MARGIN = 1.1, 8  # bytes
_COST_FACTOR, _COST_MARGIN = 1.25, 2  # stores a thread
_OTHER_GPU_FACTOR = 2  # of bytes. Its cost is not compared, since another GPU gets other loops


class Size(NamedTuple):
    bytes: int
    cost: float | None  # None if a profile replaced the estimate
    depth: int  # in loops
    is_spill: bool


class Pair(NamedTuple):
    trend: Trend
    old: Finding | None
    new: Finding


def size_of(*findings: Finding) -> Size:
    is_measured = any(finding.executed is not None for finding in findings)
    return Size(
        bytes=sum(finding.bytes for finding in findings),
        cost=None if is_measured else sum(finding.cost for finding in findings),
        depth=max(finding.loop_depth for finding in findings),
        is_spill=keys.of_finding(findings[0]) == keys.SPILL,
    )


def has_more_bytes(size: Size, other: Size) -> bool:
    if size.is_spill:
        return size.bytes > max(other.bytes * _SPILL_FACTOR, other.bytes + _SPILL_MARGIN)
    return size.bytes > other.bytes


def costs_more(size: Size, other: Size) -> bool:
    is_deeper = size.depth > other.depth
    if size.cost is None or other.cost is None:
        return is_deeper
    return size.cost > other.cost + _COST_MARGIN and (is_deeper or size.cost > other.cost * _COST_FACTOR)


def _trend(old: Size, new: Size, *, on_added_gpu: bool) -> Trend:
    if on_added_gpu:
        return "grew" if new.bytes > old.bytes * _OTHER_GPU_FACTOR + _SPILL_MARGIN else "same"
    if has_more_bytes(new, old) or costs_more(new, old):
        return "grew"
    if has_more_bytes(old, new) or costs_more(old, new):
        return "shrank"
    return "same"


def take_pairs(olds: list[Item], news: list[Item], key: Callable[[Item], Hashable]) -> list[tuple[Item, Item]]:
    """Take out of both lists the items that share a key, one old for one new, in order. A key of None pairs nothing."""
    waiting: dict[Hashable, deque[Item]] = defaultdict(deque)
    for old in olds:
        waiting[key(old)].append(old)
    waiting.pop(None, None)
    pairs = [(queue.popleft(), new) for new in news if waiting and (queue := waiting.get(key(new)))]
    taken_olds = {id(old) for old, _ in pairs}
    taken_news = {id(new) for _, new in pairs}
    olds[:] = [old for old in olds if id(old) not in taken_olds]
    news[:] = [new for new in news if id(new) not in taken_news]
    return pairs


# From the surest match to the loosest.
_KEYS: list[Callable[[Finding], Hashable]] = [
    lambda finding: (keys.of_finding(finding), size_of(finding)),
    lambda finding: (keys.of_finding(finding), finding.bytes),
    keys.of_finding,
    lambda finding: (finding.cause, finding.variable) if finding.variable else None,
]


def paired(before: Sequence[Finding], after: Sequence[Finding], *, on_added_gpu: bool = False) -> Iterator[Pair]:
    """Yield a pair for each finding of `after`."""
    olds = sorted(before, key=_largest_first)
    news = sorted(after, key=_largest_first)
    for key in _KEYS:
        for old, new in take_pairs(olds, news, key):
            yield Pair(_trend(size_of(old), size_of(new), on_added_gpu=on_added_gpu), old, new)
    for old, new in take_pairs(olds, news, lambda finding: finding.variable):
        # An array that is now also passed to a call is the same array. One that is now also indexed is a new matter.
        is_known = new.cause == "call" or new.cause in old.causes
        trend = _trend(size_of(old), size_of(new), on_added_gpu=on_added_gpu)
        yield Pair(trend, old, new) if is_known else Pair("new", None, new)
    for cause in dict.fromkeys(new.cause for new in news):
        some_olds = [old for old in olds if old.cause == cause]
        yield from _without_names(some_olds, [new for new in news if new.cause == cause], on_added_gpu)


def _without_names(olds: list[Finding], news: list[Finding], on_added_gpu: bool) -> Iterator[Pair]:
    """Where one side had no source to read, it lacks the names, and may have cut the objects elsewhere."""
    names_differ = any(old.variable for old in olds) != any(new.variable for new in news)
    if olds and olds[0].cause in ("array", "call") and names_differ:
        if _trend(size_of(*olds), size_of(*news), on_added_gpu=on_added_gpu) != "grew":
            yield from _as_one(olds, news)
            return
        pairs = take_pairs(olds, news, lambda finding: finding.bytes)
        pairs += take_pairs(olds, news, lambda finding: finding.reason)
        for old, new in pairs:
            yield Pair(_trend(size_of(old), size_of(new), on_added_gpu=on_added_gpu), old, new)
    yield from (Pair("new", None, new) for new in news)


def _as_one(olds: list[Finding], news: list[Finding]) -> Iterator[Pair]:
    """Together they have not grown, so none is new, and none is gone."""
    is_cut_alike = len(olds) == len(news)
    for place in range(max(len(olds), len(news))):
        old = olds[min(place, len(olds) - 1)]
        new = news[min(place, len(news) - 1)]
        yield Pair("shrank" if is_cut_alike and new.bytes < old.bytes else "same", old, new)


def _largest_first(finding: Finding) -> tuple[int, float]:
    return -finding.bytes, -finding.cost
