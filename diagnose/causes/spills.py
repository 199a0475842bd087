"""Spills: where and what was live when the registers ran out."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal

from diagnose.analysis import origins, pressure, values
from diagnose.analysis.definitions import ENTRY
from diagnose.analysis.flow import Block
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import abi, limits
from diagnose.causes.verdict import Verdict
from diagnose.model.evidence import Evidence, LiveValues, Pressure
from diagnose.sass.registers import GENERAL, STACK_POINTER
from diagnose.source.source_map import SourceMap

_NEAR_PEAK = 0.9
_MOST_STORES_TRACED = 48
_MOST_GROUPS = 6


def verdicts(stack: StackUse, source: SourceMap) -> Iterator[Verdict]:
    budgets = pressure.governing_setmaxnreg(stack.code)
    groups: dict[int | None, list[StackAccess]] = defaultdict(list)
    for access in stack.layout.spills:
        groups[budgets.get(stack.code.flow.block_at(access.at))].append(access)
    for setter, accesses in groups.items():
        accesses.sort(key=lambda access: access.at)
        routines = {stack.code.flow.routine_at(access.at) for access in accesses}
        peak_at, peak = _peak(
            stack, source, [b for r in routines for b in r.blocks if budgets.get(b) == setter], accesses
        )
        limit = limits.binding(stack.code, source, setter)
        found = Pressure(
            limit=limit.registers,
            peak=min(peak, limit.registers),
            peak_address=stack.code.section.addresses[peak_at],
            threads=limit.threads,
            blocks=limit.blocks,
            set_by=limit.set_by,
            set_at=limit.set_at,
            live=live_values(stack, source, peak_at),
            spilled=_grouped(stack, source, _makers_of_spilled(stack, accesses)),
            constraints=list(_constraints(stack, peak_at)),
            marked=bool(stack.layout.marks),
        )
        evidence = Evidence(pressure=found, suspects=abi.suspects(stack, source))
        yield Verdict(limit.reason, accesses, peak_at, evidence=evidence)


def _peak(stack: StackUse, source: SourceMap, blocks: list[Block], accesses: list[StackAccess]) -> tuple[int, int]:
    """Among the places of nearly the highest pressure, take the one in the loop that spills most."""
    flow, liveness = stack.code.flow, stack.code.liveness
    spilling = Counter(flow.block_at(access.at).loop for access in accesses)
    peaks = {block: max(liveness.pressure(block)) for block in sorted(blocks, key=lambda block: block.start)}
    highest = max(peaks.values())

    def rank(block: Block) -> tuple[float, ...]:
        runs = stack.frequency.of(block)
        return (spilling[block.loop] * runs if block.loop else 0), runs, peaks[block]

    block = max((block for block, peak in peaks.items() if peak >= highest * _NEAR_PEAK), key=rank)
    counts = dict(enumerate(liveness.pressure(block), block.start))
    # Scheduling mixes lines; the commonest one near the peak is the statement that causes it.
    by_line: dict[object, list[int]] = defaultdict(list)
    for index, count in counts.items():
        if count >= peaks[block] * _NEAR_PEAK:
            by_line[source.users_line(index)].append(index)
    commonest = max(by_line.values(), key=len)
    index = max(commonest, key=counts.__getitem__)
    return index, counts[index]


def live_values(stack: StackUse, source: SourceMap, index: int) -> list[LiveValues]:
    """Return what the live registers hold at an instruction, the largest group first."""
    return _grouped(stack, source, _makers_of_live(stack, index))


def _makers_of_live(stack: StackUse, peak_at: int) -> list[int]:
    """Return, for each register that is live at the peak, the instruction that made its value."""
    live = stack.code.liveness.before(peak_at) & GENERAL & ~(1 << STACK_POINTER)
    makers: list[int] = []
    for at, made in stack.code.definitions(peak_at, live).items():  # the nearest come first
        makers += [at] * (made & live).bit_count()
        live &= ~made
    return makers


def _makers_of_spilled(stack: StackUse, accesses: list[StackAccess]) -> list[int]:
    stores = [access for access in reversed(stack.hottest(accesses)) if access.is_store]
    slots = {(store.frame, store.offset, store.operation.address): store for store in stores}
    makers: list[int] = []
    for store in list(slots.values())[-_MOST_STORES_TRACED:]:
        if stored := origins.stored_registers(store.operation):
            makers += [_behind_copies(stack, store.at, stored)] * max(1, store.size // 4)
    return makers


def _constraints(stack: StackUse, peak_at: int) -> Iterator[Literal["calls", "alignment"]]:
    block = stack.code.flow.block_at(peak_at)
    if block.routine.calls or not block.routine.is_kernel:
        yield "calls"
    if any((op.writes & GENERAL).bit_count() > 1 for op in stack.code.operations[block.start : block.end]):
        yield "alignment"


def _behind_copies(stack: StackUse, index: int, wanted: int) -> int:
    for _ in range(4):
        index = next(iter(stack.code.definitions(index, wanted)), ENTRY)
        source = values.copied(stack.code.operations[index]) if index != ENTRY else None
        if source is None or source.kind not in ("R", "UR") or not source.mask:
            break
        wanted = source.mask
    return index


def _grouped(stack: StackUse, source: SourceMap, makers: list[int]) -> list[LiveValues]:
    """Count values by the line that made them, or by the opcode when there are no lines."""
    groups: dict[object, list[int]] = defaultdict(list)
    for at in makers:
        name = "argument" if at == ENTRY else stack.code.operations[at].name
        line = source.users_line(at) if at != ENTRY else None
        groups[line or name].append(at)
    result = []
    for members in sorted(groups.values(), key=len, reverse=True)[:_MOST_GROUPS]:
        names = Counter("argument" if at == ENTRY else stack.code.operations[at].name for at in members)
        location = source.location(members[0]) if members[0] != ENTRY else None
        result.append(LiveValues(len(members), names.most_common(1)[0][0], location))
    return result
