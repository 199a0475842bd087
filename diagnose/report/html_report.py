"""One self-contained page. The data goes in as JSON, and report.js builds the page from it as text nodes."""

import base64
import hashlib
import json
from pathlib import Path
from typing import Any

from diagnose.analysis import pressure
from diagnose.engine import views
from diagnose.engine.pipeline import Run
from diagnose.engine.views import FunctionView
from diagnose.model import names
from diagnose.model.finding import Finding
from diagnose.model.report import Function, Module
from diagnose.report import diagnostic, groups, review, summary, text, wording
from diagnose.report.page import visible

# A library has millions of instructions, so only its worst functions bring their code.
_DEFAULT_WITH_CODE = 20
_MOST_INSTRUCTIONS = 250_000
_MOST_LISTED = 3_000
_CONTEXT = 2  # source lines around each one that has code


def _finding(finding: Finding) -> dict[str, Any]:
    at = finding.location
    return {
        "cause": finding.cause,
        "reason": finding.reason,
        "message": visible(finding.message),
        "label": visible(wording.label(finding)),
        "place": at and [visible(review.repository_path(at.file)), at.line],
        "line": at
        and at.text
        and [
            at.text[: (at.column or 1) - 1].lstrip(),
            at.text[(at.column or 1) - 1 : (at.end_column or 1) - 1],
            at.text[(at.end_column or 1) - 1 :],
        ],
        "notes": [visible(note) for note in finding.notes],
        "fixes": [[visible(fix.summary), fix.verified, fix.result] for fix in finding.fixes],
        "harmless": finding.harmless or finding.allowed,
        "change": finding.change,
    }


def _function(module: Module, function: Function, mapped: FunctionView | None) -> dict[str, Any]:
    shown = [finding for finding in function.findings if groups.is_shown(finding)]
    number = {id(finding): index for index, finding in enumerate(shown)}
    frames = [
        [
            visible(frame.frame),
            [
                [start, end, f and f.cause, f and (f.variable or f.reason), number.get(id(f))]
                for start, end, f in diagnostic.frame_parts(function, frame)
            ],
        ]
        for frame in function.frames
    ]
    return {
        "name": visible(groups.short_name(module, function)),
        "full": visible(function.name[:600]),
        "arch": module.arch,
        "vitals": text.vitals(function),
        "frame": function.frame_bytes,
        "findings": [_finding(finding) for finding in shown],
        "frames": frames,
        "code": mapped and _code(mapped, number),
    }


def _code(mapped: FunctionView, number: dict[int, int]) -> dict[str, Any]:
    code, owners, files, end = mapped.code, mapped.owners(), mapped.files(), pressure.last_instruction(mapped.code)
    places = [mapped.source.shown_line(index) for index in range(end)]
    blamed = [(at.file, at.line) for f in mapped.function.findings for at in (f.location, f.evidence.declaration) if at]
    rows: dict[tuple[str, int], int] = {}
    source: list[list[Any]] = []
    peaks = mapped.line_peaks()
    # Only lines near this function's code go into the page, not the rest of the file.
    near = {
        (file, line + step)
        for file, line in {*filter(None, places), *blamed}
        for step in range(-_CONTEXT, _CONTEXT + 1)
    }
    for file, line in sorted(near):
        found = files.get(file)
        if found and 0 < line <= len(found.lines):
            rows[file, line] = len(source)
            source.append(
                [
                    visible(review.repository_path(file)),
                    line,
                    visible(found.line(line).expandtabs(4)[:400]),
                    peaks.get((file, line)),
                ]
            )
    addresses = code.section.addresses
    return {
        "limit": mapped.limit,
        "address": addresses[:end],
        "text": [visible(operation.compact_text) for operation in code.operations[:end]],
        "live": pressure.curve(code)[:end],
        "row": [rows.get(place, -1) if place else -1 for place in places],
        "owner": {i: number[id(owners[a])] for i, a in enumerate(addresses) if a in owners and id(owners[a]) in number},
        "calls": list(code.flow.calls),
        "source": source,
    }


def _with_code(run: Run, pairs: list[tuple[Module, Function]], top: int | None) -> dict[int, FunctionView]:
    """Take the worst instance of each template first, so that the page shows different kernels."""
    modules = {id(function): module for module, function in pairs}
    functions = [function for _, function in pairs]
    firsts = {names.family(function.name): function for function in reversed(functions)}
    ordered = sorted(functions, key=lambda function: firsts[names.family(function.name)] is not function)
    chosen, total = list[Function](), 0
    for function in ordered[: (_DEFAULT_WITH_CODE if top is None else top) or None]:
        if total + function.instructions <= _MOST_INSTRUCTIONS or not chosen:
            chosen.append(function)
            total += function.instructions
    return {id(mapped.function): mapped for mapped in views.of(run, [(modules[id(f)], f) for f in chosen])}


def render(run: Run, top: int | None) -> str:
    report = run.report
    pairs = groups.worst_first(report)
    with_code = _with_code(run, pairs, top)
    listed = [pair for rank, pair in enumerate(pairs) if rank < _MOST_LISTED or id(pair[1]) in with_code]
    notes = [*dict.fromkeys(note for module in report.modules for note in module.notes)]
    notes += [f"Only the {len(listed):,} worst of {len(pairs):,} functions are listed."] * (len(listed) < len(pairs))
    notes += ["Findings that are in the baseline are left out."] * any(not groups.is_shown(f) for f in report.findings)
    data = {
        "title": visible(", ".join(dict.fromkeys(Path(module.input).name for module in report.modules))[:200]),
        "overview": summary.overview(report),
        "stack": visible(summary.largest_stack(report)),
        "totals": summary.totals(report),
        "notes": [visible(note) for note in notes],
        "problems": [visible(problem) for problem in report.problems],
        "lessons": {f.reason: f.record.lesson.paragraphs for f in report.findings},
        "functions": [_function(module, function, with_code.get(id(function))) for module, function in listed],
    }
    style, script = (Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("report.css", "report.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    # With `<` escaped, no text can end the script element or open a comment.
    payload = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>why-local</title>
<style>{style}</style>
<noscript>This report needs JavaScript. It loads nothing from the network.</noscript>
<header></header>
<div id="body"><nav></nav><main></main></div>
<script id="data" type="application/json">{payload}</script>
<script>{script}</script>
</html>
"""
