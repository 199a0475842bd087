"""The one interface to a kernel language. As they stand, these classes are the language that we know nothing of."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from diagnose.analysis.code import AnalysedCode
from diagnose.model.evidence import Limiter, Location
from diagnose.model.finding import Finding
from diagnose.model.reasons.record import Remedy
from diagnose.model.report import Function
from diagnose.sass.listing import Position
from diagnose.source.files import SourceFile, Span
from diagnose.source.sources import Sources

Use = Literal["indexed", "passed", "chosen", "any"]
_NO_CODE = re.compile(r"\s*(//.*|/\*(?:(?!\*/).)*(\*/\s*)?|#\s*(pragma|include|if|else|endif).*)?")


@dataclass(frozen=True, kw_only=True)
class Terms:
    """How a language spells what a fix may turn. A fix that needs a missing term does not apply there."""

    register_cap: str | None = None  # the knob's name
    register_cap_of: str | None = None  # the knob, set to {registers}
    asserts: str = "the asserts"
    prints: str = "the printing"
    cheaper_math: str | None = None
    less_live: str = "keep fewer values alive at once in each thread"


class Variable(NamedTuple):
    name: str
    declaration: Location
    use: Location  # where the inline chain names it
    size: int | None
    is_scalar: bool = False
    is_volatile: bool = False
    by_counter: bool = False  # its index there holds nothing but the counters of `for` loops
    is_addressed: bool = False  # by `&` where it is used
    indexed_in: str | None = None  # the function that the access is in, when that is not the variable's own


class SourceLoop(NamedTuple):
    heading: Span
    indexes_local: bool  # by its counter, so it has to be unrolled if that array is to stay in registers
    asks_to_unroll: bool = False


class VariableFinder:
    """Names the variables behind some lines, following them from file to file."""

    def on(self, position: Position, use: Use) -> list[Variable]:
        """Return every variable that an inline chain uses in this way."""
        return []

    def best(
        self, keys: Iterable[Position], use: Use, others: Iterable[Position], size: int, by_counter: bool
    ) -> list[Variable]:
        """Return the variables that the key lines name, keeping those that the other lines and the size favour."""
        return []


class Outline:
    """What stands where in one file. Whatever parses it, only plain data comes out."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file

    def holds_code(self, line: int) -> bool:
        return not _NO_CODE.fullmatch(self.file.line(line))

    def can_have_built(self, code: AnalysedCode, recorded: str) -> bool:
        """Say whether a function, whose line records call this file `recorded`, can have come from this text."""
        return True

    def definition_of(self, name: str, near: int) -> Span | None:
        """Return the heading of the function of this name. Of several, it is the one around line `near`."""
        return None

    def assigned_on(self, line: int) -> str | None:
        """Return the one local variable that a line sets."""
        return None

    def source_loops(self, line: int) -> list[SourceLoop]:
        """Return the loops that hold a line, outermost first."""
        return []

    def limit_of(self, limiter: Limiter, opening: int) -> Span | None:
        """Return what sets this register limit for the kernel whose code opens at line `opening`."""
        return None


class Language:
    name = "unknown"
    terms = Terms()

    def recognises(self, code: AnalysedCode) -> bool:
        return True

    def is_framework_path(self, path: str) -> bool:
        return False

    def outline(self, file: SourceFile) -> Outline:
        return Outline(file)

    def variable_finder(self, sources: Sources) -> VariableFinder:
        return VariableFinder()

    def own_advice(self, remedy: Remedy, function: Function, finding: Finding) -> Iterator[str]:
        """Yield the ways to a remedy that only this language has."""
        yield from ()
