"""A report holds modules, a module functions, and a function findings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from diagnose.model import terms
from diagnose.model.finding import Finding, FrameRange
from diagnose.model.terms import Terms
from diagnose.model.trial import SweepPoint

SCHEMA = 1


@dataclass(frozen=True)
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
    shared_bytes: int = 0  # static
    has_dynamic_shared: bool = False  # as far as its PTX shows
    is_separate: bool = False  # compiled for linking with other device code
    instructions: int = 0
    code_hash: str | None = None  # two builds with the same hash have the same findings
    language: str = "cuda"
    configuration: Mapping[str, str] = field(default_factory=dict)  # the parameters that an autotuner varies
    dynamic_shared_bytes: int = 0  # a block, where the front end records it
    spill_store_bytes: int = 0  # spills and saves, as `ptxas -v` counts them
    spill_load_bytes: int = 0
    frames: Sequence[FrameRange] = field(default_factory=list)
    notes: Sequence[str] = field(default_factory=list)
    findings: Sequence[Finding] = field(default_factory=list)
    sweep: Sequence[SweepPoint] = field(default_factory=list)
    sweep_threads: int | None = None

    @property
    def terms(self) -> Terms:
        return terms.of(self.language)

    @property
    def spill_bytes(self) -> int:
        """Stack bytes that hold register spills, apart from arrays, calls and the rest of the frame."""
        return sum(f.bytes for f in self.findings if any(access.role == "spill" for access in f.accesses))

    def with_each_finding(self, changed: Callable[[Finding], Finding]) -> Self:
        if not self.findings:
            return self
        return replace(self, findings=[changed(finding) for finding in self.findings])


@dataclass(frozen=True)
class Module:
    input: str
    name: str
    arch: str | None
    skipped: str | None = None
    notes: Sequence[str] = field(default_factory=list)
    unparsed: Sequence[str] = field(default_factory=list)
    functions: Sequence[Function] = field(default_factory=list)
    number: int = 0  # its place among the modules of its run, which leads back to its code

    @property
    def is_whole_input(self) -> bool:
        last_part = self.input.rstrip("/").rpartition("/")[2]
        return last_part in (self.name, "-") or self.input == self.name


class Occurrence(NamedTuple):
    module: Module
    function: Function
    finding: Finding


@dataclass(frozen=True)
class Report:
    schema: int = SCHEMA
    modules: Sequence[Module] = field(default_factory=list)

    def placed_functions(self) -> Iterator[tuple[Module, Function]]:
        for module in self.modules:
            for function in module.functions:
                yield module, function

    def located(self) -> Iterator[Occurrence]:
        for module, function in self.placed_functions():
            for finding in function.findings:
                yield Occurrence(module, function, finding)

    @property
    def functions(self) -> Sequence[Function]:
        return [function for _, function in self.placed_functions()]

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
            where = module.input if module.is_whole_input else f"{module.input}: {module.name}"
            if module.skipped:
                lines.append(f"{where}: {module.skipped}")
            if module.unparsed:
                lines.append(f"{where}: cannot parse {len(module.unparsed)} line(s), first `{module.unparsed[0]}`")
        return lines

    def with_each_function(self, changed: Callable[[Module, Function], Function]) -> Self:
        modules = [
            replace(module, functions=[changed(module, function) for function in module.functions])
            for module in self.modules
        ]
        return replace(self, modules=modules)

    def with_note(self, note: str) -> Self:
        """Return the report with a note on the whole of it, which the first module carries."""
        noted = [replace(module, notes=[*module.notes, note]) for module in self.modules[:1]]
        return replace(self, modules=[*noted, *self.modules[1:]])


def worst_functions_first(functions: Iterable[tuple[Module, Function]]) -> list[tuple[Module, Function]]:
    """Return those that have findings, by their worst one."""
    found = [(module, function) for module, function in functions if function.findings]
    return sorted(found, key=lambda pair: pair[1].findings[0].weight, reverse=True)
