"""What a diagnosis consists of. The JSON report is these classes, field for field."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from diagnose.model.errors import InputError

if TYPE_CHECKING:
    import networkx as nx

    from diagnose.analysis.code import AnalysedCode
    from diagnose.analysis.subject import Subject

SCHEMA = 1
REASONS = {
    "spill": (
        "launch-bounds",
        "register-cap",
        "warp-role-budget",
        "hardware-limit",
        "compiler-choice",
        "unstated-limit",
    ),
    "array": (
        "dynamic-index",
        "loop-not-unrolled",
        "pointer-select",
        "constant-table",
        "parameter-copy",
        "alloca",
        "pinned-object",
        "address-stored",
    ),
    "call": ("saved-registers", "recursion", "address-escapes", "stack-arguments"),
    "abi": ("assert", "printf", "math-slow-path", "debug-build", "address-space-dispatch", "unused-frame"),
    "unknown": ("untraced-address",),
}
CAUSE_OF = {reason: cause for cause, reasons in REASONS.items() for reason in reasons}


def checked_names(names: Sequence[str], option: str) -> tuple[str, ...]:
    for name in names:
        if name not in (*REASONS, *CAUSE_OF, "any"):
            causes = ", ".join(REASONS)
            raise InputError(f"{option}: `{name}` is no cause ({causes}) or reason (`why-local explain` lists them)")
    return tuple(names)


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


@dataclass(frozen=True)
class Location:
    file: str
    line: int
    column: int | None = None  # from 1, in characters
    end_column: int | None = None  # one past the last
    text: str | None = None  # the line itself, when the source is there and matches the binary


@dataclass
class Access:
    address: int
    opcode: str
    role: str
    bytes: int
    offset: int | None  # in the frame; for an indexed access, its constant part
    loop_depth: int
    file: str | None
    line: int | None
    instruction: str
    executed: int | None = None  # by warps, from a profile
    stall_samples: int | None = None

    @property
    def is_store(self) -> bool:
        return self.opcode[0] != "L"

    @property
    def is_shared(self) -> bool:
        return self.opcode[:3] in ("STS", "LDS")


@dataclass
class FrameRange:
    frame: str  # the function whose frame it is
    start: int
    end: int


@dataclass
class Loop:
    address: int
    depth: int
    trips: int | None
    location: Location | None


@dataclass
class LiveValues:
    registers: int
    made_by: str  # an opcode, or "argument"
    location: Location | None


@dataclass
class Pressure:
    """Why the allocator ran out."""

    limit: int
    peak: int
    peak_address: int
    threads: int | None = None
    blocks: int | None = None
    set_by: str | None = None
    set_at: Location | None = None
    live: list[LiveValues] = field(default_factory=list)
    spilled: list[LiveValues] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)  # "calls", "alignment": why the peak can be below the limit
    marked: bool = False  # the compiler's own marks name these spills


@dataclass
class Suspect:
    """An `assert` or `printf` beside spills."""

    kind: str
    location: Location | None


@dataclass
class Evidence:
    address: int | None = None  # of the instruction whose line is blamed
    instruction: str | None = None
    variables: list[str] = field(default_factory=list)
    declaration: Location | None = None
    inline_chain: list[Location] = field(default_factory=list)  # innermost first
    in_library: Location | None = None  # the line to blame, when `location` is only what configures that code
    indexed_in: str | None = None  # the inlined function that holds the index
    origins: list[Origin] = field(default_factory=list)
    parameters: list[int] = field(default_factory=list)  # the kernel parameters among the origins, from 1
    loop: Loop | None = None
    callee: str | None = None
    callee_definition: Location | None = None
    through_pointer: bool = False  # the call is virtual, or by a function pointer
    pressure: Pressure | None = None
    suspects: list[Suspect] = field(default_factory=list)
    cold: str | None = None  # why the code rarely runs


@dataclass
class Outcome:
    """What a build of one function came to."""

    registers: int
    frame_bytes: int
    spill_store_bytes: int
    spill_load_bytes: int
    shared_bytes: int = 0
    blocks_per_sm: int | None = None


@dataclass
class Trial:
    """One change that was compiled, beside the unchanged code under the same compiler."""

    change: str
    setting: str | None = None
    before: Outcome | None = None
    after: Outcome | None = None
    cured: bool | None = None  # None when it could not be tried
    problem: str | None = None
    patch: str | None = None  # a unified diff


@dataclass
class Fix:
    summary: str
    verified: bool | None = None
    result: str | None = None
    patch: str | None = None


@dataclass
class Finding:
    cause: str
    reason: str
    variable: str | None = None
    location: Location | None = None
    message: str = ""
    notes: list[str] = field(default_factory=list)
    fixes: list[Fix] = field(default_factory=list)
    bytes: int = 0  # of stack
    frame_ranges: list[FrameRange] = field(default_factory=list)
    cost: float = 0.0  # in 4-byte stores a thread; estimated unless there is a profile
    executed: int | None = None
    stall_samples: int | None = None
    harmless: bool = False
    allowed: bool = False  # by a `why-local: allow(…)` comment
    fingerprint: str = ""
    change: str | None = None  # against a baseline: "new", "grew", "shrank" or "same"
    evidence: Evidence = field(default_factory=Evidence)
    trials: list[Trial] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)

    def matches(self, names: tuple[str, ...]) -> bool:
        """Say whether a list of causes, reasons or `any` covers this finding."""
        return "any" in names or self.cause in names or self.reason in names

    @property
    def is_known(self) -> bool:
        """Whether a baseline holds it, at this size or larger."""
        return self.change in ("same", "shrank")

    @property
    def weight(self) -> tuple[float, ...]:
        """What findings are ranked by: measurements where there are any, then the estimate."""
        return self.stall_samples or 0, self.executed or 0, not self.harmless, self.cost, self.bytes


@dataclass
class SweepPoint:
    cap: int
    registers: int
    spill_store_bytes: int
    spill_load_bytes: int
    blocks_per_sm: int
    worth_timing: bool = False


@dataclass
class Function:
    symbol: str
    name: str
    is_kernel: bool = True
    registers: int | None = None
    frame_bytes: int = 0
    stack_bytes: int | None = None  # with its callees' frames; None when unknown or unbounded
    unbounded_stack: bool = False
    max_threads: int | None = None
    register_cap: int | None = None
    instructions: int = 0
    language: str = "cuda"
    spill_store_bytes: int = 0  # spills and saves, as `ptxas -v` counts them
    spill_load_bytes: int = 0
    frames: list[FrameRange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    sweep: list[SweepPoint] = field(default_factory=list)
    sweep_threads: int | None = None
    subject: Subject | None = field(default=None, repr=False, compare=False)  # not in the JSON

    @property
    def spill_bytes(self) -> int:
        """Stack bytes that hold register spills, apart from arrays, calls and the rest of the frame."""
        return sum(f.bytes for f in self.findings if any(access.role == "spill" for access in f.accesses))

    def control_flow_graph(self) -> nx.DiGraph[int]:
        """Return the basic blocks, keyed by address, with their loop depth and live registers."""
        from diagnose.analysis import graphs

        return graphs.control_flow(self.analysed_code())

    def live_register_graph(self) -> nx.DiGraph[int]:
        """Return the instructions, keyed by address, with an edge from each value's maker to each reader."""
        from diagnose.analysis import graphs

        return graphs.live_registers(self.analysed_code())

    def analysed_code(self) -> AnalysedCode:
        if self.subject is None:
            raise InputError(f"a saved report does not hold the code of {self.name}; diagnose the binary")
        return self.subject.codes([self.symbol])[0]


@dataclass
class Module:
    input: str
    name: str
    arch: str | None
    skipped: str | None = None
    notes: list[str] = field(default_factory=list)
    unparsed: list[str] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)


class Occurrence(NamedTuple):
    module: Module
    function: Function
    finding: Finding


@dataclass
class Report:
    schema: int = SCHEMA
    modules: list[Module] = field(default_factory=list)

    def located(self) -> Iterator[Occurrence]:
        for module in self.modules:
            for function in module.functions:
                for finding in function.findings:
                    yield Occurrence(module, function, finding)

    @property
    def functions(self) -> list[Function]:
        return [function for module in self.modules for function in module.functions]

    @property
    def findings(self) -> list[Finding]:
        return [finding for _, _, finding in self.located()]

    @property
    def spill_bytes(self) -> int:
        """The most stack that any one function spends on register spills: the figure for an autotuner."""
        return max((function.spill_bytes for function in self.functions), default=0)

    @property
    def problems(self) -> list[str]:
        """One line for each thing that was selected but could not be analysed."""
        lines = []
        for module in self.modules:
            is_whole = module.input.rstrip("/").rpartition("/")[2] in (module.name, "-") or module.input == module.name
            where = module.input if is_whole else f"{module.input}: {module.name}"
            if module.skipped:
                lines.append(f"{where}: {module.skipped}")
            if module.unparsed:
                lines.append(f"{where}: cannot parse {len(module.unparsed)} line(s), first `{module.unparsed[0]}`")
        return lines

    def to_json(self) -> str:
        from diagnose.report import json_report

        return json_report.dumps(self)

    def __str__(self) -> str:
        from diagnose.report import text

        return text.render(self).plain()

    def _repr_html_(self) -> str:
        from diagnose.report import text

        return text.render(self).html()
