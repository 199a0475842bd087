"""From inputs to a report: discover, compile, plan the jobs, run them, and put their parts together."""

import contextlib
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from diagnose.cache import witness
from diagnose.engine import batches, scheduler
from diagnose.engine.module_code import ModuleCode
from diagnose.engine.planner import Planner
from diagnose.engine.results import Results
from diagnose.engine.selection import Selection
from diagnose.inputs.discover import Discovery
from diagnose.inputs.unit import Unit
from diagnose.model.errors import DiagnoseError, InputError
from diagnose.model.options import Options
from diagnose.model.report import Module, Report
from diagnose.toolchain import parallel


class Found(NamedTuple):
    """Units that the caller has found itself, and what the report calls them."""

    name: str
    units: Sequence[Unit]
    notes: Sequence[str] = ()


Input = str | tuple[str, bytes] | Found  # a path as typed, or a name and its contents
Progress = Callable[[float, int], None]  # steps done, and in all


class Run(NamedTuple):
    """A report that is not worded yet, and the code behind each of its modules."""

    report: Report
    codes: Sequence[ModuleCode]

    def code_of(self, module: Module) -> ModuleCode:
        return self.codes[module.number]


def diagnose(inputs: Sequence[Input], options: Options, progress: Progress | None = None) -> Run:
    selection = Selection(options)
    found = [discovered(given, options) for given in inputs]
    units = [(one.name, unit) for one in found for unit in one.units if selection.takes(unit.arch)]
    results = Results(options)
    to_compile = [unit for _, unit in units if unit.build or (unit.ptx and not results.may_hold(unit))]
    if any(unit.build for unit in to_compile):
        witness.doubt()  # only the preprocessor can tell which headers a source would find next time
    done = 0.0

    def advance(steps: float = 1) -> None:
        nonlocal done
        done += steps
        if progress:
            progress(done, len(units) + len(to_compile))

    # Sources and PTX go through their compilers side by side, before any worker is forked.
    if to_compile:
        parallel.each(_compile, to_compile, options.jobs, advance)
    with tempfile.TemporaryDirectory(prefix="why-local-") as scratch:
        planner = Planner(options, selection, results, Path(scratch), advance)
        scheduler.run(batches.of(planner.tasks(units), options.jobs), options.jobs, advance)
    drafts = planner.drafts
    for draft in drafts:
        if draft.keys:
            results.save(draft.keys, draft.parts, draft.code.unit.built_at)
    results.trim()
    modules = [draft.finished(number) for number, draft in enumerate(drafts)]
    report = selection.report(modules)
    for note in (note for one in found for note in one.notes):
        report = report.with_note(note)
    return Run(report, [draft.code for draft in drafts])


def discovered(given: Input, options: Options) -> Found:
    if isinstance(given, Found):
        found = given
    elif isinstance(given, str):
        discovery = Discovery(options)
        found = Found(given, list(discovery.of_path(given)), discovery.notes)
    else:
        found = Found(given[0], list(Discovery(options).of_bytes(*given)))
    return found if found.units else found._replace(units=[Unit(Path(found.name).name or found.name, None, _no_code)])


def _no_code() -> bytes:
    raise InputError("holds no CUDA code")


def _compile(unit: Unit) -> None:
    with contextlib.suppress(DiagnoseError, OSError):  # loading it again reports the same error
        unit.load()
