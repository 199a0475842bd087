"""The buffers in which sin, cos and tan reduce huge arguments. To call one harmless, it has to be shown to be one."""

from collections.abc import Iterable

from diagnose.analysis.flow import Routine
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.causes.verdict import Verdict
from diagnose.model import names
from diagnose.model.reasons.abi import MATH_SLOW_PATH

_EXPONENT_SHIFTS = (0x17, 0x14)  # of a float, and of the upper half of a double
_LARGEST_BUFFER = 48
_OPENING = 12  # instructions within which the exponent is taken
_MOST_SAMPLED = 4


def verdict(stack: StackUse, item: FrameObject) -> Verdict | None:
    code = stack.code
    calls = [escape.at for escape in item.escapes if escape.at in code.flow.calls]
    if calls and item.size <= _LARGEST_BUFFER and all(names.is_slow_path(code.callee(at)) for at in calls):
        return Verdict(MATH_SLOW_PATH, item.accesses, calls[0], item=item)
    routines = {code.flow.routine_at(access.at) for access in item.accesses}
    if routines and all(names.is_slow_path(routine.symbol) for routine in routines):
        return Verdict(MATH_SLOW_PATH, item.accesses, item.accesses[0].at, item=item)
    tests = stack.trig_guards.range_tests
    if tests and (_is_unnamed_reduction(stack, item, routines) or _is_inlined_reduction(stack, item)):
        # The test that guards the path has the caller's line; the path itself may have a wrong one.
        first = item.accesses[0].at
        return Verdict(MATH_SLOW_PATH, item.accesses, max((at for at in tests if at < first), default=first), item=item)
    return None


def _is_inlined_reduction(stack: StackUse, item: FrameObject) -> bool:
    """It keeps a few words of a long product and picks among them by the exponent, all of it behind the range test."""
    loads = [access for access in item.indexed if not access.is_store] or item.indexed
    sample = loads[:: max(1, len(loads) // _MOST_SAMPLED)]
    if not any(_is_indexed_by_exponent(stack, access) for access in sample):
        return False
    return all(stack.trig_guards.guards(access.at) for access in item.accesses)


def _is_unnamed_reduction(stack: StackUse, item: FrameObject, routines: set[Routine]) -> bool:
    """cuobjdump names no callee. The one for doubles is called behind the test, and opens by taking the exponent."""
    if len(routines) != 1 or item.size > _LARGEST_BUFFER:
        return False
    (routine,) = routines
    if routine.symbol or not all(stack.trig_guards.guards(call.at) for call in routine.callers):
        return False
    return _takes_exponent(stack, range(routine.start, min(routine.end, routine.start + _OPENING)))


def _is_indexed_by_exponent(stack: StackUse, access: StackAccess) -> bool:
    address = access.operation.address
    return _takes_exponent(stack, stack.tracer.trace(access.at, address.mask if address else 0, _OPENING).steps)


def _takes_exponent(stack: StackUse, indices: Iterable[int]) -> bool:
    steps = (stack.code.operations[at] for at in indices)
    shifts = (operand for op in steps if op.name in ("SHF", "USHF") and ".R" in op.opcode for operand in op.sources)
    return any(operand.kind == "number" and operand.value in _EXPONENT_SHIFTS for operand in shifts)
