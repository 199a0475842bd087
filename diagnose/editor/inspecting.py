"""From a report to what the editor shows. This runs in the worker, in the checkout's root."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from diagnose.binary.cubin import Cubin
from diagnose.binary.line_table import LineTable
from diagnose.editor import hover
from diagnose.editor.messages import Inspection, KernelFigures, Level, Mark, ProvedFix, Target
from diagnose.engine.pipeline import Run
from diagnose.model.errors import DiagnoseError
from diagnose.model.evidence import Location
from diagnose.model.finding import Finding
from diagnose.model.phrases import count
from diagnose.model.report import Function, Module, Report
from diagnose.model.trial import Advice
from diagnose.report import autotuning, diagnostic, groups, speech
from diagnose.report.groups import Group
from diagnose.report.page import visible
from diagnose.source import files
from diagnose.source.sources import Sources

# nvcc and NVRTC write `a.cu(3): error: …`; the preprocessor and clang write `a.cu:3:10: fatal error: …`.
_COMPILE_ERROR = re.compile(r": (?P<file>[^:]+?)(?:\((?P<line>\d+)\)|:(?P<other_line>\d+)(?::\d+)?): (?P<text>.*)")
_MOST_PROBLEMS = 3


def inspection(report: Report, kernels: Sequence[KernelFigures], target: Target) -> Inspection:
    marks = []
    unplaced = 0
    tables = {id(function): table for table in autotuning.tables(report) for function in table.functions}
    for group in groups.grouped(report, lambda _: True):
        location = group.worst.finding.location
        if location is None:
            unplaced += 1
        elif location.text is not None:
            marks.append(_finding_mark(group, location, tables.get(id(group.worst.function))))
        elif files.read(Path(location.file)):
            marks.append(_outdated(location.file))
    problems = report.problems[:_MOST_PROBLEMS] if target.is_build else []
    if not target.is_build:
        marks += [mark for module in report.modules for mark in _errors(module, target.inputs[0])]
    if unplaced:
        problems.append(f"{count(unplaced, 'finding has', 'findings have')} no source line; build with -lineinfo")
    return Inspection(marks, kernels, _texts(marks, kernels), [visible(problem) for problem in problems])


def _real(location: Location) -> Location:
    return replace(location, file=str(Path(location.file).resolve()))


def _texts(marks: Sequence[Mark], kernels: Sequence[KernelFigures]) -> dict[Path, str]:
    paths = {Path(kernel.location.file) for kernel in kernels}
    for mark in marks:
        paths.add(Path(mark.location.file))
        paths.update(Path(location.file) for location, _ in mark.related)
        paths.update(Path(replacement.file) for fix in mark.fixes for replacement in fix.replacements)
    return {path: file.text for path in paths if (file := files.read(path))}


def _finding_mark(group: Group, location: Location, table: autotuning.Table | None) -> Mark:
    module, function, finding = group.worst
    notes = [f"in `{group.kernel}`, the worst of {group.spread}" if group.spread else f"in `{group.kernel}`"]
    notes += [remark.text for remark in diagnostic.on_function(module, function)]
    said = diagnostic.of(finding, notes)
    return Mark(
        location=_real(location),
        level=_level(finding),
        message=visible(said.message),
        reason=said.reason,
        variable=finding.variable,
        code=said.title,
        hover=hover.markdown(said, table, speech.lesson_of(finding.record, finding.language)),
        related=[(_real(label.location), visible(label.text)) for label in said.labels if not label.is_primary],
        fixes=[_proved_fix(fix) for fix in finding.fixes if fix.verified and fix.edits],
    )


def _level(finding: Finding) -> Level:
    if finding.allowed:
        return "allowed"
    return "information" if finding.harmless else "warning"


def _proved_fix(fix: Advice) -> ProvedFix:
    title = fix.summary[:1].upper() + fix.summary[1:]
    if fix.risk:
        title += f" (unsafe: {fix.risk})"
    if fix.doubt:
        title += f" (may be slower: {fix.doubt})"
    replacements = [replace(edit, file=str(Path(edit.file).resolve())) for edit in fix.edits]
    return ProvedFix(visible(title), fix.safe and not fix.doubt, replacements)


def _outdated(file: str) -> Mark:
    message = "this file has changed since the build, so its findings are not shown; build again"
    return Mark(_real(Location(file, 1)), "information", message)


def _errors(module: Module, source: Path) -> Iterator[Mark]:
    """Put the compiler's error on its line. The file that was compiled gets it too, if that line is in another."""
    if not module.skipped:
        return
    top = Location(str(source), 1)
    match = _COMPILE_ERROR.search(module.skipped)
    if not match or not files.read(Path(match["file"])):
        yield Mark(top, "error", visible(module.skipped))
        return
    place = _real(Location(match["file"], int(match["line"] or match["other_line"])))
    text = visible(match["text"].removeprefix("error: "))
    yield Mark(place, "error", text)
    if place.file != top.file:
        yield Mark(top, "error", f"{visible(Path(place.file).name)} does not compile: {text}", related=[(place, text)])


def kernel_figures(run: Run) -> list[KernelFigures]:
    figures: list[KernelFigures] = []
    for module in run.report.modules:
        with contextlib.suppress(DiagnoseError, OSError):  # the report says what is wrong with this module
            figures += _kernels_of(run, module)
    return figures


def _kernels_of(run: Run, module: Module) -> Iterator[KernelFigures]:
    """A kernel without local memory is never disassembled, so its line comes straight from the line table."""
    held = run.code_of(module)
    data = held.unit.load() if held.has_line_info and module.functions else None
    if not isinstance(data, bytes):
        return
    cubin = Cubin(data)
    table = LineTable(cubin)
    sources = Sources(held.options.source_roots, held.unit.source)
    kernels = {function.symbol: function for function in module.functions if function.is_kernel}
    for facts in cubin.functions:
        opening = table.positions(facts, [0])[0] if facts.symbol in kernels else None
        if opening and sources.file(opening[-1][0]):
            function = kernels[facts.symbol]
            name = visible(diagnostic.heading(module, function))
            weight = function.frame_bytes, function.registers or 0
            yield KernelFigures(_real(sources.location(*opening[-1])), name, weight, _figures(module, function))


def _figures(module: Module, function: Function) -> str:
    spills = f"{function.spill_store_bytes} B spill stores, {function.spill_load_bytes} B spill loads"
    if not function.spill_store_bytes and not function.spill_load_bytes:
        spills = "no spills"
    return f"{module.arch}: {function.registers} registers, {function.frame_bytes} B frame, {spills}"
