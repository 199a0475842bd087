"""The default report: each function with its diagnostics, or for many functions a summary and the worst findings."""

from diagnose.binary import names
from diagnose.model import Function, Module, Report
from diagnose.report import diagnostic, groups, summary
from diagnose.report.page import Page
from diagnose.report.phrases import count

DEFAULT_TOP = 10
_MOST_IN_FULL = 6  # functions with findings, before a summary takes over
_MOST_CLEAN_LINES = 20
_DEFAULT_STACK_LIMIT = 1024  # the driver reserves this much for every context anyway


def render(report: Report, *, verbose: bool = False, top: int | None = None) -> Page:
    page = Page()
    shown = [function for function in report.functions if any(map(groups.is_shown, function.findings))]
    if len(shown) > _MOST_IN_FULL or (top and len(report.findings) > top):
        _ranked(page, report, verbose, DEFAULT_TOP if top is None else top)
    else:
        _in_full(page, report, verbose)
    page.gap()
    if known := sum(not groups.is_shown(finding) for finding in report.findings):
        page.line(("" if shown else "nothing new; ") + f"{count(known, 'finding is', 'findings are')} in the baseline")
    for note in dict.fromkeys(note for module in report.modules for note in module.notes):
        page.line(("note: ", "bold"), note, hang=6)
    page.trim()
    return page


def heading(module: Module, function: Function) -> str:
    return f"{names.shorten(function.name)} ({module.arch or 'unknown architecture'})"


def vitals(function: Function) -> str:
    accesses = sum(not access.is_shared for finding in function.findings for access in finding.accesses)
    parts = [
        f"{function.frame_bytes} B frame",
        f"{function.registers} registers",
        count(accesses, "local access", "local accesses"),
    ]
    parts += ["unbounded stack"] * function.unbounded_stack
    if function.spill_store_bytes or function.spill_load_bytes:
        parts.append(f"{function.spill_store_bytes} B spill stores, {function.spill_load_bytes} B spill loads")
    return ", ".join([*parts, count(len(function.findings), "cause")])


def _in_full(page: Page, report: Report, verbose: bool) -> None:
    clean = [(module, function) for module in report.modules for function in module.functions if not function.findings]
    several = len({(module.input, module.name) for module in report.modules}) > 1
    for module, function in clean if len(clean) <= _MOST_CLEAN_LINES else ():
        registers = f", {function.registers} registers" if function.registers else ""
        callees = f"; its callees take {function.stack_bytes} B of stack" if function.stack_bytes else ""
        page.line((heading(module, function), "bold"), ": ", ("no local memory", "green"), registers, callees)
    if len(clean) > _MOST_CLEAN_LINES:
        page.line(f"{len(clean):,} functions: ", ("no local memory", "green"))
    pairs = [(m, f) for m in report.modules for f in m.functions if any(map(groups.is_shown, f.findings))]
    for module, function in sorted(pairs, key=lambda pair: pair[1].findings[0].weight, reverse=True):
        page.gap()
        page.line(
            (heading(module, function), "bold"),
            f": {vitals(function)}",
            (f"  in {module.name}" * several, "dim"),
            hang=2,
        )
        for finding in filter(groups.is_shown, function.findings):
            page.gap()
            diagnostic.write(page, finding, verbose=verbose)
        page.gap()
        diagnostic.frame_map(page, function)
        large = (function.stack_bytes or function.frame_bytes) > _DEFAULT_STACK_LIMIT
        for note in function.notes + ([summary.reserved_memory(module, function)] if large else []):
            page.line(("note: ", "bold"), note, hang=6)


def _ranked(page: Page, report: Report, verbose: bool, top: int) -> None:
    summary.write(page, report, top)
    ranked = groups.grouped(report, groups.is_shown)
    for group in ranked[: top or None]:
        module, function, finding = group.worst
        page.gap()
        page.line((heading(module, function), "bold"), f": {vitals(function)}", hang=2)
        spread = (f"the worst of {group.spread}",) if group.spread else ()
        diagnostic.write(page, finding, verbose=verbose, extra_notes=spread)
    page.gap()
    shown = f"the top {top} of {len(ranked):,}" if 0 < top < len(ranked) else f"all {len(ranked):,}"
    page.line(
        f"Shown: {shown} distinct findings. ",
        "Drill down with --kernel PATTERN, --arch sm_XX, --cause NAME and --top N (0: all).",
        hang=2,
    )
