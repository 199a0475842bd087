"""The figures of a whole function: its frames, and its spills as `ptxas -v` counts them."""

from collections.abc import Iterator
from dataclasses import replace

from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.model import names
from diagnose.model.finding import FrameRange
from diagnose.model.report import Function
from diagnose.sass.operation import LOCAL


def with_totals(function: Function, stack: StackUse) -> Function:
    code = stack.code
    owners = [routine for routine in code.flow.routines if routine.frame_bytes] or code.flow.routines[:1]
    counted = [a for a in stack.layout.accesses if a.at in stack.layout.roles and a.operation.name in LOCAL]
    return replace(
        function,
        registers=code.registers,
        frames=[FrameRange(code.name_of(owner), 0, size) for owner in owners if (size := code.frame_bytes(owner))],
        spill_store_bytes=sum(access.size for access in counted if access.is_store),
        spill_load_bytes=sum(access.size for access in counted if not access.is_store),
        notes=[*function.notes, *_differences_from_ptxas(stack, counted)],
    )


def _differences_from_ptxas(stack: StackUse, counted: list[StackAccess]) -> Iterator[str]:
    routines = {stack.code.flow.routine_at(access.at) for access in counted}
    callees = [routine for routine in routines if not routine.is_own]
    if any(names.is_helper(callee.symbol) for callee in callees):
        yield "some spills are inside a compiler helper, where `ptxas -v` may not count them"
    elif callees:
        yield "spills and saves include those of callees, which `ptxas -v` lists under their own names"
    if len(counted) < len(stack.layout.roles):
        yield "the spill bytes here are those of local memory; `ptxas -v` offsets them by what goes to shared memory"
