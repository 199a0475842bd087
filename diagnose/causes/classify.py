"""Give every access to exactly one finding, the most specific evidence first."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.causes import abi, arrays, calls, instantiation, spills
from diagnose.causes.case import Case
from diagnose.model import Finding, Location

_ALLOW = re.compile(r"(?://|#|/\*)\s*why-local:\s*allow\(([^)]*)\)")
_MOST_LINES = 24  # that index one object, past which it is left whole
_INDEXED = ("dynamic-index", "loop-not-unrolled")


def findings(case: Case) -> list[Finding]:
    found = list(abi.whole_function_findings(case) if case.code.is_debug_build else _by_cause(case))
    for finding in found:
        instantiation.move_blame_to_user(case, finding)
        finding.allowed = _is_allowed(finding)
    return sorted(found, key=lambda finding: finding.weight, reverse=True)


def _by_cause(case: Case) -> Iterator[Finding]:
    layout = case.layout
    yield from spills.findings(case)
    yield from calls.save_findings(case)
    yield from calls.callee_findings(case, "stack-arguments", layout.incoming)
    yield from _foreign_findings(case, layout.foreign)
    yield from _object_findings(case, layout.objects)
    if run_time := arrays.run_time_finding(case):
        yield run_time
    yield from abi.unused_frames(case)


def _foreign_findings(case: Case, accesses: list[StackAccess]) -> Iterator[Finding]:
    """Accesses through a pointer that no stack pointer here led to."""
    if not accesses:
        return
    if dispatched := abi.dispatched(case, accesses):
        yield case.finding("address-space-dispatch", dispatched, case.hottest(dispatched)[0].at)
    taken = {access.at for access in dispatched}
    rest = [access for access in accesses if access.at not in taken]
    flow = case.code.flow
    # A function whose callers are elsewhere can have got a local pointer from nowhere but them.
    in_callee = [
        t
        for t in rest
        if not flow.routine_at(t.at).callers and (flow.routine_at(t.at).number or not case.code.facts.is_kernel)
    ]
    yield from calls.callee_findings(case, "address-escapes", in_callee)
    taken = {access.at for access in in_callee}
    rest = [access for access in rest if access.at not in taken]
    # An address that was written to memory can come back from there.
    given_away = [item for item in case.layout.objects if any(e.at not in flow.calls for e in item.escapes)]
    if rest and len(given_away) == 1:
        given_away[0].absorb(FrameObject(given_away[0].frame, [], rest))
    elif rest:
        yield case.finding("untraced-address", rest, case.hottest(rest)[0].at)


def _object_finding(case: Case, item: FrameObject) -> Finding:
    return abi.object_finding(case, item) or calls.object_finding(case, item) or arrays.finding(case, item)


def _object_findings(case: Case, objects: list[FrameObject]) -> list[Finding]:
    """The code shows one array as several where each row has its own base. What has one root cause is joined."""
    groups: list[list[tuple[FrameObject, Finding]]] = []
    by_identity: dict[object, list[tuple[FrameObject, Finding]]] = {}
    for item in (part for whole in objects for part in _split_by_name(case, whole)):
        finding = _object_finding(case, item)
        identity = _identity(item, finding)
        group = by_identity.get(identity) if identity else None
        if group is None and groups and _continues(*groups[-1][-1], item, finding):
            group = groups[-1]
        if group is None:
            groups.append(group := [])
        group.append((item, finding))
        by_identity[identity] = group
    for group in groups:
        for other, _ in group[1:]:
            group[0][0].absorb(other)
    return [_joined_finding(case, group) for group in groups]


def _split_by_name(case: Case, item: FrameObject) -> list[FrameObject]:
    """Small neighbours that share an index look like one object. The source can show where each starts."""
    if not case.has_lines or item.escapes or item.ranges[1:]:
        return [item]
    by_position: dict[object, list[StackAccess]] = defaultdict(list)
    for access in item.indexed:
        by_position[case.code.position(access.at)].append(access)
    by_name: dict[Location, list[StackAccess]] = defaultdict(list)
    for accesses in by_position.values() if 1 < len(by_position) <= _MOST_LINES else ():
        if declaration := case.only_variable_indexed_by(accesses[0].at):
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


def _joined_finding(case: Case, group: list[tuple[FrameObject, Finding]]) -> Finding:
    item, first = group[0]
    if len(group) == 1:
        return first
    if first.cause == "abi" or (first.reason, group[1][1].reason) == ("stack-arguments", "pinned-object"):
        whole = case.finding(first.reason, item.accesses, None, item=item, evidence=first.evidence)
        whole.location, whole.variable = first.location, first.variable
        return whole
    return _object_finding(case, item)


def _identity(item: FrameObject, finding: Finding) -> object:
    line = finding.location and (finding.location.file, finding.location.line)
    if finding.cause == "abi":
        return item.frame, finding.reason, line
    if finding.reason == "address-escapes" and not finding.variable:
        return item.frame, finding.reason, finding.evidence.address
    return finding.evidence.declaration and (item.frame, finding.evidence.declaration)


def _continues(last: FrameObject, earlier: Finding, item: FrameObject, finding: Finding) -> bool:
    if earlier.variable and finding.variable:
        return False
    if last.frame is not item.frame or last.ranges[-1][1] != item.ranges[0][0]:
        return False
    if (earlier.reason, finding.reason) == ("stack-arguments", "pinned-object"):
        return not all(access.direct for access in item.accesses)  # the temporary that the argument is copied from
    if earlier.reason == "pinned-object" and finding.cause in ("array", "call") and not earlier.variable:
        return True  # the members of a struct before the one that is indexed, or whose address is taken
    same_kind = earlier.reason == finding.reason or {earlier.reason, finding.reason} <= set(_INDEXED)
    return same_kind and finding.cause == "array" and _line(earlier) == _line(finding)


def _line(finding: Finding) -> int | None:
    return finding.location.line if finding.location else None


def _is_allowed(finding: Finding) -> bool:
    """`// why-local: allow(reason)` stands on the blamed line, the declaration, or the line that sets the limit."""
    evidence = finding.evidence
    for location in (finding.location, evidence.declaration, evidence.pressure and evidence.pressure.set_at):
        comment = _ALLOW.search(location.text or "") if location else None
        if comment and finding.matches(tuple(comment[1].replace(",", " ").split())):
            return True
    return False
