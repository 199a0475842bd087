"""Register pressure by instruction and by source line, as the views show it."""

from collections.abc import Callable

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Block
from diagnose.sass.listing import Position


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


def governing_setmaxnreg(code: AnalysedCode) -> dict[Block, int]:
    """Return, for each block that a `setmaxnreg` governs, that instruction."""
    flow = code.flow
    setters = code.where("USETMAXREG")
    governed = {flow.block_at(index): index for index in setters}
    # The smallest budget binds where branches join.
    for index in sorted(setters, key=lambda index: code.operations[index].operands[-1].value):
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


def role_budgets(code: AnalysedCode) -> list[int | None]:
    """Return the registers that `setmaxnreg` leaves each instruction, or None where none has run."""
    governed = governing_setmaxnreg(code)

    def budget_after(block: Block) -> int | None:
        return code.operations[governed[block]].operands[-1].value if block in governed else None

    budgets: list[int | None] = []
    for block in code.flow.blocks:
        setter = governed.get(block)
        change = setter if setter is not None and block.start <= setter < block.end else block.start
        before = next((budget_after(other) for other in block.predecessors if other is not block), None)
        budgets += [before] * (change - block.start)
        budgets += [budget_after(block)] * (block.end - change)
    return budgets


def last_instruction(code: AnalysedCode) -> int:
    """Return the index past the last instruction that is not padding."""
    end = len(code.operations)
    while end > 1 and code.operations[end - 1].name == "NOP":
        end -= 1
    last = code.flow.block_at(end - 1)
    if end > 1 and last.start == end - 1 and last.predecessors == [last]:  # a branch to itself, which nothing reaches
        end -= 1
    return end
