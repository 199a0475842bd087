"""Assemble a kernel under every register cap that the hardware tells apart."""

from dataclasses import replace

from diagnose.fixes import ptx_edits
from diagnose.fixes.assembler import Deadline, PtxAssembler, Variant
from diagnose.inputs.unit import Unit
from diagnose.model.errors import InputError
from diagnose.model.options import Options
from diagnose.model.report import Function
from diagnose.model.trial import SweepPoint
from diagnose.toolchain import architectures, parallel

_TRADES = 2  # spilling settings worth timing beside the best that does not spill


def swept(
    unit: Unit, function: Function, threads: int | None, dynamic_shared: int | None, options: Options
) -> Function:
    assembler = PtxAssembler.of(unit, function.symbol, Deadline(options.timeout), options.ptxas)
    if assembler is None:
        remedy = function.terms.get_line_info
        raise InputError(f"no PTX is embedded; {remedy}, or sweep the source or the PTX")
    if not (size := threads or function.max_threads):
        raise InputError("it does not state its block size; give that with --threads")
    if ptx_edits.role_budgets(assembler.function):
        raise InputError("it divides its registers among warp roles, so no one cap applies; use --verify")
    text = ptx_edits.without_limits(assembler.function)  # launch bounds would overrule the cap
    arch = assembler.arch
    dynamic = function.dynamic_shared_bytes if dynamic_shared is None else dynamic_shared
    caps = [
        cap
        for cap in architectures.caps_above(architectures.SMALLEST_CAP - 1)
        if architectures.blocks_per_sm(arch, cap, size)
    ]

    def point(cap: int) -> SweepPoint:
        built, facts = assembler.assemble(Variant(text, cap_by_flag=cap))
        blocks = architectures.blocks_per_sm(arch, built.registers, size, facts.shared_bytes + dynamic)
        return SweepPoint(cap, built.registers, built.spill_store_bytes, built.spill_load_bytes, blocks)

    points = parallel.each(point, caps, options.jobs)
    worth = _worth_timing(points)
    assembler.baseline()
    return replace(
        function,
        sweep=[replace(point, worth_timing=point.cap in worth) for point in points],
        sweep_threads=size,
        notes=[*function.notes, *filter(None, [assembler.drift()])],
    )


def _worth_timing(points: list[SweepPoint]) -> list[int]:
    """Take the cap that spills least, then the next few that buy more blocks with the fewest spills."""
    caps: list[int] = []
    blocks = 0
    for point in sorted(points, key=lambda p: (p.spill_store_bytes + p.spill_load_bytes, -p.blocks_per_sm, p.cap)):
        if point.blocks_per_sm > blocks and len(caps) <= _TRADES:
            caps.append(point.cap)
            blocks = point.blocks_per_sm
    return caps
