"""The default report: each function with its diagnostics, or for many functions a summary and the worst findings."""

from diagnose.model.phrases import listed
from diagnose.model.report import Function, Module, Report
from diagnose.report import autotuning, diagnostic, diagnostic_text, frame_map, groups, summary
from diagnose.report.page import Page

DEFAULT_TOP = 10
_MOST_IN_FULL = 6  # functions with findings, before a summary takes over
_MOST_CLEAN_LINES = 20


def render(report: Report, *, verbose: bool = False, top: int | None = None) -> Page:
    page = Page()
    shown = groups.builds(report)
    tables = autotuning.write_worst(page, autotuning.tables(report), DEFAULT_TOP if top is None else top)
    page.gap()
    if len(shown) > _MOST_IN_FULL or (top and len(report.findings) > top):
        _ranked(page, report, verbose, DEFAULT_TOP if top is None else top)
    else:
        _clean(page, report, {id(function) for table in tables for function in table.functions})
        several = len({(module.input, module.name) for module in report.modules}) > 1
        for builds in shown:
            _in_full(page, builds, verbose, with_place=several)
    page.gap()
    if known := diagnostic.against_baseline(report):
        page.line(known)
    for remark in diagnostic.on_report(report):
        diagnostic_text.remark(page, remark)
    page.trim()
    return page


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
        page.line(
            (diagnostic.heading(module, function), "bold"), ": ", ("no local memory", "green"), registers, callees
        )


def _open(page: Page, module: Module, function: Function, *, with_place: bool) -> None:
    place = f"  in {module.name}" if with_place and not function.configuration else ""
    page.gap()
    page.line(
        (diagnostic.heading(module, function), "bold"), f": {diagnostic.vitals(function)}", (place, "dim"), hang=2
    )
    if function.configuration:
        page.line((f"  with {autotuning.described(function)}", "dim"), hang=4)


def _in_full(page: Page, builds: list[tuple[Module, Function]], verbose: bool, *, with_place: bool) -> None:
    module, function = builds[0]
    _open(page, module, function, with_place=with_place)
    for finding in filter(groups.is_shown, function.findings):
        page.gap()
        diagnostic_text.write(page, finding, verbose=verbose)
    page.gap()
    frame_map.write(page, function)
    for remark in diagnostic.on_function(module, function):
        diagnostic_text.remark(page, remark)
    others = {other.arch: f"{other.arch} ({f.frame_bytes} B frame)" for other, f in builds if other.arch != module.arch}
    if others:
        note = f"the same causes show on {listed(list(others.values()))}; choose one with --arch"
        diagnostic_text.remark(page, diagnostic.Remark("note", note))


def _ranked(page: Page, report: Report, verbose: bool, top: int) -> None:
    summary.write(page, report, top)
    ranked = groups.grouped(report, groups.is_shown)
    for group in ranked[: top or None]:
        module, function, finding = group.worst
        _open(page, module, function, with_place=False)
        spread = (f"the worst of {group.spread}",) if group.spread else ()
        diagnostic_text.write(page, finding, verbose=verbose, extra_notes=spread)
    page.gap()
    shown = f"the top {top} of {len(ranked):,}" if 0 < top < len(ranked) else f"all {len(ranked):,}"
    page.line(
        f"Shown: {shown} distinct findings. ",
        "Drill down with --kernel PATTERN, --arch sm_XX, --cause NAME and --top N (0: all).",
        hang=2,
    )
