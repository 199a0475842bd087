"""From a verdict on instructions to a finding in the user's terms: line, variable, bytes and cost."""

from collections import defaultdict
from dataclasses import replace

from diagnose.analysis import flow, objects, roles
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import cost, instantiation, object_evidence, sites
from diagnose.causes.verdict import Verdict
from diagnose.model import reasons
from diagnose.model.evidence import Evidence, Location, Loop, Site
from diagnose.model.finding import Access, Finding, FrameRange
from diagnose.source.source_map import SourceMap


def finding(stack: StackUse, source: SourceMap, verdict: Verdict) -> Finding:
    estimate = cost.estimate(stack, verdict)
    places, position = sites.of(stack, source, verdict)
    verdict = object_evidence.with_blamed_variable_first(source, verdict, position)
    location = _location(source, verdict, places)
    evidence = object_evidence.added(stack, source, verdict, position, _evidence(stack, source, verdict, estimate))
    if configuring := instantiation.configuring_line(stack.code, source, location):
        evidence = replace(evidence, in_library=location)
        location = configuring
    reason = reasons.BY_NAME[verdict.culprit.kind] if verdict.culprit else verdict.reason
    ranges = _ranges(stack, verdict)
    return Finding(
        cause=reason.cause,
        reason=reason.name,
        variable=evidence.variables[0] if evidence.variables else None,
        location=location,
        sites=places,
        bytes=sum(part.end - part.start for part in ranges),
        frame_ranges=ranges,
        cost=estimate.cost,
        harmless=estimate.cold is not None,
        consists_of=[other.name for other in dict.fromkeys([verdict.reason, *verdict.also]) if other is not reason],
        evidence=evidence,
        trials=list(verdict.trials),
        accesses=[_access(stack, source, access) for access in verdict.accesses],
    )


def _location(source: SourceMap, verdict: Verdict, places: list[Site]) -> Location | None:
    """Return the line to change: the first place that pins the object, else the line of the blamed instruction."""
    if verdict.culprit and verdict.culprit.location:
        return verdict.culprit.location
    variable = verdict.variable
    if variable and verdict.blames_declaration and not source.is_library(variable.declaration.file):
        return variable.declaration
    if places:
        first = places[0]
        return Location(first.file, first.line, first.column, first.end_column, first.text)
    return source.location(verdict.blamed)


def described_loop(stack: StackUse, source: SourceMap, loop: flow.Loop) -> Loop:
    latch = max(loop.latches, key=lambda block: block.end)
    return Loop(
        address=stack.code.section.addresses[loop.header.start],
        depth=len(stack.frequency.loops_around(loop.header)),
        trips=stack.frequency.trips(loop),
        location=source.location(latch.end - 1),
    )


def _evidence(stack: StackUse, source: SourceMap, verdict: Verdict, estimate: cost.Estimate) -> Evidence:
    loop = verdict.evidence.loop
    if loop is None and estimate.hottest_loop:
        loop = described_loop(stack, source, estimate.hottest_loop)
    return replace(
        verdict.evidence,
        address=stack.code.section.addresses[verdict.blamed],
        instruction=stack.code.operations[verdict.blamed].compact_text,
        inline_chain=[] if verdict.culprit else source.inline_chain(verdict.blamed),
        loop=loop,
        cold=estimate.cold,
    )


def _access(stack: StackUse, source: SourceMap, access: StackAccess) -> Access:
    file, line = source.shown_line(access.at) or (None, None)
    block = stack.code.flow.block_at(access.at)
    return Access(
        address=stack.code.section.addresses[access.at],
        opcode=access.operation.opcode,
        role=stack.layout.roles.get(access.at, roles.DATA),
        bytes=access.size,
        offset=access.offset if access.frame >= 0 and access.offset >= 0 else None,
        loop_depth=len(stack.frequency.loops_around(block)),
        file=file,
        line=line,
        instruction=access.operation.compact_text,
        indexed_runs=round(stack.frequency.of(block), 3) if access.is_indexed else 0.0,
    )


def _ranges(stack: StackUse, verdict: Verdict) -> list[FrameRange]:
    code = stack.code
    if verdict.whole_frames:
        return [FrameRange(code.name_of(frame), 0, code.frame_bytes(frame)) for frame in verdict.whole_frames]
    if verdict.item:
        frame = code.name_of(verdict.item.frame)
        spans = verdict.item.spans
        sizes = {variable.type.size for variable in verdict.variables}
        if verdict.item.is_stated and len(verdict.variables) == len(spans) and len(sizes) == 1:  # the rest is padding
            spans = [span[: verdict.variables[0].type.size] for span in spans]
        return [FrameRange(frame, *pair) for pair in objects.joined([(span.start, span.stop) for span in spans])]
    by_frame: dict[int, set[tuple[int, int]]] = defaultdict(set)
    for access in verdict.accesses:
        if access.direct and access.at in stack.layout.roles:
            by_frame[access.frame].add((access.offset, access.end))
    return [
        FrameRange(code.name_of(code.flow.routines[number]), start, end)
        for number, slots in sorted(by_frame.items())
        for start, end in objects.joined(list(slots))
    ]
