"""The default report: each function with its diagnostics, or for many functions a summary and the worst findings."""

from diagnose.model.phrases import count, listed
from diagnose.model.report import Function, Module, Report
from diagnose.report import autotuning, diagnostic, groups, summary
from diagnose.report.page import Page

DEFAULT_TOP = 10
_MOST_IN_FULL = 6  # functions with findings, before a summary takes over
_MOST_CLEAN_LINES = 20
_DEFAULT_STACK_LIMIT = 1024  # the driver reserves this much for every context anyway


def render(report: Report, *, verbose: bool = False, top: int | None = None) -> Page:
    page = Page()
    shown = groups.builds(report)
    tables = autotuning.tables(report)
    for table in tables:
        autotuning.write(page, table)
    page.gap()
    if len(shown) > _MOST_IN_FULL or (top and len(report.findings) > top):
        _ranked(page, report, verbose, DEFAULT_TOP if top is None else top)
    else:
        _clean(page, report, {id(function) for table in tables for function in table.functions})
        several = len({(module.input, module.name) for module in report.modules}) > 1
        for builds in shown:
            _in_full(page, builds, verbose, with_place=several)
    page.gap()
    if known := len({finding.fingerprint for finding in report.findings if finding.is_known}):
        page.line(("" if shown else "nothing new; ") + f"{count(known, 'finding is', 'findings are')} in the baseline")
    for note in dict.fromkeys(note for module in report.modules for note in module.notes):
        page.line(("note: ", "bold"), note, hang=6)
    page.trim()
    return page


def heading(module: Module, function: Function) -> str:
    return f"{groups.short_name(module, function)} ({module.arch or 'unknown architecture'})"


def vitals(function: Function) -> str:
    accesses = sum(not access.is_shared for finding in function.findings for access in finding.accesses)
    parts = [
        f"{function.frame_bytes} B frame",
        f"{function.registers} registers",
        count(accesses, "local access", "local accesses"),
    ]
    if function.unbounded_stack:
        parts.append("unbounded stack")
    if function.spill_store_bytes or function.spill_load_bytes:
        parts.append(f"{function.spill_store_bytes} B spill stores, {function.spill_load_bytes} B spill loads")
    return ", ".join([*parts, count(len(function.findings), "cause")])


def _clean(page: Page, report: Report, tabled: set[int]) -> None:
    clean = {
        (module.input, module.arch, function.symbol): (module, function)
        for module in report.modules
        for function in module.functions
        if not function.findings and id(function) not in tabled
    }
    if len(clean) > _MOST_CLEAN_LINES:
        page.line(f"{len(clean):,} functions: ", ("no local memory", "green"))
        return
    for module, function in clean.values():
        registers = f", {function.registers} registers" if function.registers else ""
        callees = f"; its callees take {function.stack_bytes} B of stack" if function.stack_bytes else ""
        page.line((heading(module, function), "bold"), ": ", ("no local memory", "green"), registers, callees)


def _open(page: Page, module: Module, function: Function, *, with_place: bool) -> None:
    place = f"  in {module.name}" if with_place and not function.configuration else ""
    page.gap()
    page.line((heading(module, function), "bold"), f": {vitals(function)}", (place, "dim"), hang=2)
    if function.configuration:
        page.line((f"  with {autotuning.described(function)}", "dim"), hang=4)


def _in_full(page: Page, builds: list[tuple[Module, Function]], verbose: bool, *, with_place: bool) -> None:
    module, function = builds[0]
    _open(page, module, function, with_place=with_place)
    for finding in filter(groups.is_shown, function.findings):
        page.gap()
        diagnostic.write(page, finding, verbose=verbose)
    page.gap()
    diagnostic.frame_map(page, function)
    notes = list(function.notes)
    if (function.stack_bytes or function.frame_bytes) > _DEFAULT_STACK_LIMIT:
        notes.append(summary.reserved_memory(module, function))
    if others := {
        other.arch: f"{other.arch} ({f.frame_bytes} B frame)" for other, f in builds if other.arch != module.arch
    }:
        notes.append(f"the same causes show on {listed(list(others.values()))}; choose one with --arch")
    for note in notes:
        page.line(("note: ", "bold"), note, hang=6)


def _ranked(page: Page, report: Report, verbose: bool, top: int) -> None:
    summary.write(page, report, top)
    ranked = groups.grouped(report, groups.is_shown)
    for group in ranked[: top or None]:
        module, function, finding = group.worst
        _open(page, module, function, with_place=False)
        spread = (f"the worst of {group.spread}",) if group.spread else ()
        diagnostic.write(page, finding, verbose=verbose, extra_notes=spread)
    page.gap()
    shown = f"the top {top} of {len(ranked):,}" if 0 < top < len(ranked) else f"all {len(ranked):,}"
    page.line(
        f"Shown: {shown} distinct findings. ",
        "Drill down with --kernel PATTERN, --arch sm_XX, --cause NAME and --top N (0: all).",
        hang=2,
    )
