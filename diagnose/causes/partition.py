"""The objects of a frame, each with the reason that keeps it in memory."""

import bisect
import itertools
from collections import defaultdict
from dataclasses import replace

from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import abi, arrays, blame, calls
from diagnose.causes.verdict import Verdict
from diagnose.model.evidence import Location
from diagnose.model.reasons.array import DYNAMIC_INDEX, LOOP_NOT_UNROLLED, PINNED_OBJECT
from diagnose.model.reasons.call import ADDRESS_ESCAPES, STACK_ARGUMENTS
from diagnose.source.source_map import SourceMap

_MOST_LINES = 24  # that index one object, past which it is left whole
_INDEXED = (DYNAMIC_INDEX, LOOP_NOT_UNROLLED)


def _object_verdict(stack: StackUse, source: SourceMap, item: FrameObject) -> Verdict:
    return (
        abi.object_verdict(stack, item)
        or calls.object_verdict(stack, source, item)
        or arrays.verdict(stack, source, item)
    )


def verdicts(stack: StackUse, source: SourceMap, objects: list[FrameObject]) -> list[Verdict]:
    """The code shows one array as several where each row has its own base. What has one root cause is joined."""
    groups: list[list[tuple[FrameObject, Verdict]]] = []
    by_identity: dict[object, list[tuple[FrameObject, Verdict]]] = {}
    for item in (part for whole in objects for part in _split_by_name(stack, source, whole)):
        verdict = _object_verdict(stack, source, item)
        identity = _identity(source, item, verdict)
        group = by_identity.get(identity) if identity else None
        if group is None and groups and _continues(source, *groups[-1][-1], item, verdict):
            group = groups[-1]
        if group is None:
            groups.append(group := [])
        group.append((item, verdict))
        by_identity[identity] = group
    for group in groups:
        for other, _ in group[1:]:
            group[0][0].absorb(other)
    return [_joined_verdict(stack, source, group) for group in groups]


def _split_by_name(stack: StackUse, source: SourceMap, item: FrameObject) -> list[FrameObject]:
    """Small neighbours that share an index look like one object. The source can show where each starts."""
    if not source.has_lines or item.escapes or item.ranges[1:]:
        return [item]
    by_position: dict[object, list[StackAccess]] = defaultdict(list)
    for access in item.indexed:
        by_position[stack.code.position(access.at)].append(access)
    by_name: dict[Location, list[StackAccess]] = defaultdict(list)
    for accesses in by_position.values() if 1 < len(by_position) <= _MOST_LINES else ():
        if declaration := source.only_variable_indexed_by(accesses[0].at):
            by_name[declaration] += accesses
    starts = {min(access.offset for access in accesses): accesses for accesses in by_name.values()}
    (first, end), edges = item.ranges[0], sorted(starts)
    if len(starts) != len(by_name) or len(edges) < 2 or not first <= edges[0] <= edges[-1] < end:
        return [item]
    parts = [FrameObject(item.frame, [span]) for span in itertools.pairwise([first, *edges[1:], end])]
    named_part = {access.at: part for start, part in zip(edges, parts, strict=True) for access in starts[start]}
    for access in item.accesses:
        (named_part.get(access.at) or parts[max(0, bisect.bisect_right(edges, access.offset) - 1)]).accesses.append(
            access
        )
    return parts


def _joined_verdict(stack: StackUse, source: SourceMap, group: list[tuple[FrameObject, Verdict]]) -> Verdict:
    item, first = group[0]
    if len(group) == 1:
        return first
    if first.reason.cause == "abi" or (first.reason, group[1][1].reason) == (STACK_ARGUMENTS, PINNED_OBJECT):
        return replace(first, accesses=item.accesses, item=item)
    return _object_verdict(stack, source, item)


def _identity(source: SourceMap, item: FrameObject, verdict: Verdict) -> object:
    if verdict.reason.cause == "abi":
        return item.frame, verdict.reason, source.users_line(verdict.blamed)
    if verdict.variable:
        return item.frame, verdict.variable.declaration
    if verdict.reason is ADDRESS_ESCAPES:
        return item.frame, verdict.reason, verdict.blamed
    return None


def _continues(source: SourceMap, last: FrameObject, earlier: Verdict, item: FrameObject, verdict: Verdict) -> bool:
    if earlier.variable and verdict.variable:
        return False
    if last.frame is not item.frame or last.ranges[-1][1] != item.ranges[0][0]:
        return False
    if (earlier.reason, verdict.reason) == (STACK_ARGUMENTS, PINNED_OBJECT):
        return not all(access.direct for access in item.accesses)  # the temporary that the argument is copied from
    if earlier.reason is PINNED_OBJECT and verdict.reason.cause in ("array", "call") and not earlier.variable:
        return True  # the members of a struct before the one that is indexed, or whose address is taken
    same_kind = earlier.reason is verdict.reason or {earlier.reason, verdict.reason} <= set(_INDEXED)
    return same_kind and verdict.reason.cause == "array" and _line(source, earlier) == _line(source, verdict)


def _line(source: SourceMap, verdict: Verdict) -> int | None:
    location = blame.location_of(source, verdict)
    return location.line if location else None
