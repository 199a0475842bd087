"""Assemble a kernel under every register cap that the hardware tells apart."""

from diagnose.fixes import ptx_edits, spill_trials
from diagnose.fixes.bench import Bench, Deadline, Variant
from diagnose.model import Function, SweepPoint
from diagnose.model.errors import InputError
from diagnose.toolchain import architectures, parallel

SMALLEST_CAP = 24  # ptxas raises lower ones to this
_TRADES = 2  # spilling settings worth timing beside the best that does not spill


def sweep(function: Function, threads: int | None, dynamic_shared: int, deadline: Deadline, jobs: int) -> None:
    bench = Bench.of(function, deadline)
    if bench is None:
        raise InputError("no PTX is embedded; rebuild with -lineinfo, or sweep the .cu or .ptx file")
    if not (size := threads or function.max_threads):
        raise InputError("it has no launch bounds; give its block size with --threads")
    if ptx_edits.role_budgets(bench.function):
        raise InputError("it divides its registers with setmaxnreg, so no one cap applies; use --verify")
    # Launch bounds would overrule the cap.
    text = ptx_edits.without_limits(bench.function)
    caps = [
        cap for cap in spill_trials.caps_above(SMALLEST_CAP - 1) if architectures.blocks_per_sm(bench.arch, cap, size)
    ]

    def point(cap: int) -> SweepPoint:
        built = bench.build(Variant(None, text, cap)).outcome
        blocks = architectures.blocks_per_sm(bench.arch, built.registers, size, built.shared_bytes + dynamic_shared)
        return SweepPoint(cap, built.registers, built.spill_store_bytes, built.spill_load_bytes, blocks)

    function.sweep, function.sweep_threads = parallel.each(point, caps, jobs), size
    _mark_worth_timing(function.sweep)
    bench.baseline()
    if drift := bench.drift():
        function.notes.append(drift)


def _mark_worth_timing(points: list[SweepPoint]) -> None:
    """Take the cap that spills least, then the next few that buy more blocks with the fewest spills."""
    blocks, marked = 0, 0
    for point in sorted(points, key=lambda p: (p.spill_store_bytes + p.spill_load_bytes, -p.blocks_per_sm, p.cap)):
        if point.blocks_per_sm > blocks and marked <= _TRADES:
            point.worth_timing, blocks, marked = True, point.blocks_per_sm, marked + 1
