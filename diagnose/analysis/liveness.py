"""Which registers hold a value that will still be read."""

from collections.abc import Sequence

from diagnose.analysis import calling
from diagnose.analysis.call_graph import CallGraph
from diagnose.analysis.calling import STACK
from diagnose.analysis.flow import Block, Flow, Routine
from diagnose.sass import registers
from diagnose.sass.operation import NEVER, Operation
from diagnose.sass.registers import GENERAL, PREDICATES


def _sweep(operations: Sequence[Operation], live: int, before_each: list[int] | None = None) -> int:
    """Walk a block backwards from what is live at its end, and return what is live at its start.

    `@P0 MOV R4` leaves R4 alive only where P0 is false. Keeping such conditions until the predicate changes
    stops predicated code from stretching a life back to the top of the function.
    """
    only_if: dict[int, int] = {}
    conditional = 0  # the union of those
    for operation in reversed(operations):
        guard = operation.guard
        writes = operation.writes
        if only_if and writes & PREDICATES:
            for condition in [c for c in only_if if writes >> (c >> 1) & 1]:
                live |= only_if.pop(condition)
            conditional = _union(only_if)
        if not guard:
            if writes & conditional:
                only_if = {condition: rest for condition, mask in only_if.items() if (rest := mask & ~writes)}
                conditional &= ~writes
            live = (live | writes) ^ writes | operation.reads  # `& ~writes` is slower on long integers
        elif guard != NEVER:
            predicate = 1 << (guard >> 1)
            if passing := live & writes:
                only_if[guard ^ 1] = only_if.get(guard ^ 1, 0) | passing
            if needed := only_if.pop(guard, 0) & ~writes | operation.reads & ~predicate:
                only_if[guard] = needed
            conditional = _union(only_if)
            live = live & ~writes | predicate
        if before_each is not None:
            before_each.append(live | conditional if conditional else live)
    return live | conditional


def _union(masks: dict[int, int]) -> int:
    total = 0
    for mask in masks.values():
        total |= mask
    return total


class Liveness:
    """Fills in each block's live registers, and gives each call in `flow.operations` its effects."""

    def __init__(self, flow: Flow, calls: CallGraph) -> None:
        self._flow = flow
        self._transfer: dict[Block, tuple[int, int]] = {}
        self._clobbers: dict[Routine, int] = {}
        self._before: dict[Block, list[int]] = {}
        self._defined: dict[Block, int] = {}
        order = calls.callees_first
        for routine in order:
            moves = (op for op in flow.operations[routine.start : routine.end] if op.writes == STACK)
            routine.frame_bytes = next(filter(None, map(calling.frame_opened_by, moves)), 0)
        for routine in order:
            self._add_call_effects(routine)
            self._summarise_blocks(routine)
            self._solve(routine, 0)
        for routine in reversed(order):
            if not routine.is_kernel:
                self._solve(routine, self._live_at_return(routine))

    def _add_call_effects(self, routine: Routine) -> None:
        operations = self._flow.operations
        for index, _, callee, _ in routine.calls:
            if callee not in self._clobbers or callee is None:
                reads = calling.arguments_of_unseen_callee(self._flow, index) | calling.RETURN_ADDRESS
                writes = calling.SCRATCH
            elif calling.follows_abi(callee):
                reads = callee.blocks[0].live_in & (calling.ARGUMENTS | calling.RETURN_ADDRESS)
                writes = self._clobbers[callee] & calling.SCRATCH
            else:
                reads = callee.blocks[0].live_in
                writes = self._clobbers[callee]
            operation = operations[index]
            operations[index] = operation._replace(reads=operation.reads | reads | STACK, writes=writes & ~STACK)

    def _summarise_blocks(self, routine: Routine) -> None:
        clobbers = 0
        for block in routine.blocks:
            operations = self._flow.operations[block.start : block.end]
            always = sometimes = 0
            for operation in operations:
                if operation.guard:
                    sometimes |= operation.writes
                else:
                    always |= operation.writes
            doubtful = sometimes & ~always
            surviving = doubtful & _sweep(operations, doubtful) if doubtful else 0
            block.writes = always | sometimes
            self._transfer[block] = _sweep(operations, 0), ~block.writes | surviving
            clobbers |= block.writes
        self._clobbers[routine] = clobbers

    def _live_at_return(self, routine: Routine) -> int:
        written = self._clobbers[routine]
        if calling.follows_abi(routine):
            return written & (calling.RESULT | ~calling.SCRATCH) | STACK
        live = 0
        for call in routine.callers:
            live |= self._exact_after(call.at)
        return live

    def _exact_after(self, index: int) -> int:
        block = self._flow.block_at(index)
        return _sweep(self._flow.operations[index + 1 : block.end], block.live_out)

    def _solve(self, routine: Routine, at_return: int) -> None:
        operations = self._flow.operations
        pending = set(routine.blocks)
        while pending:
            for block in reversed(routine.blocks):
                if block in pending:
                    pending.remove(block)
                    live = STACK | at_return if operations[block.end - 1].name == "RET" else STACK
                    for successor in block.successors:
                        live |= successor.live_in
                    generated, kept = self._transfer[block]
                    block.live_out = live
                    live = live & kept | generated
                    if live != block.live_in:
                        block.live_in = live
                        pending.update(block.predecessors)

    def _find_defined(self, routine: Routine) -> None:
        """A register that nothing has written yet holds no value, whatever reads it later."""
        entry = 0 if routine.is_kernel else registers.ALL
        defined = dict.fromkeys(routine.blocks, 0) | {routine.blocks[0]: entry}
        changed = True
        while changed:
            changed = False
            for block in routine.blocks:
                leaving = defined[block] | block.writes
                for successor in block.successors:
                    if leaving & ~defined[successor]:
                        defined[successor] |= leaving
                        changed = changed or successor.order <= block.order
        self._defined |= defined

    def in_block(self, block: Block) -> list[int]:
        """Return the registers that are live before each instruction of the block."""
        if block not in self._before:
            if block not in self._defined:
                self._find_defined(block.routine)
            operations = self._flow.operations[block.start : block.end]
            defined = self._defined[block]
            live: list[int] = []
            _sweep(operations, block.live_out, live)
            live.reverse()
            if live[0] & ~defined:
                for position, operation in enumerate(operations):
                    live[position] &= defined
                    defined |= operation.writes
            self._before[block] = live
        return self._before[block]

    def before(self, index: int) -> int:
        block = self._flow.block_at(index)
        return self.in_block(block)[index - block.start]

    def pressure(self, block: Block) -> list[int]:
        """Return how many general registers are live before each instruction of the block."""
        return [(live & GENERAL).bit_count() for live in self.in_block(block)]

    def highest_peaks(self, blocks: Sequence[Block], share: float = 1.0) -> dict[Block, int]:
        """Return the peak pressure of each block that reaches this share of the highest."""
        # What is live in a block came in live or was written there, so most blocks need no closer look.
        ceilings = {block: ((block.live_in | block.writes) & GENERAL).bit_count() for block in blocks}
        peaks = {}
        highest = 0
        for block in sorted(blocks, key=ceilings.__getitem__, reverse=True):
            if ceilings[block] < highest * share:
                break
            peaks[block] = max(self.pressure(block))
            highest = max(highest, peaks[block])
        return {block: peak for block, peak in peaks.items() if peak >= highest * share}
