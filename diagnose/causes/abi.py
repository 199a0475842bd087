"""Local memory that the toolchain put there: printf buffers, math slow paths, debug frames, address-space tests."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from diagnose.analysis import calling
from diagnose.analysis.flow import Routine
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.causes.verdict import Verdict
from diagnose.model import names
from diagnose.model.evidence import Check, Evidence, Local, Suspect
from diagnose.model.reasons.abi import DEBUG_BUILD, MATH_SLOW_PATH, PRINTF, UNUSED_FRAME
from diagnose.source.source_map import SourceMap

CHECKS: dict[str, Check] = {calling.ASSERT: "assert", calling.PRINTF: "printf"}
# Past these magnitudes, float sin, cos and tan reduce their argument by Payne and Hanek's method.
_SLOW_PATH_THRESHOLDS = ("105615", "48039")
_EXPONENT_SHIFTS = (0x17, 0x14)  # of a float, and of the upper half of a double
_LARGEST_REDUCTION_BUFFER = 48
_OPENING = 12  # instructions within which the exponent is taken
_DOUBLE_THRESHOLD = "2.14748364800000000000e+09"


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
    if calls and all(names.is_helper(stack.code.callee(escape.at)) for escape in calls):
        return Verdict(MATH_SLOW_PATH, item.accesses, calls[0].at, item=item)
    routines = {stack.code.flow.routine_at(access.at) for access in item.accesses}
    if routines and all(names.is_helper(routine.symbol) for routine in routines):
        return Verdict(MATH_SLOW_PATH, item.accesses, item.accesses[0].at, item=item)
    tests = [at for at in stack.code.where("FSETP", "DSETP") if _is_range_test(stack.code.operations[at].text)]
    if tests and (_is_unnamed_reduction(stack, item, routines) or _is_reduction_buffer(stack, item)):
        # The test that guards the path has the caller's line; the path itself may have a wrong one.
        guard = max((at for at in tests if at < item.accesses[0].at), default=item.accesses[0].at)
        return Verdict(MATH_SLOW_PATH, item.accesses, guard, item=item)
    return None


def _is_printf(stack: StackUse, call: int, register: int, item: FrameObject) -> bool:
    symbol = stack.code.callee(call)
    # A listing names no callee in the address table, but only vprintf takes a buffer as its second argument.
    unnamed = (
        symbol == calling.UNNAMED
        and register == calling.PRINTF_BUFFER
        and all(access.is_store for access in item.accesses)
    )
    return symbol == calling.PRINTF or unnamed


def _is_reduction_buffer(stack: StackUse, item: FrameObject) -> bool:
    """The inlined reduction keeps a few words of a long product, and picks among them by the argument's exponent."""
    loads = [access for access in item.indexed if not access.is_store] or item.indexed
    if not loads:
        return False
    sample = loads[:: max(1, len(loads) // 4)]
    picked_by_exponent = [_indexed_by_exponent(stack, access) for access in sample]
    return all(picked_by_exponent) or (any(picked_by_exponent) and item.size <= _LARGEST_REDUCTION_BUFFER)


def _is_range_test(text: str) -> bool:
    return _DOUBLE_THRESHOLD in text or any(f" {limit}," in text for limit in _SLOW_PATH_THRESHOLDS)


def _is_unnamed_reduction(stack: StackUse, item: FrameObject, routines: set[Routine]) -> bool:
    """cuobjdump names no callee. The one for doubles opens by taking the exponent of its argument."""
    openings = [
        range(routine.start, min(routine.end, routine.start + _OPENING)) for routine in routines if not routine.symbol
    ]
    return (
        len(openings) == len(routines) == 1
        and item.size <= _LARGEST_REDUCTION_BUFFER
        and _takes_exponent(stack, openings[0])
    )


def _indexed_by_exponent(stack: StackUse, access: StackAccess) -> bool:
    address = access.operation.address
    return _takes_exponent(stack, stack.tracer.trace(access.at, address.mask if address else 0, _OPENING).steps)


def _takes_exponent(stack: StackUse, indices: Iterable[int]) -> bool:
    steps = (stack.code.operations[at] for at in indices)
    shifts = (operand for op in steps if op.name in ("SHF", "USHF") and ".R" in op.opcode for operand in op.sources)
    return any(operand.kind == "number" and operand.value in _EXPONENT_SHIFTS for operand in shifts)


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
        whole = FrameObject(frames[0], [range(stack.code.frame_bytes(frames[0]))]) if frames else None
        stated = [Local(one.name, one.type.name, one.type.size) for one in stack.code.context.variables]
        largest_first = sorted(dict.fromkeys(stated), key=lambda local: -(local.bytes or 0))
        yield Verdict(DEBUG_BUILD, stack.layout.accesses, 0, item=whole, evidence=Evidence(locals=largest_first))


def unused_frames(stack: StackUse) -> Iterator[Verdict]:
    used = {access.frame for access in stack.layout.accesses} | {item.frame.number for item in stack.layout.objects}
    for routine in stack.code.flow.routines:
        size = stack.code.frame_bytes(routine)
        # A kernel states the frames of the callees in its section as its own.
        borrowed = not routine.frame_bytes and any(other.frame_bytes for other in stack.code.flow.routines)
        if size and routine.number not in used and not borrowed and routine not in stack.code.addresses.moves_stack:
            yield Verdict(UNUSED_FRAME, [], routine.start, item=FrameObject(routine, [range(size)]))
