"""Unrolling lets ptxas start the work of many passes at once, and all their values are then alive together."""

from diagnose.analysis import values
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Loop
from diagnose.model.evidence import Location
from diagnose.source.source_map import SourceMap


def loop_behind(code: AnalysedCode, source: SourceMap, peak_at: int) -> Location | None:
    """Return the outermost source loop around the peak that is unrolled, and need not be."""
    block = code.flow.block_at(peak_at)
    position = code.position(peak_at)
    copies = (at for at in range(block.routine.start, block.routine.end) if code.section.positions[at] == position)
    if not position or sum(code.operations[at].name == code.operations[peak_at].name for at in copies) < 2:
        return None
    around = source.loops_around(peak_at)
    in_code = {place: loop for loop in (block.loop.outwards() if block.loop else ()) for place in _places(code, loop)}
    matches = [in_code.get((file, loop.heading.line)) for file, loop in around]
    if len(set(matches) - {None}) < (block.loop.depth if block.loop else 0):
        return None  # a loop of the code has no counterpart, so any of these may be it
    for (file, loop), left in zip(around, matches, strict=True):
        # Asked to unroll a long loop, the compiler unrolls as much of it as it will bear.
        is_unrolled = left is None or (loop.asks_to_unroll and abs(values.count_of(code.flow, left).step) > 1)
        if is_unrolled and not loop.indexes_local:
            return source.sources.location_of(file, loop.heading)
    return None


def _places(code: AnalysedCode, loop: Loop) -> set[tuple[str, int]]:
    """The branch that closes a loop has the line of its heading."""
    return {place for latch in loop.latches for place in code.position(latch.end - 1)}
