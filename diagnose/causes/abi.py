"""Local memory that the toolchain put there: printf buffers, debug frames, address-space tests, unused code."""

from collections.abc import Iterator
from dataclasses import replace

from diagnose.analysis import calling
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import slow_path
from diagnose.causes.verdict import Verdict
from diagnose.model.evidence import Check, Evidence, Local, Suspect
from diagnose.model.reasons.abi import DEBUG_BUILD, PRINTF, UNREACHABLE_CODE, UNUSED_FRAME
from diagnose.source.source_map import SourceMap

CHECKS: dict[str, Check] = {calling.ASSERT: "assert", calling.PRINTF: "printf"}


def suspects(stack: StackUse, source: SourceMap) -> list[Suspect]:
    """Return the asserts and printfs of a function, one a line."""
    found = {
        (CHECKS[name], source.location(at)): None
        for at in stack.code.flow.calls
        if (name := stack.code.callee(at)) in CHECKS
    }
    return [Suspect(kind, location) for kind, location in found]


def object_verdict(stack: StackUse, item: FrameObject) -> Verdict | None:
    calls = [escape for escape in item.escapes if escape.at in stack.code.flow.calls]
    is_read = any(not access.is_store for access in item.accesses)
    if calls and not is_read and all(_is_printf(stack, escape.at, escape.register, item) for escape in calls):
        start = item.spans[-1].start
        end = max([start + 1, *(access.end for access in item.accesses)])
        buffer = replace(item, spans=[*item.spans[:-1], range(start, end)])
        return Verdict(PRINTF, item.accesses, calls[0].at, item=buffer, evidence=Evidence(callee="printf"))
    return slow_path.verdict(stack, item)


def _is_printf(stack: StackUse, call: int, register: int, item: FrameObject) -> bool:
    symbol = stack.code.callee(call)
    # A listing names no callee in the address table, but only vprintf takes a buffer as its second argument.
    unnamed = (
        symbol == calling.UNNAMED
        and register == calling.PRINTF_BUFFER
        and all(access.is_store for access in item.accesses)
    )
    return symbol == calling.PRINTF or unnamed


def dispatched(stack: StackUse, accesses: list[StackAccess]) -> list[StackAccess]:
    """Return the accesses that run only after a generic pointer was tested and found to be local."""
    flow = stack.code.flow
    testing = {
        flow.routine_at(at) for at in stack.code.where("QSPC") if stack.code.operations[at].opcode.endswith(".L")
    }
    return [access for access in accesses if access.pointer and flow.routine_at(access.at) in testing]


def whole_function_verdicts(stack: StackUse) -> Iterator[Verdict]:
    """A debug build keeps everything in memory, so nothing finer is worth saying of it."""
    frames = [routine for routine in stack.code.flow.routines if stack.code.frame_bytes(routine)]
    if stack.layout.accesses or frames:
        stated = [Local(one.name, one.type.name, one.type.size) for one in stack.code.context.variables]
        largest_first = sorted(dict.fromkeys(stated), key=lambda local: -(local.bytes or 0))
        yield Verdict(
            DEBUG_BUILD, stack.layout.accesses, 0, whole_frames=frames, evidence=Evidence(locals=largest_first)
        )


def unreachable_code(stack: StackUse) -> Iterator[Verdict]:
    frames = [r for r in stack.code.flow.routines if r.frame_bytes and r in stack.code.call_sites.unreachable]
    if frames or stack.layout.unreachable:
        yield Verdict(UNREACHABLE_CODE, stack.layout.unreachable, 0, whole_frames=frames)


def unused_frames(stack: StackUse) -> Iterator[Verdict]:
    used = {access.frame for access in stack.layout.accesses} | {item.frame.number for item in stack.layout.objects}
    used |= {routine.number for routine in stack.code.call_sites.unreachable}
    for routine in stack.code.flow.routines:
        size = stack.code.frame_bytes(routine)
        # A kernel states the frames of the callees in its section as its own.
        borrowed = not routine.frame_bytes and any(other.frame_bytes for other in stack.code.flow.routines)
        if size and routine.number not in used and not borrowed and routine not in stack.code.addresses.moves_stack:
            yield Verdict(UNUSED_FRAME, [], routine.start, item=FrameObject(routine, [range(size)]))
