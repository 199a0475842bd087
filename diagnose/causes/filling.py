"""What an object is filled with: a kernel parameter, constants, or zeros."""

import bisect
import itertools
from collections.abc import Sequence
from typing import Literal

from diagnose.analysis import origins, values
from diagnose.analysis.definitions import ENTRY
from diagnose.analysis.flow import Loop
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import cost
from diagnose.source.language import Variable

Filling = Literal["parameter", "constant"]
_STORE_SAMPLES = 12
_MOST_COPYING_STORES = 64
_MOSTLY = 0.75


def parameter_number(stack: StackUse, offset: int) -> int:
    """Count from 1; 0 stands for no parameter, or one that a listing cannot tell."""
    return bisect.bisect_right(stack.code.context.parameter_offsets, offset - stack.code.gpu.parameters)


def of(stack: StackUse, item: FrameObject, variables: Sequence[Variable]) -> Filling | None:
    """Return "constant" or "parameter" if that is what the object is filled with, at fixed offsets."""
    stores = [access for access in item.accesses if access.is_store]
    fixed = [access for access in stores if access.pointer and not access.pointer.varies and not access.pointer.passed]
    sample = fixed[:: max(1, len(fixed) // _STORE_SAMPLES)]
    kinds = [kind for access in sample for kind in _stored_kinds(stack, access)]
    # A copy takes several words of one parameter. An array may be filled from several, or set to one throughout.
    copied = [kind for kind in kinds if isinstance(kind, int)]
    is_one_struct = len(set(copied)) > 1 and len({parameter_number(stack, offset) for offset in copied}) == 1
    is_copy = is_one_struct and len(copied) >= _MOSTLY * len(kinds) and stack.code.facts.is_kernel
    if is_copy or copying_loop(stack, item.indexed):
        # A local that is filled from a parameter would stay where it is, however the parameter is passed.
        is_parameter = variables[0].is_parameter if variables else _ends_as_parameter(stack, fixed)
        return "parameter" if is_parameter else None
    is_written_once = len(fixed) == len(stores) and not item.escapes
    if is_written_once and "constant" in kinds and set(kinds) <= {"constant", "zero"}:
        every = (
            {kind for access in fixed for kind in _stored_kinds(stack, access)} if len(sample) < len(fixed) else set()
        )
        return "constant" if every <= {"constant", "zero"} else None
    return None


def _ends_as_parameter(stack: StackUse, fixed: list[StackAccess]) -> bool:
    """An object that holds more than the parameter is no copy of it."""
    last = max(fixed, key=lambda access: access.end, default=None)
    return last is None or any(isinstance(kind, int) for kind in _stored_kinds(stack, last))


def copying_loop(stack: StackUse, indexed: list[StackAccess]) -> list[StackAccess]:
    """Return the stores of a loop that copies a large parameter, reading it by index too."""
    stores = [access for access in indexed if access.is_store and stack.code.flow.block_at(access.at).loop][
        :_MOST_COPYING_STORES
    ]

    def copies(store: StackAccess) -> bool:
        made = stack.code.definitions(store.at, origins.stored_registers(store.operation))
        sources = [values.copied(stack.code.operations[at]) if at != ENTRY else None for at in made]
        return bool(sources) and all(source and source.bank == 0 and source.mask for source in sources)

    return list(itertools.takewhile(copies, stores))


def _stored_kinds(stack: StackUse, store: StackAccess) -> list[str | int]:
    wanted = origins.stored_registers(store.operation)
    return [_kind(stack, at) for at in stack.code.definitions(store.at, wanted)] if wanted else ["zero"]


def _kind(stack: StackUse, at: int, depth: int = 3) -> str | int:
    """Return "constant", "zero", "computed", or the offset of the kernel parameter that an instruction copies."""
    if at == ENTRY:
        return "computed"
    operation = stack.code.operations[at]
    if (value := values.constant_made_by(stack.code.flow, at)) is not None:
        return "constant" if value else "zero"
    source = values.copied(operation) or (operation.sources[0] if operation.name == "PRMT" else None)
    if source and source.kind == "constant":
        if source.bank == 0 and source.value >= stack.code.gpu.parameters:
            return source.value
        return "constant" if source.bank == 2 else "computed"
    made = list(stack.code.definitions(at, source.mask)) if source and source.mask and depth else []
    return _kind(stack, made[0], depth - 1) if len(made) == 1 else "computed"


def dominant_zeroing(stack: StackUse, item: FrameObject) -> StackAccess | None:
    """Return a store that sets the object to zero, if such stores are most of its traffic."""

    def traffic(accesses: list[StackAccess]) -> float:
        frequency, flow = stack.frequency, stack.code.flow
        return sum(frequency.of(flow.block_at(one.at)) * cost.weight(one.size, one.is_store) for one in accesses)

    zeroing = [access for access in item.accesses if access.is_store and not origins.stored_registers(access.operation)]
    clears_most = 2 * sum(access.size for access in zeroing) > item.size or any(one.is_indexed for one in zeroing)
    if not clears_most or 2 * traffic(zeroing) <= traffic(item.accesses):
        return None
    # How often a loop of unknown length runs is a guess, which only cancels out if the zeroing is in it too.
    unknown = {loop for loop in _loops_around(stack, item.accesses) if not stack.frequency.trips(loop)}
    return stack.hottest(zeroing)[0] if unknown <= _loops_around(stack, zeroing) else None


def _loops_around(stack: StackUse, accesses: list[StackAccess]) -> set[Loop]:
    blocks = {stack.code.flow.block_at(access.at) for access in accesses}
    return {loop for block in blocks for loop in stack.frequency.loops_around(block)}
