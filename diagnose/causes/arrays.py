"""Source-level objects that have to live in memory, and why."""

import bisect
import itertools
from typing import Literal, NamedTuple, get_args

from diagnose.analysis import origins, values
from diagnose.analysis.definitions import ENTRY
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import blame
from diagnose.causes.verdict import Verdict
from diagnose.model.evidence import Evidence, Origin
from diagnose.model.reasons.array import (
    ADDRESS_STORED,
    ALLOCA,
    CONSTANT_TABLE,
    DYNAMIC_INDEX,
    LOOP_NOT_UNROLLED,
    PARAMETER_COPY,
    PINNED_OBJECT,
    POINTER_SELECT,
)
from diagnose.model.reasons.record import Reason
from diagnose.source.source_map import SourceMap
from diagnose.toolchain import architectures

_MOST_TRACED = 32  # accesses of one object
_STORE_SAMPLES = 12
_MOST_COPYING_STORES = 64
_MOSTLY = 0.75
_MOST_CHOICES = 4  # objects that source code is likely to choose among
_MOST_TRIPS = 256  # worth unrolling
_FROM_LOOPS: set[Origin] = {"loop-counter", "running-value", "choice"}
# Indices that can differ between the lanes of a warp.
_DIVERGENT: set[Origin] = {"thread-index", "global-load", "shared-load", "local-load", "other-threads", "comparison"}
Filling = Literal["parameter", "constant"]
_COPIES: dict[Filling | None, Reason] = {"parameter": PARAMETER_COPY, "constant": CONSTANT_TABLE}


class _Index(NamedTuple):
    access: StackAccess
    trace: origins.Trace


def verdict(stack: StackUse, source: SourceMap, item: FrameObject) -> Verdict:
    indexed = item.indexed
    chosen = [access for access in item.accesses if access.pointer and access.pointer.chosen]
    if indexed:
        return _indexed(stack, source, item, indexed)
    if chosen:
        return _selected(stack, source, item, chosen)
    if stores := [escape.at for escape in item.escapes if escape.at not in stack.code.flow.calls]:
        variables = source.variables([*stores, *(access.at for access in item.accesses)], "chosen", item)
        return Verdict(ADDRESS_STORED, item.accesses, stores[0], item=item, variables=variables)
    variables = source.variables([access.at for access in item.accesses], "any", item)
    reason = PARAMETER_COPY if filling(stack, item) == "parameter" else PINNED_OBJECT
    blamed = stack.hottest(item.accesses)[0].at if item.accesses else item.escapes[0].at
    is_volatile = bool(variables) and variables[0].is_volatile
    return Verdict(reason, item.accesses, blamed, item=item, variables=variables, blames_declaration=is_volatile)


def _selected(stack: StackUse, source: SourceMap, item: FrameObject, chosen: list[StackAccess]) -> Verdict:
    keys = [access.at for access in stack.hottest(chosen)]
    variables = source.variables(keys, "chosen", item)
    if any(map(_walks_elements, chosen)):
        # Unrolling turns `a[p]`, after a search for `p`, into one address for each place where the search can stop.
        indexed = source.variables(keys[:1], "indexed", item)
        if len(indexed) == 1 or not variables:
            evidence = Evidence(origins=["choice"])
            return Verdict(
                DYNAMIC_INDEX,
                item.accesses,
                keys[0],
                item=item,
                variables=indexed,
                evidence=evidence,
                is_divergent=True,
            )
    return Verdict(POINTER_SELECT, item.accesses, keys[0], item=item, variables=variables)


def _walks_elements(access: StackAccess) -> bool:
    offsets = sorted(offset for _, offset in access.pointer.places) if access.pointer else []
    return len(offsets) > _MOST_CHOICES and len({b - a for a, b in itertools.pairwise(offsets)}) == 1


def _indexed(stack: StackUse, source: SourceMap, item: FrameObject, indexed: list[StackAccess]) -> Verdict:
    copying = _copying_loop(stack, indexed)
    indices = _trace_indices(stack, [access for access in indexed if access not in copying] or indexed)
    # Unrolling cannot help an array while any of its indices depends on data, so such an index is the one to blame.
    fits_registers = item.size < 4 * architectures.MAX_REGISTERS
    stubborn = [index for index in indices if not (fits_registers and _is_unrollable(stack, index.trace))]
    blamed = max(stubborn or indices, key=lambda index: _depends_on_data(index.trace))
    sources = blamed.trace.origins - {"choice"} or blamed.trace.origins
    loop = None
    if not stubborn:
        innermost = max(blamed.trace.counted_in, key=lambda loop: (loop.depth, loop.header.start))
        loop = blame.described_loop(stack, source, innermost)
    evidence = Evidence(
        origins=[origin for origin in get_args(Origin) if origin in sources],
        parameters=_parameters(stack, blamed.trace),
        loop=loop,
    )
    reason = _COPIES.get(filling(stack, item), DYNAMIC_INDEX if stubborn else LOOP_NOT_UNROLLED)
    variables = source.variables([blamed.access.at], "indexed", item, by_counter=sources == {"loop-counter"})
    divergent = bool(sources & _DIVERGENT)
    return Verdict(
        reason,
        item.accesses,
        blamed.access.at,
        item=item,
        variables=variables,
        evidence=evidence,
        is_divergent=divergent,
    )


def _trace_indices(stack: StackUse, indexed: list[StackAccess]) -> list[_Index]:
    """Trace different accesses, the hottest first, until one depends on data."""
    distinct: dict[object, tuple[StackAccess, int]] = {}
    for access in stack.hottest(indexed):
        if address := access.operation.address:
            place = stack.code.flow.block_at(access.at), stack.code.position(access.at), address.mask
            distinct.setdefault(place, (access, address.mask))
    found = []
    for access, mask in itertools.islice(distinct.values(), _MOST_TRACED):
        found.append(_Index(access, stack.tracer.trace(access.at, mask)))
        if _depends_on_data(found[-1].trace)[0]:
            break
    return found


def _depends_on_data(trace: origins.Trace) -> tuple[bool, bool]:
    """Return whether it surely does, and whether it may. A counter may start from a parameter."""
    beyond_loops = trace.origins - _FROM_LOOPS - ({"parameter"} if trace.counted_in else set())
    return bool(beyond_loops), bool(trace.origins - {"loop-counter"})


def _parameter_number(stack: StackUse, offset: int) -> int:
    """Count from 1; 0 stands for no parameter, or one that a listing cannot tell."""
    return bisect.bisect_right(stack.code.context.parameter_offsets, offset - stack.code.gpu.parameters)


def _parameters(stack: StackUse, trace: origins.Trace) -> list[int]:
    read = (operand for at in trace.steps for operand in stack.code.operations[at].sources if operand.bank == 0)
    return sorted({_parameter_number(stack, operand.value) for operand in read} - {0})


def _is_unrollable(stack: StackUse, trace: origins.Trace) -> bool:
    trips = [stack.frequency.trips(loop) for loop in trace.counted_in]
    return trace.complete and trace.origins == {"loop-counter"} and all(n and n <= _MOST_TRIPS for n in trips)


def filling(stack: StackUse, item: FrameObject) -> Filling | None:
    """Return "constant" or "parameter" if that is what the object is filled with, at fixed offsets."""
    stores = [access for access in item.accesses if access.is_store]
    fixed = [access for access in stores if access.pointer and not access.pointer.varies and not access.pointer.passed]
    sample = fixed[:: max(1, len(fixed) // _STORE_SAMPLES)]
    kinds = [kind for access in sample for kind in _stored_kinds(stack, access)]
    # A copy takes several words of one parameter. An array may be filled from several, or set to one throughout.
    copied = [kind for kind in kinds if isinstance(kind, int)]
    is_one_struct = len(set(copied)) > 1 and len({_parameter_number(stack, offset) for offset in copied}) == 1
    if is_one_struct and len(copied) >= _MOSTLY * len(kinds) and stack.code.facts.is_kernel:
        return "parameter"
    if _copying_loop(stack, item.indexed):
        return "parameter"
    is_written_once = len(fixed) == len(stores) and not item.escapes
    if is_written_once and "constant" in kinds and set(kinds) <= {"constant", "zero"}:
        every = (
            {kind for access in fixed for kind in _stored_kinds(stack, access)} if len(sample) < len(fixed) else set()
        )
        return "constant" if every <= {"constant", "zero"} else None
    return None


def _copying_loop(stack: StackUse, indexed: list[StackAccess]) -> list[StackAccess]:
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


def run_time_verdict(stack: StackUse) -> Verdict | None:
    moves = stack.code.addresses.moves_stack
    if not moves and not stack.layout.run_time:
        return None
    blamed = min(moves.values()) if moves else stack.layout.run_time[0].at
    return Verdict(ALLOCA, stack.layout.run_time, blamed)
