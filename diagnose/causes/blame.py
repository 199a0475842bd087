"""From a verdict on instructions to a finding in the user's terms: line, variable, bytes and cost."""

import os
from collections import defaultdict
from dataclasses import replace

from diagnose.analysis import flow, objects, roles
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import cost, instantiation
from diagnose.causes.verdict import Verdict
from diagnose.model import reasons
from diagnose.model.evidence import Evidence, Location, Loop
from diagnose.model.finding import Access, Finding, FrameRange
from diagnose.source.source_map import SourceMap


def finding(stack: StackUse, source: SourceMap, verdict: Verdict) -> Finding:
    estimate = cost.estimate(stack, verdict)
    evidence = _evidence(stack, source, verdict, estimate)
    location = location_of(source, verdict)
    if configuring := instantiation.configuring_line(stack.code, source, location):
        evidence = replace(evidence, in_library=location)
        location = configuring
    reason = reasons.BY_NAME[verdict.culprit.kind] if verdict.culprit else verdict.reason
    ranges = _ranges(stack, verdict)
    return Finding(
        cause=reason.cause,
        reason=reason.name,
        variable=verdict.variable.name if verdict.variable else None,
        location=location,
        bytes=sum(part.end - part.start for part in ranges),
        frame_ranges=ranges,
        cost=estimate.cost,
        harmless=estimate.cold is not None,
        consists_of=[other.name for other in dict.fromkeys([verdict.reason, *verdict.also]) if other is not reason],
        evidence=evidence,
        trials=list(verdict.trials),
        accesses=[_access(stack, source, access) for access in verdict.accesses],
    )


def location_of(source: SourceMap, verdict: Verdict) -> Location | None:
    """Return the line to change: where the variable is used, else the line of the blamed instruction."""
    if verdict.culprit and verdict.culprit.location:
        return verdict.culprit.location
    own = source.location(verdict.blamed)
    variable = verdict.variable
    if variable is None:
        return own
    if verdict.blames_declaration:
        return variable.declaration
    if own and source.is_library(os.path.abspath(variable.use.file)):
        return own
    return variable.use


def described_loop(stack: StackUse, source: SourceMap, loop: flow.Loop) -> Loop:
    latch = max(loop.latches, key=lambda block: block.end)
    return Loop(
        address=stack.code.section.addresses[loop.header.start],
        depth=len(stack.frequency.loops_around(loop.header)),
        trips=stack.frequency.trips(loop),
        location=source.location(latch.end - 1),
    )


def _evidence(stack: StackUse, source: SourceMap, verdict: Verdict, estimate: cost.Estimate) -> Evidence:
    variable = verdict.variable
    loop = verdict.evidence.loop
    if loop is None and estimate.hottest_loop:
        loop = described_loop(stack, source, estimate.hottest_loop)
    return replace(
        verdict.evidence,
        address=stack.code.section.addresses[verdict.blamed],
        instruction=stack.code.operations[verdict.blamed].compact_text,
        inline_chain=[] if verdict.culprit else source.inline_chain(verdict.blamed),
        variables=[candidate.name for candidate in verdict.variables],
        declaration=variable.declaration if variable else None,
        is_volatile=variable is not None and variable.is_volatile,
        indexed_in=variable.indexed_in if variable else None,
        loop=loop,
        cold=estimate.cold,
    )


def _access(stack: StackUse, source: SourceMap, access: StackAccess) -> Access:
    file, line = source.shown_line(access.at) or (None, None)
    return Access(
        address=stack.code.section.addresses[access.at],
        opcode=access.operation.opcode,
        role=stack.layout.roles.get(access.at, roles.DATA),
        bytes=access.size,
        offset=access.offset if access.frame >= 0 and access.offset >= 0 else None,
        loop_depth=len(stack.frequency.loops_around(stack.code.flow.block_at(access.at))),
        file=file,
        line=line,
        instruction=access.operation.compact_text,
    )


def _ranges(stack: StackUse, verdict: Verdict) -> list[FrameRange]:
    code = stack.code
    if verdict.item:
        return [FrameRange(code.name_of(verdict.item.frame), start, end) for start, end in verdict.item.ranges]
    by_frame: dict[int, set[tuple[int, int]]] = defaultdict(set)
    for access in verdict.accesses:
        if access.direct and access.at in stack.layout.roles:
            by_frame[access.frame].add((access.offset, access.end))
    return [
        FrameRange(code.name_of(code.flow.routines[number]), start, end)
        for number, slots in sorted(by_frame.items())
        for start, end in objects.joined(list(slots))
    ]
