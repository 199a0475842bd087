"""Spills: where and what was live when the registers ran out."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal

from diagnose.analysis import role_budgets
from diagnose.analysis.flow import Block
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import abi, limits, live_values, unrolling
from diagnose.causes.verdict import Verdict
from diagnose.model.evidence import Evidence, Pressure
from diagnose.sass.registers import GENERAL
from diagnose.source.source_map import SourceMap

_NEAR_PEAK = 0.9


def verdicts(stack: StackUse, source: SourceMap) -> Iterator[Verdict]:
    budgets = role_budgets.setters(stack.code)
    for setter, accesses in _by_role(stack, budgets).items():
        routines = {stack.code.flow.routine_at(at) for at in (setter, *(a.at for a in accesses)) if at is not None}
        blocks = [block for routine in routines for block in routine.blocks if budgets.get(block) == setter]
        peak_at, peak = _peak(stack, source, blocks, accesses)
        limit = limits.binding(stack.code, source, setter)
        pressure = Pressure(
            limit=limit.registers,
            peak=min(peak, limit.registers),
            peak_address=stack.code.section.addresses[peak_at],
            threads=limit.threads,
            blocks=limit.blocks,
            set_by=limit.set_by,
            set_at=limit.set_at,
            overruled=limit.overruled,
            live=live_values.live_at(stack.code, source, peak_at),
            spilled=live_values.spilled_by(stack, source, accesses),
            unrolled_loop=unrolling.loop_behind(stack.code, source, peak_at),
            constraints=list(_constraints(stack, peak_at)),
            marked=bool(stack.layout.marks),
        )
        evidence = Evidence(pressure=pressure, suspects=abi.suspects(stack, source))
        yield Verdict(limit.reason, accesses, peak_at, evidence=evidence)


def _by_role(stack: StackUse, budgets: dict[Block, int]) -> dict[int | None, list[StackAccess]]:
    """Group spills by the `setmaxnreg` that governs them.

    A value that is stored under one budget and loaded under another was spilled to get past the smallest.
    """
    spills = sorted(stack.layout.spills, key=lambda access: access.at)
    if not budgets:
        return {None: spills} if spills else {}
    tightest = min(budgets.values(), key=lambda setter: (role_budgets.budget_set_by(stack.code, setter), setter))
    placed = [(budgets.get(stack.code.flow.block_at(access.at)), access) for access in spills]
    moved = {(setter, access.is_store, byte) for setter, access in placed for byte in range(access.offset, access.end)}
    groups: dict[int | None, list[StackAccess]] = defaultdict(list)
    for setter, access in placed:
        stays_in_role = (setter, not access.is_store, access.offset) in moved
        groups[setter if stays_in_role else tightest].append(access)
    return groups


def _peak(stack: StackUse, source: SourceMap, blocks: list[Block], accesses: list[StackAccess]) -> tuple[int, int]:
    """Among the places of nearly the highest pressure, take the one in the loop that spills most."""
    flow, liveness = stack.code.flow, stack.code.liveness
    spilling = Counter(flow.block_at(access.at).loop for access in accesses)
    peaks = liveness.highest_peaks(blocks, _NEAR_PEAK)

    def rank(block: Block) -> tuple[float, ...]:
        runs = stack.frequency.of(block)
        return (spilling[block.loop] * runs if block.loop else 0), runs, peaks[block]

    block = max(sorted(peaks, key=lambda block: block.start), key=rank)
    counts = dict(enumerate(liveness.pressure(block), block.start))
    # Scheduling mixes lines; the commonest one near the peak is the statement that causes it.
    by_line: dict[object, list[int]] = defaultdict(list)
    for index, count in counts.items():
        if count >= peaks[block] * _NEAR_PEAK:
            by_line[source.users_line(index)].append(index)
    commonest = max(by_line.values(), key=len)
    index = max(commonest, key=counts.__getitem__)
    return index, counts[index]


def _constraints(stack: StackUse, peak_at: int) -> Iterator[Literal["calls", "alignment"]]:
    block = stack.code.flow.block_at(peak_at)
    if block.routine.calls or not block.routine.is_kernel:
        yield "calls"
    if any((op.writes & GENERAL).bit_count() > 1 for op in stack.code.operations[block.start : block.end]):
        yield "alignment"
