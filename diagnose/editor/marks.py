"""From a report to what the editor shows. This runs in the worker, in the checkout's root."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from diagnose.editor import compile_errors, hover
from diagnose.editor.kernels import Kernels
from diagnose.editor.messages import Inspection, KernelFigures, Level, Mark, ProvedFix, Target, with_real_path
from diagnose.engine.pipeline import Run
from diagnose.model.evidence import Location
from diagnose.model.finding import Finding
from diagnose.model.phrases import count
from diagnose.model.trial import Advice
from diagnose.report import autotuning, diagnostic, groups, speech, wording
from diagnose.report.groups import Group
from diagnose.report.page import visible
from diagnose.source import files

_MOST_PROBLEMS = 3


def inspection(run: Run, kernels: Kernels, target: Target) -> Inspection:
    report = wording.worded(run.report)
    tables = {id(function): table for table in autotuning.tables(report) for function in table.functions}
    marks = []
    unplaced = 0
    for group in groups.grouped(report, lambda _: True):
        module, function, finding = group.worst
        kernel = kernels.get((module.number, function.symbol))
        location = finding.location or (kernel.location if kernel else None)
        if location is None:
            unplaced += 1
        elif location.text is not None:
            marks.append(_finding_mark(group, location, tables.get(id(function))))
        elif files.read(Path(location.file)):
            marks.append(_outdated(location.file))
    problems = []
    if target.is_build:
        problems += report.problems[:_MOST_PROBLEMS]
        if unplaced:
            problems.append(f"{count(unplaced, 'finding has', 'findings have')} no source line; build with -lineinfo")
    else:
        marks += compile_errors.of(run, target.inputs[0])
    figures = list(kernels.values())
    return Inspection(marks, figures, _texts(marks, figures), [visible(problem) for problem in problems])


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
    related = diagnostic.related(finding, most_sites=None)
    return Mark(
        location=with_real_path(location),
        level=_level(finding),
        message=visible(said.message),
        reason=said.reason if finding.location else None,
        variable=finding.variable,
        code=said.title,
        hover=hover.markdown(said, table, speech.lesson_of(finding.record, finding.language)),
        related=[(with_real_path(label.location), visible(label.text)) for label in related],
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
    return Mark(with_real_path(Location(file, 1)), "information", message)
