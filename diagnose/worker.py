"""The stages put together for one batch of functions. This is what runs in each worker process."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from diagnose.analysis import subject
from diagnose.binary import names
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.errors import DiagnoseError
from diagnose.inputs import discover
from diagnose.model import Function
from diagnose.options import Options

if TYPE_CHECKING:
    from diagnose.analysis.code import Code
    from diagnose.analysis.loading import Loaded
    from diagnose.causes.sources import Sources


class Batch(NamedTuple):
    cubin: Path
    functions: list[FunctionFacts]
    options: Options
    main_source: Path | None
    built_at: float | None  # when the input was written, if that is known


class Result(NamedTuple):
    functions: list[Function]
    notes: list[str]
    unparsed: list[str]
    problem: str | None = None


def entry_for(facts: FunctionFacts) -> Function:
    return Function(
        facts.symbol,
        names.demangle(facts.symbol),
        facts.is_kernel,
        facts.registers,
        facts.frame_bytes,
        facts.stack_bytes,
        facts.unbounded_stack,
        facts.max_threads,
        facts.register_cap,
        facts.instructions,
    )


def run(batch: Batch, keep: "dict[str, Code] | None" = None) -> Result:
    with batch.cubin.open("rb") as file:
        cubin = Cubin(discover.mapped(file))
    try:
        started = subject.start_disassembly(cubin, batch.cubin, batch.functions, batch.options)
    except DiagnoseError as error:
        return Result([], [], [], str(error))
    # The analysis is imported while nvdisasm starts up.
    from diagnose.analysis import loading

    loaded = loading.from_cubin(cubin, batch.cubin, batch.functions, started, batch.options)
    return diagnose_each(loaded, batch.options, batch.main_source, batch.built_at, cubin, keep)


def diagnose_each(
    loaded: "Iterable[Loaded]",
    options: Options,
    main_source: Path | None = None,
    built_at: float | None = None,
    cubin: Cubin | None = None,
    keep: "dict[str, Code] | None" = None,
) -> Result:
    from diagnose.analysis.code import Code
    from diagnose.causes.sources import Sources

    sources, functions, unparsed, problems = Sources(options.source_roots, main_source), [], [], list[str]()
    with _noting(problems):
        for section, facts, context in loaded:
            unparsed += section.unparsed
            with _noting(problems, facts.symbol):
                code = Code(section, facts, context)
                functions.append(_diagnosed(code, sources, cubin))
                if keep is not None:
                    keep[facts.symbol] = code
    notes = list(_source_notes(sources, functions, built_at, cubin))
    return Result(functions, notes, unparsed, next(iter(problems), None))


@contextlib.contextmanager
def _noting(problems: list[str], symbol: str = "") -> Iterator[None]:
    """One function that defeats the analysis must not cost the others."""
    try:
        yield
    except DiagnoseError as error:
        problems.append(str(error))
    except Exception as error:
        where = f" in {names.shorten(names.demangle(symbol))}" if symbol else ""
        problems.append(f"internal error{where}, please report it: {type(error).__name__}: {error}")


def _diagnosed(code: "Code", sources: "Sources", cubin: Cubin | None) -> Function:
    from diagnose.causes import function as causes
    from diagnose.report import wording

    function = entry_for(code.facts)
    causes.fill(function, code, sources)
    if cubin and code.context.ptx and any(finding.evidence.suspects for finding in function.findings):
        from diagnose.experiments import bench, suspects

        suspects.test(bench.Bench(cubin, code.facts, code.context.ptx, bench.Deadline(suspects.SECONDS)), function)
    causes.add_fingerprints(function)
    wording.describe(function)
    return function


def _source_notes(
    sources: "Sources", functions: list[Function], built_at: float | None, cubin: Cubin | None
) -> Iterator[str]:
    findings = [finding for function in functions for finding in function.findings]
    blamed = {finding.location.file for finding in findings if finding.location}
    has_lines = cubin.has_line_info if cubin else bool(blamed)
    if not has_lines and any(finding.reason != "unused-frame" for finding in findings):
        yield "there is no line info; rebuild with -lineinfo, which leaves the code as it is, for lines and names"
    for recorded in sorted(sources.stale):
        remedy = "rebuild, or check out the version that was built"
        yield f"{sources.shown(recorded)} no longer matches the binary, so its text is not shown; {remedy}"
    for recorded in sorted(sources.missing):
        if sources.shown(recorded) in blamed:
            yield f"{sources.shown(recorded)} was not found; if it has moved, give its folder with --source-root"
    for shown in sorted(sources.modified_after(built_at) & blamed) if built_at else ():
        yield f"{shown} was modified after the binary was built; its lines still fit, but may have changed"
