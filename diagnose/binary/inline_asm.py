"""Undo the line numbers that LLVM makes up inside inline assembly.

Recent versions count each line of an assembly string as one more line of source. That suits C++, where the string
stands in the file. Triton and cuTile write the string themselves, so a `tl.load` on line 22 comes out on line 26.

The PTX in a cubin has a blank line for each `.loc` and comment. That shows where the count went up, in the two shapes
that these strings take: a block in braces, and moves that clear the registers of a load.
"""

import functools
import re
from collections.abc import Sequence

from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.binary.line_table import LineTable, Position

_CLEARING = re.compile(r"mov\.u\d+ (%\w+), ")
_LOAD = re.compile(r"(@!?%\w+ )?(ld|atom)\.")
_STRING_END = 2  # blank lines after a string; one more is a `.loc`, which ends the made-up line


@functools.lru_cache(maxsize=1)  # the kernels of a module share its PTX
def excess_lines(ptx: str) -> dict[int, int]:
    """Return how far the source line of a PTX line, counted from 1, is too high."""
    lines = ptx.split("\n")
    excess: dict[int, int] = {}
    carried = 0
    blanks = 0
    place: int | None = None  # of the last line, within its string
    for index, line in enumerate(lines):
        if not line:
            blanks += 1
            continue
        if place is not None and blanks < _STRING_END:
            place += 1
            carried = place if blanks else carried
        else:
            is_after_string = place is not None and blanks == _STRING_END
            place = 0 if blanks and _opens_string(lines, index) else None
            if place is not None or (blanks and not is_after_string):
                carried = 0
        if carried:
            excess[index + 1] = carried
        if line == "}" and not _is_followed_by_gap(lines, index):
            place = None  # the string goes on, or this is no string; neither can be counted
            carried = 0
        blanks = 0
    return excess


def _is_followed_by_gap(lines: list[str], index: int) -> bool:
    return not any(lines[index + 1 : index + 1 + _STRING_END])


def _opens_string(lines: list[str], index: int) -> bool:
    if lines[index] == "{":
        return not lines[index - 2].startswith((".", ")"))  # as a function's body does
    cleared = _CLEARING.match(lines[index])
    while cleared and index + 2 < len(lines) and not lines[index + 1]:
        index += 2
        if _LOAD.match(lines[index]):
            return cleared[1] in lines[index]
        if not _CLEARING.match(lines[index]):
            break
    return False


def mended(
    positions: list[Position], addresses: Sequence[int], cubin: Cubin, facts: FunctionFacts, ptx: str
) -> list[Position]:
    is_python = bool(positions and positions[0]) and positions[0][-1][0].endswith(".py")
    if not is_python or not (excess := excess_lines(ptx)):
        return positions
    in_ptx = LineTable(cubin, ".nv_debug_line_sass").positions(facts, addresses)
    result = []
    for position, origin in zip(positions, in_ptx, strict=True):
        too_high = excess.get(origin[0][1], 0) if origin and position else 0
        if too_high and position[0][0].endswith(".py") and position[0][1] > too_high:
            (file, line), *callers = position
            position = ((file, line - too_high), *callers)
        result.append(position)
    return result
