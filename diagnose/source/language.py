"""The one interface to a kernel language. As they stand, these classes are the language that we know nothing of."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from diagnose.analysis.code import AnalysedCode
from diagnose.binary.debug_ptx import comparable
from diagnose.binary.line_table import Position
from diagnose.model import terms
from diagnose.model.data_type import DataType
from diagnose.model.evidence import Limiter, Location
from diagnose.model.finding import Finding
from diagnose.model.reasons.array import LOOP_NOT_UNROLLED
from diagnose.model.reasons.record import Remedy
from diagnose.model.reasons.spill import COMPILER_CHOICE, LAUNCH_BOUNDS, REGISTER_CAP, WARP_ROLE_BUDGET
from diagnose.model.report import Function
from diagnose.model.terms import Terms
from diagnose.source.files import SourceFile, Span
from diagnose.source.sources import Sources
from diagnose.source.ways import FEWER_THREADS, Way, fits_shared_memory, is_a_call

Use = Literal["indexed", "passed", "chosen", "any"]
_NO_CODE = re.compile(r"\s*(//.*|/\*(?:(?!\*/).)*(\*/\s*)?|#\s*(pragma|include|if|else|endif).*)?")


class Variable(NamedTuple):
    name: str
    declaration: Location
    use: Location  # the expression that was looked at
    type: DataType
    is_parameter: bool = False
    is_plain_value: bool = False  # a number, whose address is not taken there
    counted_by: frozenset[int] | None = None  # the lines of the loops whose counters alone vary its index there
    used_on: frozenset[Position] = frozenset()  # as debug info has it
    members: Mapping[Position, str] = {}  # that its lines index
    indexed_on: Mapping[Position, Position] = {}  # by use, the line that adds the index, as debug info has it

    @property
    def is_unsized_parameter(self) -> bool:
        """Such a one is most often a pointer under another name, or a struct of pointers and bounds."""
        return self.is_parameter and self.type.size is None

    def is_used_on(self, position: Position) -> bool:
        return comparable(position) in self.used_on

    def indexed_elsewhere(self, position: Position) -> Position:
        """Return the line that indexes it for an access on another: in `f(a[i])` the load is in `f`."""
        use = comparable(position)
        added = self.indexed_on.get(use, ())
        return () if added[-len(use) :] == use else added

    def next_use(self, position: Position) -> Position:
        """Return the first line after this one, in the same call of its function, that uses it."""
        (file, line), *callers = comparable(position) or [("", 0)]
        same_call = (use for use in self.used_on if use and list(use[1:]) == callers and use[0][0] == file)
        return min((use for use in same_call if use[0][1] > line), default=())

    def member_on(self, position: Position) -> str | None:
        """Return the member that is indexed on a line, or in a function that is inlined there."""
        found = {member for chain, member in self.members.items() if chain[-len(position) :] == position}
        return self.members.get(position) or (found.pop() if len(found) == 1 else None)


class SourceLoop(NamedTuple):
    heading: Span
    indexes_local: bool  # by its counter, so it has to be unrolled if that array is to stay in registers
    asks_to_unroll: bool = False


class VariableFinder:
    """Names the variables behind some lines, following them from file to file."""

    def on(self, position: Position, use: Use) -> list[Variable]:
        """Return the variables, its own or its callers', that the first line of a chain uses in this way."""
        return []

    def may_hide_one(self, position: Position) -> bool:
        """Say whether the first line of a chain can index an object that it does not name."""
        return False


class Outline:
    """What stands where in one file. Whatever parses it, only plain data comes out."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file

    def holds_code(self, line: int) -> bool:
        return not _NO_CODE.fullmatch(self.file.line(line))

    def can_have_built(self, code: AnalysedCode, recorded: str) -> bool:
        """Say whether a function, whose line records call this file `recorded`, can have come from this text."""
        return True

    def can_be_part_of(self, line: int, opening: int | None) -> bool:
        """Say whether a line can be in the kernel that opens at line `opening` of this file; with None, in any."""
        return True

    def rolled_loop_around(self, line: int) -> int | None:
        """Return the line of the innermost loop around a line that is not unrolled by its very spelling."""
        return None

    def expression_on(self, line: int) -> Span | None:
        """Return what a line computes, if that is less than all of it."""
        return None

    def definition_of(self, name: str, near: int) -> Span | None:
        """Return the heading of the function of this name. Of several, it is the one around line `near`."""
        return None

    def assigned_on(self, line: int) -> str | None:
        """Return the one local variable that a line sets."""
        return None

    def source_loops(self, line: int) -> list[SourceLoop]:
        """Return the loops that hold a line, outermost first."""
        return []

    def loop_opened_on(self, line: int) -> range:
        """Return the lines of the outermost loop whose heading is on this line."""
        return range(0)

    def accessor_at(self, line: int) -> str | None:
        """Return the name of the function around a line, if that is its only statement."""
        return None

    def limit_of(self, limiter: Limiter, opening: int) -> Span | None:
        """Return what sets this register limit for the kernel whose code opens at line `opening`."""
        return None


class Language:
    name = "unknown"
    names_spilled_tile = False
    writes_false_lines = False  # see line_records.py
    ways: tuple[Way, ...] = (
        Way(
            Remedy.MORE_REGISTERS,
            f"allow more registers (`why-local sweep` shows each cap's effect); {FEWER_THREADS}",
            (LAUNCH_BOUNDS, REGISTER_CAP, COMPILER_CHOICE),
        ),
        Way(Remedy.MORE_REGISTERS, "give this branch more registers, taken from another role", (WARP_ROLE_BUDGET,)),
        Way(Remedy.UNROLL, "have the loop that indexes {it} unrolled; the code grows", (LOOP_NOT_UNROLLED,)),
        Way(Remedy.OTHER_MEMORY, "move {it} to shared memory, one column a thread", when=fits_shared_memory),
        Way(Remedy.ONE_TABLE, "keep one copy of {it} in global memory, for every thread"),
        Way(Remedy.READ_IN_PLACE, "pass a pointer to {it} in global memory"),
        Way(Remedy.INLINE, "have that function inlined; the code grows with each call site", when=is_a_call),
        Way(Remedy.OPTIMISE, "turn optimisation on to see the code that ships"),
    )

    @property
    def terms(self) -> Terms:
        return terms.of(self.name)

    def recognises(self, code: AnalysedCode, sources: Sources) -> bool:
        return True

    def is_library(self, path: str, code: AnalysedCode, sources: Sources) -> bool:
        """Say whether a file is one that blame should walk out of."""
        return sources.is_library(path)

    def outline(self, file: SourceFile) -> Outline:
        return Outline(file)

    def variable_finder(self, sources: Sources) -> VariableFinder:
        return VariableFinder()

    def own_advice(self, remedy: Remedy, function: Function, finding: Finding) -> Iterator[str]:
        """Yield the ways to a remedy that only this language has."""
        for way in self.ways:
            if way.remedy is remedy and way.suits(finding.record) and way.when(function, finding):
                yield way.said_of(f"`{finding.variable}`" if finding.variable else "the array")
