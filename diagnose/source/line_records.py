"""Replace the line records that cannot be right, such as one past the end of its file or in another kernel."""

from collections import Counter
from collections.abc import Callable

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Loop
from diagnose.binary.line_table import Position
from diagnose.source.language import Outline

OutlineOf = Callable[[str], Outline | None]


def mended(code: AnalysedCode, outline_of: OutlineOf) -> list[Position]:
    """Such an instruction goes with the code before it. One that closes a loop goes with that loop's heading."""
    positions = list(code.section.positions)
    false: set[int] = set()
    for routine in code.flow.routines:
        opening = code.opening if routine.is_own else None
        distinct = set(positions[routine.start : routine.end])
        impossible = {position for position in distinct if not _is_possible(position, opening, outline_of)}
        for index in range(routine.start, routine.end) if impossible else ():
            if positions[index] in impossible:
                false.add(index)
                positions[index] = positions[index - 1] if index > routine.start else ()
    for loop in {block.loop for block in code.flow.blocks if block.loop}:
        for index in false.intersection(latch.end - 1 for latch in loop.latches):
            positions[index] = _heading(code, loop, false, outline_of)
    return positions


def _is_possible(position: Position, opening: tuple[str, int] | None, outline_of: OutlineOf) -> bool:
    for place, (recorded, line) in enumerate(position, 1):
        kernel_line = opening[1] if opening and place == len(position) and recorded == opening[0] else None
        outline = outline_of(recorded)
        if outline and not outline.can_be_part_of(line, kernel_line):
            return False
    return True


def _heading(code: AnalysedCode, loop: Loop, false: set[int], outline_of: OutlineOf) -> Position:
    """Return the source loop that holds most of a loop's own instructions, if any does."""
    own = (index for block in code.flow.blocks if block.loop is loop for index in range(block.start, block.end))
    votes = Counter[Position]()
    for position, count in Counter(code.section.positions[index] for index in own if index not in false).items():
        outline = outline_of(position[0][0]) if position else None
        if outline and (heading := outline.rolled_loop_around(position[0][1])):
            votes[((position[0][0], heading), *position[1:])] += count
    return max(votes, key=votes.__getitem__, default=())
