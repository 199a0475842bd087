"""The Python API: the report's data, with the methods that need its code or its wording."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from diagnose.compare import gate
from diagnose.engine import pipeline
from diagnose.engine.module_code import ModuleCode
from diagnose.inputs import kernel_objects
from diagnose.inputs.discover import Discovery
from diagnose.inputs.kernel_objects import Compiled
from diagnose.model import reasons, report
from diagnose.model.errors import InputError
from diagnose.model.finding import Finding
from diagnose.model.lazy import LazyModule
from diagnose.model.options import Options
from diagnose.report import headlines, json_report, text, wording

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
    source: str = "",
    ptxas: str | os.PathLike[str] = "",
    verify: bool = False,
    cache: bool = True,
    jobs: int = 1,
) -> Report:
    """Diagnose a path, bytes, CUDA or PTX text, or a kernel of cuda.core, Triton, CuTe DSL, Numba, Warp or CuPy.

    `source` is the string that NVRTC compiled the code from, for the report to quote.
    `flags` go to the compiler for CUDA source. `jobs` above 1 forks worker processes.
    Raises `InputError` if nothing could be analysed; if only a part could not, `report.problems` lists it.
    """
    options = Options(
        archs=_tuple(arch),
        kernels=_tuple(kernel),
        compiler_flags=_tuple(flags),
        source_roots=(Path(source_root),) if source_root else (),
        ptxas=os.fsdecode(ptxas),
        cache=cache,
        jobs=max(1, jobs),
        shows_code=jobs < 2,
    )
    if isinstance(code, str) and ("\n" in code or "__global__" in code):
        with tempfile.TemporaryDirectory(prefix="why-local-") as folder:  # compilers and trials need a file
            path = Path(folder, "source.cu")
            path.write_text(code, encoding="utf-8")
            return _report(pipeline.Found("<string>", list(Discovery(options).of_path(str(path)))), options, verify)
    if isinstance(code, str | os.PathLike):
        return _report(os.fsdecode(code), options, verify)
    if isinstance(code, bytes | bytearray | memoryview):
        return _report(_found("<bytes>", [Compiled(bytes(code))], source, options), options, verify)
    compiled = kernel_objects.code_of(code, options.archs)
    if compiled[0].kernel and not options.kernels:
        options = options._replace(kernels=(compiled[0].kernel,))
    return _report(_found(f"<{type(code).__name__}>", compiled, source, options), options, verify)


def _report(given: pipeline.Input, options: Options, verify: bool) -> Report:
    run = pipeline.diagnose([given], options)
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
        titles = dict.fromkeys(headlines.title(finding) for finding in failing)
        complaints = [f"local memory is used: {', '.join(titles)}", *complaints]
    if complaints:
        raise AssertionError("\n".join([*complaints, "", str(found)]))
    return found


def _tuple(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _found(name: str, compiled: list[Compiled], source: str, options: Options) -> pipeline.Found:
    units = []
    for code, record, _ in compiled:
        with_source = record._replace(source_text=source or record.source_text)
        units += [unit._replace(record=with_source) for unit in Discovery(options).of_bytes(name, code)]
    return pipeline.Found(name, units)


def _with_code(module: report.Module, code: ModuleCode) -> Module:
    functions = [Function(**vars(function)) for function in module.functions]
    for function in functions:
        object.__setattr__(function, "_code", code)
    return Module(**{**vars(module), "functions": functions})
