"""Source-level objects that have to live in memory, and why."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from diagnose.analysis import origins
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import blame, filling, indices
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
from diagnose.source.language import Variable
from diagnose.source.source_map import SourceMap

# Indices that can differ between the lanes of a warp.
_DIVERGENT: set[Origin] = {"thread-index", "global-load", "shared-load", "local-load", "other-threads", "comparison"}
_COPIES: dict[filling.Filling | None, Reason] = {"parameter": PARAMETER_COPY, "constant": CONSTANT_TABLE}


def verdict(stack: StackUse, source: SourceMap, item: FrameObject, variables: Sequence[Variable]) -> Verdict:
    about = functools.partial(Verdict, accesses=item.accesses, item=item, variables=variables)
    if item.indexed:
        return _indexed(stack, source, item, variables)
    if chosen := [access for access in item.accesses if access.is_chosen]:
        blamed = stack.hottest(chosen)[0].at
        if len(variables) <= 1 and any(map(indices.walks_elements, chosen)):
            return about(DYNAMIC_INDEX, blamed=blamed, evidence=Evidence(origins=["choice"]), is_divergent=True)
        return about(POINTER_SELECT, blamed=blamed)
    if stores := [escape.at for escape in item.escapes if escape.at not in stack.code.flow.calls]:
        return about(ADDRESS_STORED, blamed=stores[0])
    reason = PARAMETER_COPY if filling.of(stack, item, variables) == "parameter" else PINNED_OBJECT
    blamed = _on_commonest_line(stack, item) if item.accesses else item.escapes[0].at
    return about(reason, blamed=blamed, blames_declaration=any(variable.type.is_volatile for variable in variables))


def _on_commonest_line(stack: StackUse, item: FrameObject) -> int:
    hottest = [access.at for access in stack.hottest(item.accesses)]
    counts = Counter(map(stack.code.position, hottest))
    return max(hottest, key=lambda at: counts[stack.code.position(at)])


def _indexed(stack: StackUse, source: SourceMap, item: FrameObject, variables: Sequence[Variable]) -> Verdict:
    indexed = item.indexed
    copying = filling.copying_loop(stack, indexed)
    traced = indices.traced(stack, [access for access in indexed if access not in copying] or indexed)
    # Unrolling cannot help an array while any of its indices depends on data, so such an index is the one to blame.
    stubborn = [index for index in traced if not indices.is_unrollable(stack, item, index.trace)]
    blamed = max(stubborn or traced, key=lambda index: indices.depends_on_data(index.trace))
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
    reason = _COPIES.get(filling.of(stack, item, variables), DYNAMIC_INDEX if stubborn else LOOP_NOT_UNROLLED)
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


def _parameters(stack: StackUse, trace: origins.Trace) -> list[int]:
    read = (operand for at in trace.steps for operand in stack.code.operations[at].sources if operand.bank == 0)
    return sorted({filling.parameter_number(stack, operand.value) for operand in read} - {0})


def run_time_verdict(stack: StackUse) -> Verdict | None:
    moves = stack.code.addresses.moves_stack
    if not moves and not stack.layout.run_time:
        return None
    blamed = min(moves.values()) if moves else stack.layout.run_time[0].at
    return Verdict(ALLOCA, stack.layout.run_time, blamed)
