"""Register pressure by instruction and by source line, as the views show it."""

from collections.abc import Callable

from diagnose.analysis.code import AnalysedCode
from diagnose.binary.line_table import Position


def curve(code: AnalysedCode) -> list[int]:
    """Return how many general registers are live before each instruction."""
    return [count for block in code.flow.blocks for count in code.liveness.pressure(block)]


def by_line(code: AnalysedCode, shown: Callable[[str], str]) -> dict[tuple[str, int], int]:
    """Return the peak of each source line. An instruction counts for every line of its inline chain."""
    peaks: dict[Position, int] = {}
    for position, count in zip(code.section.positions, curve(code), strict=True):
        if count > peaks.get(position, -1):
            peaks[position] = count
    lines: dict[tuple[str, int], int] = {}
    for position, peak in peaks.items():
        for file, line in position:
            lines[shown(file), line] = max(peak, lines.get((shown(file), line), 0))
    return lines


def last_instruction(code: AnalysedCode) -> int:
    """Return the index past the last instruction that is not padding."""
    end = len(code.operations)
    while end > 1 and code.operations[end - 1].name == "NOP":
        end -= 1
    last = code.flow.block_at(end - 1)
    if end > 1 and last.start == end - 1 and last.predecessors == [last]:  # a branch to itself, which nothing reaches
        end -= 1
    return end
