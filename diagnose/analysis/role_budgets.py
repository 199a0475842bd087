"""`setmaxnreg` gives each warp role a register budget of its own."""

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Block


def budget_set_by(code: AnalysedCode, setter: int) -> int:
    return code.operations[setter].operands[-1].value


def setters(code: AnalysedCode) -> dict[Block, int]:
    """Return, for each block that a `setmaxnreg` governs, that instruction."""
    found = code.where("USETMAXREG")
    governed = {code.flow.block_at(index): index for index in found}
    # The smallest budget binds where branches join.
    for index in sorted(found, key=lambda index: budget_set_by(code, index)):
        pending = [code.flow.block_at(index)]
        while pending:
            block = pending.pop()
            calls = [call for call in block.routine.calls if block.start <= call.at < block.end]
            for following in (*block.successors, *(call.callee.blocks[0] for call in calls if call.callee)):
                if following not in governed:
                    governed[following] = index
                    pending.append(following)
    return governed


def by_instruction(code: AnalysedCode) -> list[int | None]:
    """Return the registers that `setmaxnreg` leaves each instruction, or None where none has run."""
    governed = setters(code)

    def budget_after(block: Block) -> int | None:
        return budget_set_by(code, governed[block]) if block in governed else None

    budgets: list[int | None] = []
    for block in code.flow.blocks:
        setter = governed.get(block)
        change = setter if setter is not None and block.start <= setter < block.end else block.start
        before = next((budget_after(other) for other in block.predecessors if other is not block), None)
        budgets += [before] * (change - block.start)
        budgets += [budget_after(block)] * (block.end - change)
    return budgets
