"""Give every access to exactly one finding, the most specific evidence first."""

from collections.abc import Iterator

from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import abi, arrays, calls, partition, saves, spills
from diagnose.causes.verdict import Verdict
from diagnose.model.reasons.abi import ADDRESS_SPACE_DISPATCH
from diagnose.model.reasons.call import ADDRESS_ESCAPES, STACK_ARGUMENTS
from diagnose.model.reasons.unknown import UNTRACED_ADDRESS
from diagnose.source.source_map import SourceMap


def verdicts(stack: StackUse, source: SourceMap) -> list[Verdict]:
    if stack.code.is_debug_build:
        return list(abi.whole_function_verdicts(stack))
    return list(_by_cause(stack, source))


def _by_cause(stack: StackUse, source: SourceMap) -> Iterator[Verdict]:
    layout = stack.layout
    yield from spills.verdicts(stack, source)
    yield from saves.verdicts(stack, source)
    yield from calls.callee_verdicts(stack, source, STACK_ARGUMENTS, layout.incoming)
    yield from _foreign_verdicts(stack, source, layout.foreign)
    yield from partition.verdicts(stack, source, layout.objects)
    if run_time := arrays.run_time_verdict(stack):
        yield run_time
    yield from abi.unused_frames(stack)
    yield from abi.unreachable_code(stack)


def _foreign_verdicts(stack: StackUse, source: SourceMap, accesses: list[StackAccess]) -> Iterator[Verdict]:
    """Accesses through a pointer that no stack pointer here led to."""
    if not accesses:
        return
    if dispatched := abi.dispatched(stack, accesses):
        yield Verdict(ADDRESS_SPACE_DISPATCH, dispatched, stack.hottest(dispatched)[0].at)
    taken = {access.at for access in dispatched}
    rest = [access for access in accesses if access.at not in taken]
    flow = stack.code.flow
    # A function whose callers are elsewhere can have got a local pointer from nowhere but them.
    in_callee = [access for access in rest if flow.routine_at(access.at).has_unseen_callers]
    yield from calls.callee_verdicts(stack, source, ADDRESS_ESCAPES, in_callee)
    taken = {access.at for access in in_callee}
    rest = [access for access in rest if access.at not in taken]
    # An address that was written to memory can come back from there.
    given_away = [item for item in stack.layout.objects if any(e.at not in flow.calls for e in item.escapes)]
    if rest and len(given_away) == 1:
        given_away[0].absorb(FrameObject(given_away[0].frame, [], rest))
    elif rest:
        yield Verdict(UNTRACED_ADDRESS, rest, stack.hottest(rest)[0].at)
