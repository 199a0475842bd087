"""What the page knows of the whole report, and of each kernel in its list."""

import hashlib
import shlex
from collections import Counter
from pathlib import Path
from typing import Any

from diagnose.engine import views
from diagnose.engine.pipeline import Run
from diagnose.engine.views import FunctionView
from diagnose.model import keys, names, reasons
from diagnose.model.report import Function, Module, Report
from diagnose.report import autotuning, diagnostic, groups, speech, summary
from diagnose.report.diagnostic import Remark
from diagnose.report.html import finding_data
from diagnose.report.html.code_data import CodeData
from diagnose.report.page import visible

# A library has millions of instructions, so only its worst functions bring their code.
_DEFAULT_WITH_CODE = 20
_MOST_INSTRUCTIONS = 250_000
_MOST_LISTED = 3_000
_LONGEST_TITLE = 200
_ID_LENGTH = 8

Placed = tuple[Module, Function]


def of(run: Run, top: int | None) -> dict[str, Any]:
    report = run.report
    ranked = sorted(groups.worst_first(report), key=lambda pair: _rank(pair[1]), reverse=True)
    with_code = {id(view.function): view for view in views.of(run, _chosen_for_code(ranked, top))}
    listed = [pair for rank, pair in enumerate(ranked) if rank < _MOST_LISTED or id(pair[1]) in with_code]
    shown_reasons = {f.reason for _, function in listed for f in function.findings if groups.is_shown(f)}
    language = speech.main_language(report)
    inputs = dict.fromkeys(Path(module.input).name for module in report.modules)
    return {
        "title": visible(", ".join(inputs)[:_LONGEST_TITLE]),
        "overview": "; ".join(filter(None, (summary.overview(report), diagnostic.against_baseline(report)))),
        "problems": [visible(problem) for problem in report.problems],
        "remarks": [finding_data.remark(remark) for remark in _remarks(report, len(listed), len(ranked))],
        "tables": [_table(table) for table in autotuning.tables(report)],
        "largestStack": visible(summary.largest_stack(report)),
        "reasons": [
            {"name": name, "cause": reason.cause, "lesson": speech.lesson_of(reason, language).paragraphs}
            for name, reason in reasons.BY_NAME.items()
            if name in shown_reasons
        ],
        "kernels": [
            {"id": identity, **_kernel(module, function, with_code.get(id(function)))}
            for identity, (module, function) in zip(_identities(listed), listed, strict=True)
        ],
    }


def _cost(function: Function) -> float:
    return sum(finding.cost for finding in function.findings if groups.is_shown(finding))


def _rank(function: Function) -> tuple[int, int, float]:
    """A profile's measurements come before the estimate."""
    worst = function.findings[0]
    return worst.stall_samples or 0, worst.executed or 0, _cost(function)


def _remarks(report: Report, listed: int, ranked: int) -> list[Remark]:
    remarks = diagnostic.on_report(report)
    if listed < ranked:
        remarks.append(Remark("note", f"only the {listed:,} worst of {ranked:,} functions are listed"))
    return remarks


def _table(table: autotuning.Table) -> dict[str, Any]:
    rows = [[visible(cell if isinstance(cell, str) else cell[0]) for cell in row] for row in table.rows]
    return {"title": visible(table.title), "heading": [visible(name) for name in table.heading], "rows": rows}


def _chosen_for_code(ranked: list[Placed], top: int | None) -> list[Placed]:
    """Take the worst instance of each template first, so that the page shows different kernels."""
    worst = {names.family(function.name): function for _, function in reversed(ranked)}
    ordered = sorted(ranked, key=lambda pair: worst[names.family(pair[1].name)] is not pair[1])
    most = _DEFAULT_WITH_CODE if top is None else top
    chosen: list[Placed] = []
    instructions = 0
    for module, function in ordered[: most or None]:
        if instructions + function.instructions <= _MOST_INSTRUCTIONS or not chosen:
            chosen.append((module, function))
            instructions += function.instructions
    return chosen


def _identities(listed: list[Placed]) -> list[str]:
    """Return what stands for each kernel in the page's address. It is the same in the page of the next build."""
    seen = Counter[str]()
    identities = []
    for module, function in listed:
        key = f"{module.arch} {keys.of_function(function)}"
        seen[key] += 1
        identities.append(hashlib.sha256(visible(f"{key} {seen[key]}").encode()).hexdigest()[:_ID_LENGTH])
    return identities


def _kernel(module: Module, function: Function, view: FunctionView | None) -> dict[str, Any]:
    name = groups.short_name(module, function)
    shown = list(filter(groups.is_shown, function.findings))
    code = CodeData(view) if view else None
    facts = [f"cost {_cost(function):,.0f}", f"{function.frame_bytes:,} B", module.arch]
    if code:
        facts.append("with SASS")
    return {
        "name": visible(name),
        "fullName": visible(function.name) if "…" in name else None,
        "spellings": [visible(spelling) for spelling in names.spellings(function.symbol)],
        "arch": module.arch,
        "configuration": visible(autotuning.described(function)),
        "summary": ", ".join(filter(None, facts)),
        "vitals": visible(f"{module.arch or 'unknown architecture'}, in {module.name}: {diagnostic.vitals(function)}"),
        "frames": finding_data.frames(function),
        "findings": [finding_data.of(finding, code) for finding in shown],
        "remarks": [finding_data.remark(remark) for remark in diagnostic.on_function(module, function)],
        "code": code.whole() if code else None,
        "optionsForCode": None if code else visible(f"--kernel {shlex.quote(name)}"),
    }
