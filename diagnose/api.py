"""The Python API: the report's data, with the methods that need its code or its wording."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from diagnose.compare import gate
from diagnose.engine import pipeline
from diagnose.engine.module_code import ModuleCode
from diagnose.inputs import kernel_objects
from diagnose.model import reasons, report
from diagnose.model.errors import InputError
from diagnose.model.finding import Finding
from diagnose.model.lazy import LazyModule
from diagnose.model.options import Options
from diagnose.report import json_report, text, wording

if TYPE_CHECKING:
    import networkx

    from diagnose.analysis import graphs
    from diagnose.analysis.code import AnalysedCode
    from diagnose.engine import verification, views
else:
    graphs = LazyModule("diagnose.analysis.graphs")
    verification = LazyModule("diagnose.engine.verification")
    views = LazyModule("diagnose.engine.views")

__all__ = ["Finding", "Function", "Module", "Report", "assert_no_local_memory", "diagnose"]
Names = str | Iterable[str]


@dataclass(frozen=True)
class Function(report.Function):
    _code: ClassVar[ModuleCode | None] = None  # set on each instance; no field, so it stays out of the JSON

    def control_flow_graph(self) -> "networkx.DiGraph[int]":
        """Return the basic blocks, keyed by address, with their loop depth and live registers."""
        return graphs.control_flow(self.analysed_code())

    def live_register_graph(self) -> "networkx.DiGraph[int]":
        """Return the instructions, keyed by address, with an edge from each value's maker to each reader."""
        return graphs.live_registers(self.analysed_code())

    def analysed_code(self) -> "AnalysedCode":
        if self._code is None:
            raise InputError(f"this entry does not hold the code of {self.name}; diagnose the binary")
        return views.analysed(self._code, [self.symbol])[0]


@dataclass(frozen=True)
class Module(report.Module):
    if TYPE_CHECKING:
        functions: Sequence[Function] = ()


@dataclass(frozen=True)
class Report(report.Report):
    if TYPE_CHECKING:
        modules: Sequence[Module] = ()

        @property
        def functions(self) -> Sequence[Function]: ...

    def to_json(self) -> str:
        return json_report.dumps(self)

    def __str__(self) -> str:
        return text.render(self).plain()

    def _repr_html_(self) -> str:
        return text.render(self).html()


def diagnose(
    code: object,
    *,
    kernel: Names = (),
    arch: Names = (),
    flags: Names = (),
    source_root: str | os.PathLike[str] | None = None,
    verify: bool = False,
    jobs: int = 1,
) -> Report:
    """Diagnose a path, bytes, or a compiled kernel of cuda.core, Triton, Numba or CuPy.

    `flags` go to the compiler for a .cu file. `jobs` above 1 forks worker processes.
    Raises `InputError` if nothing could be analysed; if only a part could not, `report.problems` lists it.
    """
    options = Options(
        archs=_tuple(arch),
        kernels=_tuple(kernel),
        compiler_flags=_tuple(flags),
        source_roots=(Path(source_root),) if source_root else (),
        jobs=max(1, jobs),
        shows_code=jobs < 2,
    )
    run = pipeline.diagnose(_inputs(code), options)
    if run.report.problems and not run.report.functions:
        raise InputError(run.report.problems[0])
    found = verification.verified(run, options).report if verify else run.report
    return Report(modules=[_with_code(module, run.code_of(module)) for module in wording.worded(found).modules])


def assert_no_local_memory(code: object, *, allow: Names = (), **options: Any) -> Report:
    """Fail a test, with the diagnosis, if the code uses local memory for any cause or reason not in `allow`."""
    __tracebackhide__ = True
    allowed = reasons.checked_names(_tuple(allow), "allow")
    found = diagnose(code, **options)
    failing = [f for f in found.findings if gate.trips(f, (reasons.ANY,)) and not f.matches(allowed)]
    complaints = found.problems
    if failing:
        titles = dict.fromkeys(wording.title(finding) for finding in failing)
        complaints = [f"local memory is used: {', '.join(titles)}", *complaints]
    if complaints:
        raise AssertionError("\n".join([*complaints, "", str(found)]))
    return found


def _tuple(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _inputs(code: object) -> list[pipeline.Input]:
    if isinstance(code, str | os.PathLike):
        return [os.fsdecode(code)]
    if isinstance(code, bytes | bytearray | memoryview):
        return [("<bytes>", bytes(code))]
    return [(f"<{type(code).__name__}>", data) for data in kernel_objects.code_of(code)]


def _with_code(module: report.Module, code: ModuleCode) -> Module:
    functions = [Function(**vars(function)) for function in module.functions]
    for function in functions:
        object.__setattr__(function, "_code", code)
    return Module(**{**vars(module), "functions": functions})
