"""The functions of one module, each diagnosed by itself, so that one that defeats the analysis costs only itself."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from diagnose.analysis import loading
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.loading import Loaded
from diagnose.binary.cubin import Cubin
from diagnose.binary.decoding import Decoding, Wanted
from diagnose.binary.line_table import LineTable
from diagnose.cache import states, witness
from diagnose.engine import diagnosis
from diagnose.engine.jobs import Job, Part, entry_for
from diagnose.fixes import catalogue
from diagnose.fixes.suspects import SuspectTrials
from diagnose.inputs import builds
from diagnose.model import names
from diagnose.model.errors import DiagnoseError, InputError
from diagnose.model.reasons.abi import UNUSED_FRAME
from diagnose.model.report import Function
from diagnose.source.sources import Sources
from diagnose.toolchain import architectures
from diagnose.toolchain.debug_build import DebugBuild


def of_cubins(batch: Sequence[Job], decoding: Decoding, advance: Callable[[float], None]) -> Iterator[Part]:
    loader = loading.Loader(decoding)
    for job, wanted in zip(batch, decoding.wanted, strict=True):
        with witness.watching(functools.partial(states.by_content, built_at=job.built_at)) as seen:
            part = _of_cubin(job, wanted, _counted(loader.functions(wanted), job.step, advance))
        yield replace(part, seen=seen)


def _counted(loaded: Iterable[Loaded], step: float, advance: Callable[[float], None]) -> Iterator[Loaded]:
    for one in loaded:
        yield one
        advance(step)


def _of_cubin(job: Job, wanted: Wanted, loaded: Iterable[Loaded]) -> Part:
    problems: list[str] = []
    trials = SuspectTrials(wanted.cubin, job.options.ptxas)
    # This needs no instructions, and fills the time that nvdisasm takes to print them.
    with _noting(problems):
        catalogue.every_fix()
        trials.start_early(wanted.functions)
    sources = _sources(job, functools.partial(_debug_build, job, wanted.cubin))
    return _part(job, loaded, sources, trials, problems, has_line_info=wanted.cubin.has_line_info)


def _debug_build(job: Job, cubin: Cubin) -> DebugBuild | None:
    try:
        build = job.build or builds.behind_binary(LineTable(cubin).files(), job.arch, job.options, job.input_file)
    except InputError:
        return None  # a binary is still diagnosed beside a database that cannot be used
    return DebugBuild(build, job.path.with_suffix(".debug"), job.options.timeout) if build else None


def _sources(job: Job, debug_build: Callable[[], DebugBuild | None] | None = None) -> Sources:
    return Sources(
        job.options.source_roots,
        job.main_source,
        job.source_text,
        job.built_at,
        libraries=job.options.libraries,
        system_folders=job.build.system_folders if job.build else (),
        debug_build=debug_build,
    )


def of_listing(job: Job) -> list[Part]:
    modules = list(loading.from_listing(job.path.read_text(encoding="utf-8")))
    if not any(one.section.operations or one.section.unparsed for loaded in modules for one in loaded):
        return [Part(problem="the listing holds no instructions")]
    return [replace(_listed_part(job, loaded), arch=loaded[0].section.arch or None) for loaded in modules]


def _listed_part(job: Job, loaded: list[Loaded]) -> Part:
    if arch := loaded[0].section.arch:
        if not architectures.selects(job.options.archs, arch):
            return Part()
        if problem := architectures.too_old(arch):
            return Part(problem=problem)
    selected = [one for one in loaded if names.matches(job.options.kernels, one.facts.symbol)]
    cut = [one.facts.symbol for one in selected if one.section.is_cut_short]
    problems = [f"truncated: the listing ends inside {_readable(symbol)}" for symbol in cut]
    has_line_info = any(any(one.section.positions) for one in selected)
    part = _part(job, selected, _sources(job), None, problems, has_line_info=has_line_info)
    return replace(part, unselected=len(loaded) - len(selected))


def _part(
    job: Job,
    loaded: Iterable[Loaded],
    sources: Sources,
    trials: SuspectTrials | None,
    problems: list[str],
    *,
    has_line_info: bool,
) -> Part:
    functions: list[Function] = []
    unparsed: list[str] = []
    kept: list[Loaded] = []
    with _noting(problems):
        for one in loaded:
            unparsed += one.section.unparsed
            if job.keeps_code and one.section.operations:
                kept.append(one)
            if not one.facts.uses_local_memory:
                functions.append(entry_for(one.facts))
                continue
            with _noting(problems, one.facts.symbol):
                functions.append(diagnosis.diagnosed(AnalysedCode(*one), sources, trials))
    notes = list(_source_notes(functions, sources, job.built_at, has_line_info=has_line_info))
    return Part(functions, notes, unparsed, problems[0] if problems else None, kept, has_line_info=has_line_info)


@contextlib.contextmanager
def _noting(problems: list[str], symbol: str = "") -> Iterator[None]:
    try:
        yield
    except DiagnoseError as error:
        problems.append(str(error))
    except Exception as error:
        where = f" in {_readable(symbol)}" if symbol else ""
        problems.append(f"internal error{where}, please report it: {type(error).__name__}: {error}")


def _readable(symbol: str) -> str:
    return names.shorten(names.demangle(symbol))


def _source_notes(
    functions: list[Function], sources: Sources, built_at: float | None, *, has_line_info: bool
) -> Iterator[str]:
    findings = [finding for function in functions for finding in function.findings]
    blamed = {finding.location.file for finding in findings if finding.location}
    if not has_line_info and not all(finding.has_reason(UNUSED_FRAME) for finding in findings):
        for remedy in dict.fromkeys(function.terms.get_line_info for function in functions if function.findings):
            yield f"there is no line info; {remedy}, which leaves the code as it is, for lines and names"
    for recorded in sorted(sources.stale):
        remedy = "rebuild, or check out the version that was built"
        yield f"{sources.shown(recorded)} no longer matches the binary, so its text is not shown; {remedy}"
    for recorded in sorted(sources.missing):
        if sources.shown(recorded) in blamed:
            yield f"{sources.shown(recorded)} was not found; if it has moved, give its folder with --source-root"
    if built_at:
        for shown in sorted(sources.modified_after(built_at) & blamed):
            yield f"{shown} was modified after the binary was built; its lines still fit, but may have changed"
