"""What a worker is given, and what it hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from diagnose.binary.cubin import FunctionFacts
from diagnose.cache.witness import Seen
from diagnose.model import names
from diagnose.model.options import Options
from diagnose.model.report import Function
from diagnose.toolchain.build import Build

if TYPE_CHECKING:
    from diagnose.analysis.loading import Loaded


class Job(NamedTuple):
    path: Path  # of a cubin or a listing
    functions: list[FunctionFacts] | None  # None for a listing, which has to be read to learn them
    options: Options
    main_source: Path | None = None
    built_at: float | None = None  # when the input was written, if that is known
    keeps_code: bool = False
    source_text: str = ""
    step: float = 0.0  # the progress that each of its functions makes
    arch: str = ""
    needs_listing: bool = False  # its bare words would not tell enough
    build: Build | None = None  # when the cubin was compiled here
    ptx_beside: Path | None = None
    input_file: Path | None = None  # that holds the cubin

    @property
    def instructions(self) -> int:
        return sum(facts.instructions for facts in self.functions or ())


@dataclass(frozen=True)
class Part:
    """Some functions of one module. A job on a cubin gives one part, and one on a listing a part for each cubin."""

    functions: Sequence[Function] = ()
    notes: Sequence[str] = ()
    unparsed: Sequence[str] = ()
    problem: str | None = None
    code: "Sequence[Loaded]" = ()
    arch: str | None = None
    has_line_info: bool = False
    unselected: int = 0  # functions that --kernel leaves out
    order: Sequence[str] = ()  # of the symbols, where the functions come in several parts
    seen: Seen = field(default_factory=Seen)


def entry_for(facts: FunctionFacts) -> Function:
    """Return what a function's entry in the report holds before any analysis."""
    return Function(
        symbol=facts.symbol,
        name=names.demangle(facts.symbol),
        is_kernel=facts.is_kernel,
        registers=facts.registers,
        frame_bytes=facts.frame_bytes,
        stack_bytes=facts.stack_bytes,
        unbounded_stack=facts.unbounded_stack,
        max_threads=facts.max_threads,
        register_cap=facts.register_cap,
        shared_bytes=facts.shared_bytes,
        instructions=facts.instructions,
        code_hash=facts.code_hash,
    )
