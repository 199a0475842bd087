"""Replace the line records that cannot be right, such as one past the end of its file or in another kernel."""

import functools
from collections.abc import Callable

from diagnose.analysis.code import AnalysedCode
from diagnose.sass.listing import Position
from diagnose.source.language import Outline


def mended(code: AnalysedCode, outline_of: Callable[[str], Outline | None]) -> list[Position]:
    """Such an instruction goes with the code before it. One that closes a loop goes with that loop's heading."""
    positions = code.section.positions
    if not code.opening:
        return positions
    kernel_file, opening = code.opening

    @functools.cache
    def is_possible(position: Position, is_own: bool) -> bool:
        for place, (recorded, line) in enumerate(position, 1):
            is_in_kernel = is_own and place == len(position) and recorded == kernel_file
            outline = outline_of(recorded)
            if outline and not outline.can_be_part_of(line, opening if is_in_kernel else None):
                return False
        return True

    if all(is_possible(position, True) for position in set(positions)):
        return positions
    latches = {latch.end - 1 for block in code.flow.blocks if block.loop for latch in block.loop.latches}
    result: list[Position] = []
    for routine in code.flow.routines:
        last: Position = ()
        for index in range(routine.start, routine.end):
            if is_possible(positions[index], routine.is_own):
                last = positions[index]
            elif index in latches and last:
                last = _loop_heading(last, outline_of)
            result.append(last)
    return result


def _loop_heading(position: Position, outline_of: Callable[[str], Outline | None]) -> Position:
    (recorded, line), *callers = position
    outline = outline_of(recorded)
    heading = outline.rolled_loop_around(line) if outline else None
    return ((recorded, heading), *callers) if heading else position
