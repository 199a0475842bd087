"""Spills: the limit that binds, and what was live when the registers ran out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from diagnose.analysis import origins, values
from diagnose.analysis.code import RESERVED_REGISTERS
from diagnose.analysis.definitions import ENTRY
from diagnose.analysis.flow import Block
from diagnose.analysis.roles import StackAccess
from diagnose.causes import abi
from diagnose.causes.case import Case
from diagnose.model import Evidence, Finding, LiveValues, Location, Pressure
from diagnose.sass import registers
from diagnose.sass.registers import GENERAL, STACK_POINTER
from diagnose.toolchain import architectures

_NEAR_PEAK = 0.9
_MOST_STORES_TRACED = 48
_MOST_GROUPS = 6
_HEADING_LINES = 4


def findings(case: Case) -> Iterator[Finding]:
    budgets = _budgets(case)
    groups: dict[int | None, list[StackAccess]] = defaultdict(list)
    for access in case.layout.spills:
        groups[budgets.get(case.code.flow.block_at(access.at))].append(access)
    for setter, accesses in groups.items():
        accesses.sort(key=lambda access: access.at)
        routines = {case.code.flow.routine_at(access.at) for access in accesses}
        peak_at, peak = _peak(case, [b for r in routines for b in r.blocks if budgets.get(b) == setter], accesses)
        reason, pressure = _limit(case, setter, peak, case.code.section.addresses[peak_at])
        _explain(case, pressure, peak_at, accesses)
        evidence = Evidence(pressure=pressure, suspects=abi.suspects(case))
        yield case.finding(reason, accesses, peak_at, evidence=evidence)


def _budgets(case: Case) -> dict[Block, int]:
    """Return, for each block that a `setmaxnreg` governs, that instruction."""
    flow = case.code.flow
    setters = case.code.where("USETMAXREG")
    governed = {flow.block_at(index): index for index in setters}
    # The smallest budget binds where branches join.
    for index in sorted(setters, key=lambda index: case.code.operations[index].operands[-1].value):
        pending = [flow.block_at(index)]
        while pending:
            block = pending.pop()
            callees = [
                call.callee.blocks[0]
                for call in block.routine.calls
                if call.callee and block.start <= call.at < block.end
            ]
            for following in (*block.successors, *callees):
                if following not in governed:
                    governed[following] = index
                    pending.append(following)
    return governed


def _peak(case: Case, blocks: list[Block], accesses: list[StackAccess]) -> tuple[int, int]:
    """Among the places of nearly the highest pressure, take the one in the loop that spills most."""
    flow, liveness = case.code.flow, case.code.liveness
    spilling = Counter(flow.block_at(access.at).loop for access in accesses)
    peaks = {block: max(liveness.pressure(block)) for block in sorted(blocks, key=lambda block: block.start)}
    highest = max(peaks.values())

    def rank(block: Block) -> tuple[float, ...]:
        runs = case.frequency.of(block)
        return (spilling[block.loop] * runs if block.loop else 0), runs, peaks[block]

    block = max((block for block, peak in peaks.items() if peak >= highest * _NEAR_PEAK), key=rank)
    counts = dict(enumerate(liveness.pressure(block), block.start))
    # Scheduling mixes lines; the commonest one near the peak is the statement that causes it.
    by_line: dict[object, list[int]] = defaultdict(list)
    for index, count in counts.items():
        if count >= peaks[block] * _NEAR_PEAK:
            position = case.code.position(index)
            by_line[case.sources.users_line(position) if position else None].append(index)
    commonest = max(by_line.values(), key=len)
    index = max(commonest, key=counts.__getitem__)
    return index, counts[index]


def _limit(case: Case, setter: int | None, peak: int, address: int) -> tuple[str, Pressure]:
    code, facts, ptx = case.code, case.code.facts, case.code.context.ptx
    if setter is not None:
        budget = code.operations[setter].operands[-1].value
        return "warp-role-budget", Pressure(
            budget, min(peak, budget), address, set_by="setmaxnreg", set_at=case.blame(setter)
        )
    option = next((o for o in code.context.toolchain.options if "maxrregcount" in o), "").rpartition("=")[2]
    flag = int(option) if option.isdecimal() else None
    cap, count, threads = facts.register_cap or flag, code.registers, facts.max_threads
    pressure = Pressure(count, min(peak, count), address, threads)
    if count >= architectures.MAX_REGISTERS - RESERVED_REGISTERS:
        pressure.limit = architectures.MAX_REGISTERS
        return "hardware-limit", pressure
    if cap is None:
        return "unstated-limit", pressure
    if count < cap - RESERVED_REGISTERS:
        return "compiler-choice", pressure
    pressure.limit, asked = cap, ptx.directive("minnctapersm") if ptx else None
    fitting = [
        n for n in range(1, code.gpu.max_blocks + 1) if threads and architectures.register_budget(threads, n) == cap
    ]
    if fitting and not (ptx and ptx.directive("maxnreg")) and (asked or flag != cap):
        pressure.blocks, pressure.set_by = asked or fitting[0], "__launch_bounds__"
        pressure.set_at = _heading(case, r"(?:__launch_bounds__|\w*LAUNCH_BOUNDS\w*)")
        return "launch-bounds", pressure
    # A cubin that records its options and does not show the flag was capped in the source.
    knows_options = bool(code.context.toolchain.options or ptx)
    pressure.set_by = "-maxrregcount" if flag == cap else "__maxnreg__" if knows_options else None
    pressure.set_at = _heading(case, "__maxnreg__")
    return "register-cap", pressure


def _heading(case: Case, attribute: str) -> Location | None:
    """Find an attribute in the lines that lead up to the kernel's name."""
    position = case.code.section.positions[0]
    source = case.sources.file(position[-1][0]) if position else None
    for line in range(position[-1][1], position[-1][1] - _HEADING_LINES, -1) if source else ():
        if source and (match := re.search(rf"{attribute}\s*\((?:[^()]|\([^()]*\))*\)", source.line(line))):
            file = case.sources.shown(position[-1][0])
            return Location(file, line, match.start() + 1, match.end() + 1, source.line(line))
    return None


def _explain(case: Case, pressure: Pressure, peak_at: int, accesses: list[StackAccess]) -> None:
    code = case.code
    live = code.liveness.before(peak_at) & GENERAL & ~(1 << STACK_POINTER)
    makers: list[int] = []
    for at, made in code.definitions(peak_at, live).items():  # the nearest come first
        makers += [at] * (made & live).bit_count()
        live &= ~made
    pressure.live = _grouped(case, makers)
    slots = {(t.frame, t.offset, t.operation.address): t for t in reversed(case.hottest(accesses)) if t.is_store}
    makers = []
    for access in list(slots.values())[-_MOST_STORES_TRACED:]:
        stored = origins.stored_registers(access.operation)
        makers += [_behind_copies(case, access.at, stored)] * max(1, access.size // 4) if stored else []
    pressure.spilled = _grouped(case, makers)
    pressure.marked = bool(case.layout.marks)
    block = code.flow.block_at(peak_at)
    if block.routine.calls or block.routine.callers or not code.facts.is_kernel:
        pressure.constraints.append("calls")
    if any((op.writes & registers.GENERAL).bit_count() > 1 for op in code.operations[block.start : block.end]):
        pressure.constraints.append("alignment")


def _behind_copies(case: Case, index: int, wanted: int) -> int:
    for _ in range(4):
        index = next(iter(case.code.definitions(index, wanted)), ENTRY)
        source = values.copied(case.code.operations[index]) if index != ENTRY else None
        if source is None or source.kind not in ("R", "UR") or not source.mask:
            break
        wanted = source.mask
    return index


def _grouped(case: Case, makers: list[int]) -> list[LiveValues]:
    """Count values by the line that made them, or by the opcode when there are no lines."""
    groups: dict[object, list[int]] = defaultdict(list)
    for at in makers:
        name = "argument" if at == ENTRY else case.code.operations[at].name
        position = case.code.position(at) if at != ENTRY else ()
        groups[case.sources.users_line(position) if position else name].append(at)
    result = []
    for members in sorted(groups.values(), key=len, reverse=True)[:_MOST_GROUPS]:
        names = Counter("argument" if at == ENTRY else case.code.operations[at].name for at in members)
        location = case.blame(members[0]) if members[0] != ENTRY else None
        result.append(LiveValues(len(members), names.most_common(1)[0][0], location))
    return result
