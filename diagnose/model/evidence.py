"""What a finding rests on: places in the source, and what the code showed there."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from diagnose.model import names

Origin = Literal[
    "thread-index",
    "global-load",
    "shared-load",
    "local-load",
    "other-threads",
    "call-result",
    "comparison",
    "argument",
    "parameter",
    "constant-memory",
    "block-index",
    "launch-shape",
    "hardware",
    "running-value",
    "loop-counter",
    "choice",
]
Limiter = Literal["__launch_bounds__", "-maxrregcount", "__maxnreg__", "setmaxnreg"]
CalleeKind = Literal["recursive", "external"]
Check = Literal["assert", "printf"]
Coldness = Literal[
    "slow-path", "dispatch", "unused", "printf", "failing-check", "rare-operands", "unreachable", "never-ran", "trifle"
]


@dataclass(frozen=True)
class Location:
    file: str
    line: int
    column: int | None = None  # from 1, in characters
    end_column: int | None = None  # one past the last
    text: str | None = None  # the line itself, when the source is there and matches the binary


@dataclass(frozen=True)
class Site(Location):
    """One place that keeps an object in memory. It stays there until all of them are changed."""

    reason: str = ""


@dataclass(frozen=True)
class Local:
    name: str
    type: str
    bytes: int | None


@dataclass(frozen=True)
class Loop:
    address: int
    depth: int
    trips: int | None
    location: Location | None


@dataclass(frozen=True)
class LiveValues:
    registers: int
    made_by: str  # an opcode, or "argument"
    location: Location | None
    variable: str | None = None


@dataclass(frozen=True)
class Pressure:
    """Why the allocator ran out."""

    limit: int
    peak: int
    peak_address: int
    threads: int | None = None
    blocks: int | None = None
    set_by: Limiter | None = None
    set_at: Location | None = None
    overruled: int | None = None  # the blocks or registers that were asked for, if ptxas did not go by them
    unrolled_loop: Location | None = None  # whose copies are alive together at the peak
    live: Sequence[LiveValues] = field(default_factory=list)
    spilled: Sequence[LiveValues] = field(default_factory=list)
    constraints: Sequence[Literal["calls", "alignment"]] = field(default_factory=list)  # keep the peak below the limit
    marked: bool = False  # the compiler's own marks name these spills


@dataclass(frozen=True)
class Suspect:
    """An `assert` or `printf` beside spills."""

    kind: Check
    location: Location | None


@dataclass(frozen=True)
class Evidence:
    address: int | None = None  # of the instruction whose line is blamed
    instruction: str | None = None
    variables: Sequence[str] = field(default_factory=list)
    declaration: Location | None = None
    type: str | None = None  # of the variable
    declared_bytes: int | None = None  # of the variable; a finding may hold others too, or only a part of it
    member: str | None = None  # the part of it that is indexed, as in `state.history`
    library_variable: str | None = None  # its name, when it is a library's local and so not the user's
    is_temporary: bool = False  # debug info says so; it has no name
    locals: Sequence[Local] = field(default_factory=list)  # in the frame of a `-G` build, the largest first
    may_be_several: bool = False  # no PTX states its bounds, so neighbouring objects may be in it
    zeroed_at: Location | None = None  # where it is set to zero, when that is most of its traffic
    zeroed_by_constructor: bool = False
    is_volatile: bool = False
    inline_chain: Sequence[Location] = field(default_factory=list)  # innermost first
    in_library: Location | None = None  # the line to blame, when `location` is only what configures that code
    indexed_in: str | None = None  # the inlined function that holds the index
    origins: Sequence[Origin] = field(default_factory=list)
    parameters: Sequence[int] = field(default_factory=list)  # the kernel parameters among the origins, from 1
    loop: Loop | None = None
    callee: str | None = None
    callee_is_named: bool = True  # else `callee` only says where it starts
    callee_definition: Location | None = None
    callee_kind: CalleeKind | None = None  # why it cannot be inlined
    savers: Sequence[str] = field(default_factory=list)  # the functions that save registers under this call
    through_pointer: bool = False  # the call is virtual, or by a function pointer
    pressure: Pressure | None = None
    suspects: Sequence[Suspect] = field(default_factory=list)
    cold: Coldness | None = None  # why the code rarely runs

    @property
    def calls_helper(self) -> bool:
        """Whether the callee comes from the compiler's own math library."""
        return names.is_helper(self.callee or "")

    @property
    def checks(self) -> list[Check]:
        """The kinds of check among the suspects, each once."""
        return sorted({suspect.kind for suspect in self.suspects})
