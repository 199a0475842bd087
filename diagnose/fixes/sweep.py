"""Assemble a kernel under the register caps that the hardware tells apart."""

from collections.abc import Callable
from dataclasses import replace

from diagnose.fixes import ptx_edits
from diagnose.fixes.assembler import Deadline, PtxAssembler, Variant
from diagnose.inputs.unit import Unit
from diagnose.model.errors import InputError, ToolError
from diagnose.model.options import Options
from diagnose.model.report import Function
from diagnose.model.trial import SweepPoint
from diagnose.toolchain import architectures, parallel

_SMALL = 1000  # instructions, up to which trying every cap takes a second or two
_TRADES = 2  # spilling settings worth timing beside the best that does not spill


def swept(
    unit: Unit, function: Function, threads: int | None, dynamic_shared: int | None, options: Options
) -> Function:
    deadline = Deadline(options.timeout)
    assembler = PtxAssembler.of(unit, function.symbol, deadline, options.ptxas)
    if assembler is None:
        remedy = function.terms.get_line_info
        raise InputError(f"no PTX is embedded; {remedy}, or sweep the source or the PTX")
    if not (size := threads or function.max_threads):
        raise InputError("it does not state its block size; give that with --threads")
    if ptx_edits.role_budgets(assembler.function):
        remedy = "; use --verify" if function.terms.role_budgets_of else ""
        raise InputError(f"it divides its registers among warp roles, so no one cap applies{remedy}")
    text = ptx_edits.without_limits(assembler.function)  # launch bounds would overrule the cap
    arch = assembler.arch
    dynamic = function.dynamic_shared_bytes if dynamic_shared is None else dynamic_shared
    shared = function.shared_bytes + dynamic
    caps = architectures.caps_above(architectures.SMALLEST_CAP - 1)
    blocks_at = {cap: blocks for cap in caps if (blocks := architectures.blocks_per_sm(arch, cap, size))}
    refused: dict[int, ToolError] = {}

    def point(cap: int) -> SweepPoint | None:
        try:
            built, facts = assembler.assemble(Variant(text, cap_by_flag=cap))
        except ToolError as error:  # one tensor-core instruction can need more registers than the cap
            deadline.left()
            refused[cap] = error
            return None
        blocks = architectures.blocks_per_sm(arch, built.registers, size, facts.shared_bytes + dynamic)
        return SweepPoint(cap, built.registers, built.spill_store_bytes, built.spill_load_bytes, blocks)

    notes = list(function.notes)
    if function.instructions <= _SMALL:
        points = list(filter(None, parallel.each(point, blocks_at, options.jobs)))
    else:
        highest_for_blocks = {architectures.blocks_per_sm(arch, cap, size, shared): cap for cap in blocks_at}
        points = _searched(point, sorted(highest_for_blocks.values(), reverse=True), options.jobs)
        notes.append("at this size, only the highest cap for each number of blocks is tried, until three spill")
    if refused and not points:
        raise refused[max(refused)]
    if refused:
        notes.append(f"ptxas cannot assemble it with {max(refused)} registers or fewer")
    worth = _worth_timing(points)
    assembler.baseline()
    return replace(
        function,
        sweep=[replace(point, worth_timing=point.cap in worth) for point in points],
        sweep_threads=size,
        notes=[*notes, *filter(None, [assembler.drift()])],
    )


def _searched(point: Callable[[int], SweepPoint | None], caps: list[int], jobs: int) -> list[SweepPoint]:
    """Go down from the highest cap as far as timing is worth it. The lowest caps take ptxas the longest."""
    points: list[SweepPoint] = []
    while caps and (wanted := _TRADES + 1 - sum(bool(found.spill_store_bytes) for found in points)):
        batch = caps[:wanted]
        caps = caps[wanted:]
        points += filter(None, parallel.each(point, batch, jobs))
    return points[::-1]


def _worth_timing(points: list[SweepPoint]) -> list[int]:
    """Take the cap that spills least, then the next few that buy more blocks with the fewest spills."""
    caps: list[int] = []
    blocks = 0
    for point in sorted(points, key=lambda p: (p.spill_store_bytes + p.spill_load_bytes, -p.blocks_per_sm, p.cap)):
        if point.blocks_per_sm > blocks and len(caps) <= _TRADES:
            caps.append(point.cap)
            blocks = point.blocks_per_sm
    return caps
