"""Def-use chains: which instructions made the value that a register holds. Found on demand, by walking back."""

from diagnose.analysis.flow import Block, Flow
from diagnose.sass.operation import ALWAYS

ENTRY = -1  # the value was there when the routine was called


def definitions(flow: Flow, index: int, wanted: int) -> dict[int, int]:
    """Return each instruction whose write to the `wanted` registers can reach `index`, with those registers."""
    operations = flow.operations
    found: dict[int, int] = {}
    first = flow.block_at(index)
    searched: dict[Block, int] = {}
    pending = [(first, index, wanted, operations[index].guard)]
    while pending:
        block, end, wanted, own_guard = pending.pop()
        if wanted & block.writes:
            covered: dict[int, int] = {}
            for at in range(end - 1, block.start - 1, -1):
                operation = operations[at]
                if written := operation.writes & wanted:
                    found[at] = found.get(at, 0) | written
                    guard = operation.guard
                    if guard in (ALWAYS, own_guard):
                        wanted ^= written
                    else:
                        covered[guard] = covered.get(guard, 0) | written
                        wanted &= ~(covered[guard] & covered.get(guard ^ 1, 0))
                    if not wanted:
                        break
                if own_guard > 0 and operation.writes >> (own_guard >> 1) & 1:
                    own_guard = ALWAYS
        if wanted:
            if not block.order:
                found[ENTRY] = found.get(ENTRY, 0) | wanted
            for predecessor in block.predecessors:
                if fresh := wanted & ~searched.get(predecessor, 0):
                    searched[predecessor] = searched.get(predecessor, 0) | fresh
                    pending.append((predecessor, predecessor.end, fresh, ALWAYS))
    return found


def only_definition(flow: Flow, index: int, wanted: int) -> int | None:
    found = definitions(flow, index, wanted)
    return next(iter(found)) if len(found) == 1 and ENTRY not in found else None
