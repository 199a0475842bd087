"""Which lines use each variable in memory, found by following addresses through an unoptimised build.

There, debug info names every object, and every call is still a call. So an address can be followed from its variable
through references, wrappers, captures and operators to each load and store. The lines on the way are the inline
chain that the same access has in the optimised code.
"""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from diagnose.binary.debug_info import StoredVariable
from diagnose.binary.debug_ptx import DebugFunction, DebugPtx, Statement, readable
from diagnose.binary.line_table import Position
from diagnose.model.data_type import DataType

_MOST_STATEMENTS = 2_000_000  # a few seconds
_MOST_DEPTH = 64
_COPIES = frozenset({"mov", "cvta", "cvt", "selp", "and"})
_ADDRESS = re.compile(r"\[([%\w$]+)(?:\+(-?\d+))?\]")
_WORD = re.compile(r"[%\w$]+")
_BITS = re.compile(r"\d+$")
_FLOATING = re.compile(r"\.b?f\d+$")
_STACK_POINTERS = ("%SP", "%SPL")


@dataclass(eq=False)
class UsedVariable:
    """A variable in one call of its function. A temporary has no name, and its size is the most that it can be."""

    variable: StoredVariable
    depth: int  # the length of a position in that function
    uses: set[Position] = field(default_factory=set)  # that load it, store it or pass its address on
    indexed: dict[Position, set[int]] = field(default_factory=dict)  # by use, the offsets that an index is added to
    stores: set[Position] = field(default_factory=set)
    loads: set[Position] = field(default_factory=set)
    passed: dict[Position, set[str]] = field(default_factory=dict)  # by use, the callees that are given its address
    indexed_on: dict[Position, Position] = field(default_factory=dict)  # by use, the line that adds the index

    def take_for(self, own: Position, other: Position) -> None:
        """Let what is known of one of its uses hold for another spelling of that position."""
        for lines in (self.uses, self.stores, self.loads):
            if own in lines:
                lines.add(other)
        if own in self.passed:
            self.passed[other] = self.passed[own]
        if own in self.indexed:
            self.indexed[other] = self.indexed[own]
            self.indexed_on[other] = self.indexed_on[own]


@dataclass(eq=False)
class _Memory:
    """An object of a frame, or the space of one parameter."""

    call: "_Call | None" = None
    start: int = 0
    contents: "dict[int | None, _Value]" = field(default_factory=dict)  # by offset; None: stored under an index


class _Target(NamedTuple):
    offset: int
    indexed_at: int | None = None  # the offset to which a run-time term was first added
    indexed_on: Position = ()  # where one was last added


_Value = dict[_Memory, _Target]  # the places that a register may point to


def used_variables(
    ptx: DebugPtx, symbol: str, wanted: Collection[Position], kept: Iterable[tuple[Position, str]]
) -> list[UsedVariable] | None:
    """Return the variables of a function and of the callees that the wanted lines are in; None if it is too large.

    `kept` are the calls that the optimised code still makes, each with its callee. Those are not followed.
    """
    function = ptx.function(symbol)
    if function is None:
        return None
    walk = _Walk(
        ptx, {line for position in wanted for line in position}, {(lines, readable(callee)) for lines, callee in kept}
    )
    _Call(walk, function, (), {}).run()
    variables = list(walk.variables.values())
    _match_shortened_chains(variables, wanted)
    return variables if walk.statements_left > 0 else None


def _match_shortened_chains(variables: list[UsedVariable], wanted: Collection[Position]) -> None:
    """The optimised code can lack some of the calls on the way to a line, or repeat one of a recursive template."""
    unmatched: dict[object, list[Position]] = defaultdict(list)
    for position in set(wanted).difference(*(used.uses for used in variables)):
        unmatched[position[:1]].append(position)
    for used in variables if unmatched else ():
        for own in list(used.uses):
            for position in unmatched.get(own[:1], ()):
                lines = iter(own)
                if all(line in lines for line, _ in itertools.groupby(position)):  # in this order
                    used.take_for(own, position)


@dataclass
class _Walk:
    ptx: DebugPtx
    wanted: set[tuple[str, int]]
    kept: set[tuple[Position, str]]
    variables: dict[object, UsedVariable] = field(default_factory=dict)
    running: list[DebugFunction] = field(default_factory=list)
    statements_left: int = _MOST_STATEMENTS


class _Call:
    """One call of a function. Branches are not followed: a register may hold whatever any statement gives it."""

    def __init__(self, walk: _Walk, function: DebugFunction, caller: Position, spaces: dict[str, _Memory]) -> None:
        self._walk = walk
        self._function = function
        self._caller = caller
        self._spaces = spaces  # of its parameters and its result, and of those of the call that it is making
        self._registers: dict[str, _Value] = {}
        self._starts = _object_starts(function)
        self._stored_at: dict[int, list[StoredVariable]] = {}
        for number, variable in enumerate(function.variables, -len(function.variables)):
            start = number if variable.register else variable.offset  # an argument comes before the frame's objects
            self._stored_at.setdefault(start, []).append(variable._replace(offset=start))
            if variable.register:
                self._registers[variable.register] = {_Memory(self, start): _Target(0)}
        self._frame: dict[int, _Memory] = {}
        self._results: dict[object, _Memory] = {}
        self._statement = Statement(0, "", "", [], ())  # that is being followed
        self._has_merged = False

    def run(self) -> None:
        self._walk.running.append(self._function)
        self._pass()
        if self._has_merged:  # what a loop's end gives a register reaches its start
            self._pass()
        self._walk.running.pop()

    def _pass(self) -> None:
        self._walk.statements_left -= len(self._function.statements)
        for statement in self._function.statements:
            self._statement = statement
            name, operands = statement.name, statement.operands
            if name == "ld":
                self._load(statement)
            elif name == "st":
                self._store(statement)
            elif name == "call":
                self._call(statement)
            elif name in ("add", "sub"):
                self._assign(operands[0], self._sum(statement))
            elif name in _COPIES:
                for source in operands[1:]:
                    self._assign(operands[0], self._registers.get(source, {}))

    def _assign(self, register: str, value: _Value) -> None:
        if value:
            known = self._registers.get(register)
            self._registers[register] = merged = _either(known, value) if known else value
            self._has_merged = self._has_merged or (known is not None and merged != known)

    def _lines(self, statement: Statement) -> Position:
        return statement.lines + self._caller

    def _sum(self, statement: Statement) -> _Value:
        _, left, right = statement.operands
        if right.lstrip("-").isdigit():
            return self._plus(left, int(right) if statement.name == "add" else -int(right))
        if statement.name == "sub" and right in self._registers:
            return {}  # the distance between two addresses
        base = self._registers.get(left) or self._registers.get(right, {})
        lines = self._lines(statement)
        return {
            memory: _Target(offset, offset if index is None else index, lines)
            for memory, (offset, index, _) in base.items()
        }

    def _plus(self, base: str, constant: int) -> _Value:
        if base in _STACK_POINTERS:
            memory = self._object_at(constant)
            return {memory: _Target(constant - memory.start)}
        if not base.startswith("%"):
            return {self._spaces.setdefault(base, _Memory()): _Target(constant)}
        value = self._registers.get(base, {})
        return {memory: target._replace(offset=target.offset + constant) for memory, target in value.items()}

    def _object_at(self, offset: int) -> _Memory:
        following = bisect.bisect_right(self._starts, offset)
        start = self._starts[following - 1]
        return self._frame.setdefault(start, _Memory(self, start))

    def _addressed(self, operand: str, statement: Statement) -> _Value:
        address = _ADDRESS.match(operand)
        value = self._plus(address[1], int(address[2] or 0)) if address else {}
        for used in self._note(value, statement):
            (used.stores if statement.name == "st" else used.loads).add(self._lines(statement))
        return value

    def _load(self, statement: Statement) -> None:
        for memory, (offset, index, _) in self._addressed(statement.operands[1], statement).items():
            for register, part in _parts(statement.operands[0], statement) if memory.contents else ():
                for stored_at, value in list(memory.contents.items()):
                    if index is not None or stored_at in (None, offset + part):
                        self._assign(register, value)

    def _store(self, statement: Statement) -> None:
        for memory, (offset, index, _) in self._addressed(statement.operands[0], statement).items():
            for register, part in _parts(statement.operands[1], statement):
                if value := self._registers.get(register):
                    key = offset + part if index is None else None
                    memory.contents[key] = _either(memory.contents.get(key, {}), value)
                    self._bind(memory, value)

    def _bind(self, memory: _Memory, value: _Value) -> None:
        """A temporary that a local reference keeps alive goes by the name of that."""
        holder = self.variable_in(memory) if memory.call is self else None
        if holder is None or holder.variable.referent is None or holder.variable.is_parameter or len(value) > 1:
            return
        ((target, place),) = value.items()
        bound = self.variable_in(target) if target.call is self and place == _Target(0) else None
        if bound and not bound.variable.name:
            bound.variable = holder.variable._replace(type=holder.variable.referent, offset=target.start)

    def _call(self, statement: Statement) -> None:
        operands = list(statement.operands)
        result = _WORD.findall(operands.pop(0)) if operands[0].startswith("(") else []
        arguments = [self._spaces.pop(name, _Memory()) for name in _WORD.findall("".join(operands[1:2]))]
        given = [value for argument in arguments for value in argument.contents.values()]
        for value in given:
            for used in self._note(value, statement):
                used.passed.setdefault(self._lines(statement), set()).add(operands[0])
            for memory in value:  # a wrapper or a closure passes on what it points to
                for held in memory.contents.values():
                    self._note(held, statement)
        key = statement.at, tuple(frozenset(value.items()) for value in given)
        if key not in self._results:
            self._results[key] = _Memory()
            if given or self._walk.wanted.issuperset(statement.lines[:1]):
                self._enter(operands[0], self._lines(statement), arguments, self._results[key])
        for name in result:
            self._spaces[name] = self._results[key]

    def _enter(self, symbol: str, lines: Position, arguments: list[_Memory], result: _Memory) -> None:
        walk = self._walk
        callee = None if (lines, readable(symbol)) in walk.kept else walk.ptx.function(symbol)
        if not callee or walk.statements_left <= 0 or len(walk.running) >= _MOST_DEPTH:
            return
        if not any(callee is running for running in walk.running):
            spaces = dict(zip(callee.parameters, arguments, strict=False))
            _Call(walk, callee, lines, spaces | {"func_retval0": result}).run()

    def _note(self, value: _Value, statement: Statement) -> list[UsedVariable]:
        found = []
        lines = self._lines(statement)
        for memory, target in value.items():
            if memory.call:
                used = memory.call.variable_in(memory)
                used.uses.add(lines)
                if target.indexed_at is not None:
                    used.indexed.setdefault(lines, set()).add(target.indexed_at)
                    used.indexed_on[lines] = target.indexed_on
                found.append(used)
        return found

    def variable_in(self, memory: _Memory) -> UsedVariable:
        """Return what an object of this frame is now: inlined functions take turns at the same bytes."""
        sharing = self._stored_at.get(memory.start) or [self._temporary_at(memory.start)]
        variable = next((variable for variable in sharing if self._statement.at in variable.code), sharing[0])
        key = self._caller, variable.name, variable.code, variable.offset
        if key not in self._walk.variables:
            self._walk.variables[key] = UsedVariable(variable, len(self._caller) + variable.depth + 1)
        return self._walk.variables[key]

    def _temporary_at(self, start: int) -> StoredVariable:
        following = self._starts[bisect.bisect_right(self._starts, start) :]
        kind = DataType("", following[0] - start if following else None)
        return StoredVariable("", kind, start, 0, 0, False, len(self._statement.lines) - 1, range(0))


def _object_starts(function: DebugFunction) -> list[int]:
    """A temporary has no debug info. It starts where a variable ends, or where an address is taken outside one."""
    in_frame = [variable for variable in function.variables if not variable.register]
    spans = [range(variable.offset, variable.offset + (variable.type.size or 1)) for variable in in_frame]
    taken = {
        int(statement.operands[2])
        for statement in function.statements
        if statement.name == "add" and statement.operands[1] in _STACK_POINTERS and statement.operands[2].isdigit()
    }
    outside = {at for at in {0, *taken, *(span.stop for span in spans)} if not any(at in span for span in spans)}
    return sorted(outside | {span.start for span in spans})


def _parts(operand: str, statement: Statement) -> list[tuple[str, int]]:
    """Return each register of `%rd1` or `{%rd1, %rd2}` that can hold an address, with the offset of its bytes."""
    if _FLOATING.search(statement.opcode):
        return []
    bits = _BITS.search(statement.opcode)
    width = int(bits[0]) // 8 if bits else 0
    return [(register, width * number) for number, register in enumerate(_WORD.findall(operand))]


def _either(known: _Value, new: _Value) -> _Value:
    """Two offsets in one object count as an index from the first: a pointer walks it."""
    merged = new | known
    for memory in known.keys() & new.keys():
        first = known[memory]
        second = new[memory]
        if first.indexed_at is None and first != second:
            merged[memory] = _Target(first.offset, min(first.offset, second.offset), second.indexed_on)
    return merged
