"""Follow stack addresses through registers, spill slots and calls to the accesses that use them."""

import heapq
from typing import NamedTuple

from diagnose.analysis import calling, pointers
from diagnose.analysis.call_graph import CallGraph
from diagnose.analysis.flow import Block, Flow, Routine
from diagnose.analysis.pointers import WINDOW, Held, Place, Pointer
from diagnose.sass import registers
from diagnose.sass.operands import Operand
from diagnose.sass.operation import LOCAL, NEVER, Operation
from diagnose.sass.registers import STACK_POINTER, ZERO

RUN_TIME_AREA = -(1 << 24)  # the offset that stands for whatever `alloca` takes below the frame
NEIGHBOUR_BYTES = 16  # `a[i]` and `a[i + 1]`, or two fields of one element
GENERIC = frozenset({"LD", "ST", "ATOM", "RED"})
STORES = frozenset({"STL", "ST", "STG", "STS"})

# Keys are register numbers, and the places of frame slots that hold an address.
_State = dict[int | Place, Pointer]


class Escape(NamedTuple):
    """A frame address that a call takes as an argument, or that a store writes to memory."""

    at: int
    register: int
    pointer: Pointer


class Addresses:
    def __init__(self, flow: Flow, calls: CallGraph, window: int) -> None:
        self._flow, self._window = flow, window
        self.accesses: dict[int, Pointer | None] = {}  # every STL and LDL, and generic accesses that may be local
        self.frame_of: dict[Routine, Routine] = {}  # whose frame a routine's R1 points to
        self.moves_stack: dict[Routine, int] = {}  # where a routine calls `alloca`
        self._escapes: dict[tuple[int, int], Pointer] = {}
        self._arguments: dict[int, _State] = {}
        callers_first = calls.callees_first[::-1]
        recursive = [routine for routine in callers_first if calls.is_recursive(routine)]
        # What a recursive call passes is known only once its callee has been followed, so that is followed again.
        again = [r for r in callers_first if any(r in calls.reach(other) for other in recursive)]
        for routine in (*callers_first, *again):
            self._follow(routine)
        self.escapes = [Escape(at, register, pointer) for (at, register), pointer in sorted(self._escapes.items())]

    def _entry_state(self, routine: Routine) -> _State:
        state: _State = {}
        for number, call in enumerate([call for call in routine.callers if call.at in self._arguments]):
            given = self._arguments[call.at]
            for key in {*state, *given}:
                merged = pointers.either(state.get(key), given.get(key), choice=False) if number else given[key]
                state[key] = merged or WINDOW
        owners = {self.frame_of.get(call.caller) for call in routine.callers}
        shared = owners.pop() if len(owners) == 1 and not routine.frame_bytes else None
        self.frame_of[routine] = owner = shared or routine
        state[STACK_POINTER] = Pointer(frozenset({(owner.number, routine.frame_bytes)}))
        return state

    def _follow(self, routine: Routine) -> None:
        if not routine.blocks:
            return
        entry = self._entry_state(routine)
        self._routine = routine
        self._on_entry = entry[STACK_POINTER]
        states = {routine.blocks[0]: entry}
        for root in routine.blocks:
            if root.order and root in states:
                continue
            # AnalysedCode that nothing is seen to reach still runs with the frame open.
            states.setdefault(root, {STACK_POINTER: self._on_entry.moved(-routine.frame_bytes)})
            queue = [root.order]
            queued = {root.order}
            while queue:
                block = routine.blocks[heapq.heappop(queue)]
                queued.remove(block.order)
                leaving = self._run(block, dict(states[block]))
                for successor in block.successors:
                    if (
                        _merge(states, successor, leaving, successor.order <= block.order)
                        and successor.order not in queued
                    ):
                        queued.add(successor.order)
                        heapq.heappush(queue, successor.order)

    def _run(self, block: Block, state: _State) -> _State:
        window, operations = self._window, self._flow.operations
        # After `@P0 MOV R4, …`, an instruction under the same guard sees only the new value.
        guarded: dict[int, tuple[int, Pointer | None]] = {}
        guard = 0

        def value_of(operand: Operand) -> Pointer | None:
            if operand.kind == "constant":
                return WINDOW if operand.is_constant(0, window) else None
            return held(operand.register)

        def held(register: int) -> Pointer | None:
            if guard and register in guarded and guarded[register][0] == guard:
                return guarded[register][1]
            return state.get(register)

        tracked = sum([1 << key for key in state if type(key) is int])
        window_text = f"c[0x0][{window:#x}]"
        for index in range(block.start, block.end):
            operation = operations[index]
            name = operation.name
            guard = operation.guard
            writes = operation.writes
            results: tuple[Pointer | None, ...] = ()
            if name in LOCAL:
                results = self._local_access(index, operation, state, held)
            elif operation.reads & tracked or window_text in operation.text:
                if index in self._flow.calls:
                    self._call(index, operation, state)
                elif name in GENERIC or name in STORES:
                    self._other_access(index, operation, held)
                elif writes:
                    results = (pointers.result_of(operation, value_of),)
            elif not writes & tracked and writes != calling.STACK:
                continue
            if guard == NEVER or not writes:
                continue
            if writes == calling.STACK:
                results = (self._new_stack_pointer(index, results[0] if results else None),)
            first = next((operand.register for operand in operation.operands if operand.kind in ("R", "UR")), ZERO)
            changed = dict.fromkeys(registers.members(writes & tracked), None) if writes & tracked else {}
            if first != ZERO:
                changed.update(
                    [(first + i, value) for i, value in enumerate(results) if value and writes >> first + i & 1]
                )
            for register, value in changed.items():
                earlier = guarded.pop(register, None)
                if guard and register != STACK_POINTER:
                    guarded[register] = guard, value
                    other = earlier[1] if earlier and earlier[0] == guard ^ 1 else state.get(register)
                    value = pointers.either(other, value)
                if value:
                    state[register] = value
                    tracked |= 1 << register
                else:
                    state.pop(register, None)
                    tracked &= ~(1 << register)
        return state

    def _new_stack_pointer(self, index: int, value: Pointer | None) -> Pointer:
        if (
            value is None
            and self._flow.operations[index].name in (*pointers.COPIES, "IMAD")
            and index < self._routine.start + 64
        ):
            return self._on_entry  # a kernel loads it from a constant
        if value and value.places and not value.varies:
            return value
        self.moves_stack.setdefault(self._routine, index)
        return Pointer(frozenset({(self.frame_of[self._routine].number, RUN_TIME_AREA)}))

    def _target(self, address: Operand, held: Held) -> Pointer | None:
        base = held(address.register)
        if address.second != ZERO:
            terms = (Operand("R", address.register, 1), Operand("R", address.second, 1))
            base = pointers.total(terms, lambda term: held(term.register))
        # `a[i - 15]` is still in `a`, though its constant part lies before the start.
        reaches_back = base and base.varies and not base.steps and address.value < -NEIGHBOUR_BYTES
        return base.moved(address.value) if base and not reaches_back else base

    def _local_access(self, index: int, operation: Operation, state: _State, held: Held) -> tuple[Pointer | None, ...]:
        address = operation.address
        pointer = self.accesses[index] = self._target(address, held) if address else None
        slots: list[Place] = []
        if pointer and not pointer.varies and len(pointer.places) == 1:
            ((frame, offset),) = pointer.places
            slots = [(frame, offset + at) for at in range(0, operation.access_bytes, 4)]
        if operation.name == "LDL":
            return tuple([state.get(slot) for slot in slots])
        stored = self._stored(index, operation, held)
        for slot, value in zip(slots, stored, strict=False):
            if value := pointers.either(state.get(slot), value) if operation.guard else value:
                state[slot] = value
            else:
                state.pop(slot, None)
        return ()

    def _stored(self, index: int, operation: Operation, held: Held) -> list[Pointer | None]:
        first = operation.operands[-1].register if operation.operands else ZERO
        values: list[Pointer | None] = []
        for word in range(max(1, operation.access_bytes // 4)):
            # `STG.128 [R4], R0` may store R1 as padding.
            is_padding = first == 0 and word == STACK_POINTER
            value = None if first == ZERO or is_padding else held(first + word)
            values.append(value)
            if value and value.places:
                self._escapes[index, first + word] = value
        return values

    def _other_access(self, index: int, operation: Operation, held: Held) -> None:
        if operation.name in GENERIC and (address := operation.address):
            pointer = self._target(address, held)
            if pointer and pointer.places and pointer.generic:
                self.accesses[index] = pointer
        if operation.name in STORES:
            self._stored(index, operation, held)

    def _call(self, index: int, operation: Operation, state: _State) -> None:
        given: _State = {key: value for key, value in state.items() if type(key) is not int}
        # Which registers an unseen callee reads is a guess, but an address is made generic only to be given away.
        perhaps = 0 if self._flow.calls[index].callee else calling.ARGUMENTS
        for key, value in state.items():
            read = operation.reads | perhaps if value.generic else operation.reads
            if type(key) is int and key != STACK_POINTER and read >> key & 1:
                given[key] = value._replace(passed=True) if value.places else value
                if value.places:
                    self._escapes[index, key] = value
        self._arguments[index] = given


def _is_swap(known: _State, arriving: _State, key: int | Place) -> bool:
    """Double buffering exchanges two pointers on each pass, which is a choice and not a step."""
    mine = known[key].places
    others = [other for other in arriving if other != key and other in known]
    return any(arriving[o].places == mine and known[o].places & arriving[key].places for o in others)


def _merge(states: dict[Block, _State], block: Block, arriving: _State, is_back_edge: bool) -> bool:
    """Add what arrives along one edge to what is known at a block's start, and say whether that grew."""
    live = block.live_in
    known = states.get(block)
    if known is None:
        states[block] = {key: value for key, value in arriving.items() if type(key) is not int or live >> key & 1}
        return True
    changed = False
    for key in known.keys() | arriving.keys() if known != arriving else ():
        old = known.get(key)
        new = arriving.get(key)
        if old == new or (type(key) is int and not live >> key & 1):
            continue
        if key == STACK_POINTER and old and new:
            merged: Pointer | None = min(old, new, key=lambda pointer: min(pointer.places))
            merged = merged if min(new.places)[1] >= RUN_TIME_AREA and not is_back_edge else old
        elif (
            is_back_edge
            and old
            and new
            and old.places
            and new.places - old.places
            and not _is_swap(known, arriving, key)
        ):
            merged = old._replace(varies=True, steps=True, generic=old.generic or new.generic)
        else:
            merged = pointers.either(old, new)
        if merged and merged != old:
            known[key], changed = merged, True
    return changed
