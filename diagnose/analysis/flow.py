"""The control flow of one section: its routines, their blocks, and the calls between them."""

import bisect
import functools
from collections.abc import Iterator
from typing import NamedTuple

from diagnose.binary.cubin import INSTRUCTION_BYTES
from diagnose.sass.listing import Section
from diagnose.sass.operands import Operand
from diagnose.sass.operation import NEVER, Operation

_JUMPS = frozenset({"BRA", "JMP"})
_TABLE_JUMPS = frozenset({"BRX", "BRXU", "JMX", "JMXU"})
_ENDS = frozenset({"EXIT", "RET", "KILL", "RTT"})
_CONTROL = _JUMPS | _TABLE_JUMPS | _ENDS | {"CALL", "BPT"}


class Loop:
    __slots__ = ("depth", "header", "latches", "parent")

    def __init__(self, header: "Block", latches: list["Block"]) -> None:
        self.header, self.latches = header, latches
        self.parent: Loop | None = None
        self.depth = 1

    def outwards(self) -> Iterator["Loop"]:
        loop: Loop | None = self
        while loop:
            yield loop
            loop = loop.parent

    def holds(self, block: "Block") -> bool:
        return block.loop is not None and self in block.loop.outwards()


class Block:
    __slots__ = (
        "end",
        "live_in",
        "live_out",
        "loop",
        "order",
        "predecessors",
        "routine",
        "start",
        "successors",
        "writes",
    )

    def __init__(self, start: int, end: int, routine: "Routine") -> None:
        self.start = start
        self.end = end
        self.routine = routine
        self.successors: list[Block] = []
        self.predecessors: list[Block] = []
        self.loop: Loop | None = None
        self.order = -1  # in reverse postorder
        self.writes = self.live_in = self.live_out = 0


class Call(NamedTuple):
    at: int
    caller: "Routine"
    callee: "Routine | None"  # None when its code is in another section, or it is called through a pointer
    symbol: str  # empty when unknown


class Routine:
    """The section's own function, or a callee that ptxas placed after it."""

    def __init__(self, number: int, symbol: str, start: int, end: int) -> None:
        self.number = number
        self.symbol = symbol
        self.start = start
        self.end = end
        self.blocks: list[Block] = []  # in reverse postorder
        self.calls: list[Call] = []
        self.callers: list[Call] = []
        self.is_kernel = False
        self.frame_bytes = 0  # what its own prologue takes from the stack

    @property
    def is_own(self) -> bool:
        """Whether it is the function that the section is named for."""
        return self.number == 0

    @property
    def defined_as(self) -> str:
        """Its symbol in the PTX. A callee in a kernel's section is called `$kernel$callee`."""
        return self.symbol.rpartition("$")[2] if self.symbol.startswith("$") else self.symbol

    def holds(self, index: int) -> bool:
        return self.start <= index < self.end

    @property
    def has_unseen_callers(self) -> bool:
        """Whether it is called from other sections, or only through a pointer."""
        return not self.is_kernel and (self.is_own or all(call.caller is self for call in self.callers))


class Flow:
    def __init__(self, section: Section, *, is_kernel: bool = False) -> None:
        self.section = section
        self.operations = list(section.operations)  # liveness adds what calls read and write
        self.calls: dict[int, Call] = {}
        control = [
            i for i, operation in enumerate(self.operations) if operation.name in _CONTROL and operation.guard != NEVER
        ]
        calls = {i for i in control if self.operations[i].name == "CALL" and not self._is_disguised_branch(i)}
        targets = {i: self._targets(self.operations[i]) for i in control if i not in calls}
        self._make_routines(calls, targets)
        self.routines[0].is_kernel = is_kernel
        self._make_blocks(targets)
        for index in sorted(calls):
            self._add_call(index)
        for routine in self.routines:
            _order_and_find_loops(routine)

    def block_at(self, index: int) -> Block:
        return self.blocks[bisect.bisect_right(self._starts, index) - 1]

    def routine_at(self, index: int) -> Routine:
        return self.block_at(index).routine

    def index_of(self, address: int) -> int | None:
        addresses = self.section.addresses
        index = bisect.bisect_left(addresses, address)
        return index if index < len(addresses) and addresses[index] == address else None

    def _target(self, operand: Operand) -> int | None:
        index = self.index_of(operand.value) if operand.kind == "number" else self.section.labels.get(operand.name)
        return index if index is not None and index < len(self.operations) else None

    def _targets(self, operation: Operation) -> list[int]:
        if operation.name in _TABLE_JUMPS:
            labels = operation.annotation.removeprefix("BRANCH_TARGETS ").split(",")
            named = [Operand("symbol", name=label) for label in labels]
        else:
            named = [] if operation.name in _ENDS or operation.name == "BPT" else list(operation.operands[-1:])
        return [index for operand in named if (index := self._target(operand)) is not None]

    def _is_disguised_branch(self, index: int) -> bool:
        """From sm_80 to sm_89 a long conditional branch is written as a call. It sets no return address."""
        operation = self.operations[index]
        if "REL" not in operation.opcode or len(operation.operands) != 1:
            return False
        if operation.operands[0].kind == "symbol":
            return operation.operands[0].name.startswith(".L")
        may_return = not operation.guard or self.section.addresses[index] + INSTRUCTION_BYTES in self._constants
        return not (may_return and self._has_return)

    @functools.cached_property
    def _constants(self) -> set[int]:
        moves = (operation for operation in self.operations if "MOV" in operation.opcode)
        return {operand.value for operation in moves for operand in operation.sources if operand.kind == "number"}

    @functools.cached_property
    def _has_return(self) -> bool:
        return any(operation.name == "RET" for operation in self.operations)

    def falls_through(self, index: int) -> bool:
        operation = self.operations[index]
        if operation.guard or operation.name == "BPT":
            return True
        if operation.name in _ENDS or operation.name in _JUMPS:
            tested = any(
                operand.mask or operand.negated for operand in operation.operands if operand.kind in ("P", "UP")
            )
            return tested or "DIV" in operation.opcode or "CONV" in operation.opcode
        return False

    def _make_routines(self, calls: set[int], targets: dict[int, list[int]]) -> None:
        section = self.section
        count = len(self.operations)
        symbols = {section.labels[name]: name for name in section.functions if section.labels.get(name, count) < count}
        if not section.functions:
            symbols = dict.fromkeys(self._unlabelled_starts(calls, targets), "")
        symbols[0] = section.symbol
        starts = sorted(symbols)
        self.routines = [
            Routine(number, symbols[start], start, end)
            for number, (start, end) in enumerate(zip(starts, [*starts[1:], count], strict=True))
        ]

    def _unlabelled_starts(self, calls: set[int], targets: dict[int, list[int]]) -> Iterator[int]:
        """cuobjdump names no callees: one starts where a call lands, or where nothing else can lead."""
        for index in calls:
            operation = self.operations[index]
            if "REL" in operation.opcode and len(operation.operands) == 1:
                yield from self._targets(operation)
        if not any(self.operations[index].name in _TABLE_JUMPS for index in targets):
            reached = {target for some in targets.values() for target in some}
            for index in targets:
                follows = self.operations[index + 1 : index + 2]
                if follows and follows[0].name != "NOP" and index + 1 not in reached and not self.falls_through(index):
                    yield index + 1

    def _make_blocks(self, targets: dict[int, list[int]]) -> None:
        reached = {target for some in targets.values() for target in some}
        leaders = sorted({*reached, *(index + 1 for index in targets), *(r.start for r in self.routines)})
        self.blocks: list[Block] = []
        for routine in self.routines:
            starts = leaders[bisect.bisect_left(leaders, routine.start) : bisect.bisect_left(leaders, routine.end)]
            routine.blocks = [Block(a, b, routine) for a, b in zip(starts, [*starts[1:], routine.end], strict=False)]
            self.blocks += routine.blocks
        self._starts = [block.start for block in self.blocks]
        at = dict(zip(self._starts, self.blocks, strict=True))
        for block in self.blocks:
            last = block.end - 1
            following = list(targets.get(last, ()))
            # A trap does not come back, but compilers differ on whether they know.
            trapped = self.operations[last].name == "BPT" and not self.operations[last].guard and block.end in reached
            if last not in targets or (self.falls_through(last) and not trapped):
                following.append(block.end)
            for start in dict.fromkeys(following):
                if (successor := at.get(start)) and successor.routine is block.routine:
                    _link(block, successor)
        self._link_blind_jumps(
            [i for i, some in targets.items() if not some and self.operations[i].name in _TABLE_JUMPS]
        )

    def _link_blind_jumps(self, jumps: list[int]) -> None:
        """cuobjdump prints no jump tables: a block that nothing leads to belongs to the jump before it."""
        for block in self.blocks if jumps else ():
            earlier = bisect.bisect_left(jumps, block.start)
            if earlier and not block.predecessors and self.routine_at(jumps[earlier - 1]) is block.routine:
                _link(self.block_at(jumps[earlier - 1]), block)

    def _add_call(self, index: int) -> None:
        operation = self.operations[index]
        caller = self.routine_at(index)
        callee, symbol = None, ""
        if len(operation.operands) == 1 and not operation.operands[0].mask:
            (operand,) = operation.operands
            start = self._target(operand) if operand.kind == "symbol" or "REL" in operation.opcode else None
            callee = self.routine_at(start) if start is not None else None
            symbol = operand.name
        call = self.calls[index] = Call(index, caller, callee, symbol)
        caller.calls.append(call)
        if callee:
            callee.callers.append(call)


def _link(block: Block, successor: Block) -> None:
    block.successors.append(successor)
    successor.predecessors.append(block)


def _order_and_find_loops(routine: Routine) -> None:
    entered: dict[Block, int] = {}
    last_below: dict[Block, int] = {}
    latches: dict[Block, list[Block]] = {}
    ordered: list[Block] = []
    for root in routine.blocks:
        if root in entered:
            continue
        entered[root] = len(entered)
        stack = [(root, iter(root.successors))]
        finished = []
        while stack:
            block, successors = stack[-1]
            for successor in successors:
                if successor not in entered:
                    entered[successor] = len(entered)
                    stack.append((successor, iter(successor.successors)))
                    break
                if successor not in last_below:
                    latches.setdefault(successor, []).append(block)
            else:
                last_below[block] = len(entered) - 1
                finished.append(stack.pop()[0])
        ordered += reversed(finished)
    routine.blocks = ordered
    for order, block in enumerate(ordered):
        block.order = order
    # Inner loops first, so that an outer one steps over each of them whole.
    loops = [Loop(header, latches[header]) for header in sorted(latches, key=entered.__getitem__, reverse=True)]
    entries = {loop: list(loop.header.predecessors) for loop in loops}  # a tangled loop is also entered from the side
    for loop in loops:
        loop.header.loop = loop
        pending = list(loop.latches)
        while pending:
            block = pending.pop()
            if not entered[loop.header] < entered[block] <= last_below[loop.header]:
                if block is not loop.header:
                    entries[loop].append(block)
            elif block.loop is None:
                block.loop = loop
                pending += block.predecessors
            elif (outermost := list(block.loop.outwards())[-1]) is not loop:
                outermost.parent = loop
                pending += entries[outermost]
    for loop in reversed(loops):
        loop.depth = loop.parent.depth + 1 if loop.parent else 1
