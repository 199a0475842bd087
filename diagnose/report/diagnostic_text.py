"""A diagnostic as text, in the manner of rustc."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from diagnose.model.finding import Finding
from diagnose.model.lazy import LazyModule
from diagnose.model.phrases import count
from diagnose.report import captions, diagnostic
from diagnose.report.diagnostic import Diagnostic, Label, Remark
from diagnose.report.page import CAUSE_STYLES, Page, Piece, visible

if TYPE_CHECKING:
    from rich import cells
else:
    cells = LazyModule("rich.cells")

_MARGIN = "bold blue"
_WIDEST_LINE = 160
_DIFF_STYLES = {"-": "red", "+": "green", "@": "dim"}


def write(page: Page, finding: Finding, *, verbose: bool = False, extra_notes: Sequence[str] = ()) -> None:
    said = diagnostic.of(finding, extra_notes)
    width = max([4, *(len(str(label.location.line)) + 1 for label in said.labels)])
    arrow = (" " * (width - 2) + "--> ", _MARGIN)
    headline(page, said)
    if said.primary:
        page.line(arrow, f"{said.primary.location.file}:{said.primary.location.line}")
        _snippets(page, said, said.primary.location.file, width)
    elif said.instruction:
        page.line(arrow, said.instruction)
    remarks(page, said, " " * (width - 1))
    if verbose:
        _evidence(page, finding, " " * (width - 1))


def headline(page: Page, said: Diagnostic, indent: str = "") -> None:
    style = f"{'dim' if said.is_muted else 'bold'} {CAUSE_STYLES.get(said.cause, '')}"
    page.line(indent, (said.status, "bold"), (said.title, style), (f": {said.message}", "bold"), hang=len(indent) + 2)


def remarks(page: Page, said: Diagnostic, indent: str) -> None:
    for each in said.remarks:
        remark(page, each, f"{indent}= ")
    _entry(page, f"{indent}= ", "more", said.lesson_command)


def remark(page: Page, said: Remark, margin: str = "") -> None:
    result = f" [{said.result}]" if said.result else ""
    _entry(page, margin, said.kind, said.text, (result, "green" if said.is_verified else "dim"))
    for line in said.diff:
        page.line(" " * (len(margin) + 2), (line, _DIFF_STYLES.get(line[0], "")))


def _entry(page: Page, margin: str, kind: str, *pieces: Piece) -> None:
    page.line((margin, _MARGIN), (f"{kind}: ", "bold"), *pieces, hang=len(margin) + len(kind) + 2)


def _snippets(page: Page, said: Diagnostic, file: str, width: int) -> None:
    quoted: tuple[int, int] | None = None  # the last line shown, and its first character that was
    for label in said.labels:
        at = label.location
        if at.text is None or at.column is None:
            if not label.is_primary:
                page.line((" " * (width - 2) + "::: ", _MARGIN), f"{at.file}:{at.line}: {label.text}")
            continue
        if at.file != file:
            page.line((" " * (width - 2) + "::: ", _MARGIN), f"{at.file}:{at.line}")
            file, quoted = at.file, None
        first = _first_shown(label)
        if quoted != (at.line, first):
            page.line((f"{at.line:>{width}} | ", _MARGIN), at.text[first : first + _WIDEST_LINE].expandtabs(4))
            quoted = at.line, first
        style = f"bold {CAUSE_STYLES.get(said.cause, '')}" if label.is_primary else _MARGIN
        page.line((" " * width + " | ", _MARGIN), (underline(label, first, _WIDEST_LINE), style))


def _first_shown(label: Label) -> int:
    """Generated code can have very long lines. Return where to start one, so that the marked part shows."""
    at = label.location
    if len(at.text or "") <= _WIDEST_LINE:
        return 0
    return max(0, (at.column or 1) - _WIDEST_LINE // 2)


def underline(label: Label, first: int = 0, longest: int | None = None) -> str:
    """Return the marks and the label that go under a line, of which `longest` characters from `first` are shown."""
    at = label.location
    text = (at.text or "")[first:][:longest]
    before = _display_width(text[: (at.column or 1) - 1 - first])
    through = _display_width(text[: (at.end_column or 1) - 1 - first])
    mark = "^" if label.is_primary else "-"
    return f"{' ' * before}{mark * max(1, through - before)} {label.text}"


def _display_width(text: str) -> int:
    shown = visible(text.expandtabs(4))
    return len(shown) if shown.isascii() else cells.cell_len(shown)


def _evidence(page: Page, finding: Finding, indent: str) -> None:
    evidence = finding.evidence
    facts = [f"estimated cost {finding.cost:,g} stores a thread", f"fingerprint {finding.fingerprint}"]
    if evidence.pressure:
        facts.append("spills marked by the compiler" if evidence.pressure.marked else "spills inferred from the code")
    if evidence.inline_chain:
        facts.append("inlined: " + " <- ".join(captions.place(place, finding) for place in evidence.inline_chain))
    _entry(page, f"{indent}= ", "evidence", "; ".join(facts))
    for access in finding.accesses:
        where = f"line {access.line}" if access.line else ""
        loops = f"{count(access.loop_depth, 'loop')} deep" if access.loop_depth else ""
        runs = f"ran {access.executed:,}x" if access.executed is not None else ""
        details = ", ".join(filter(None, (access.role, where, loops, runs)))
        page.line(indent, (f"  /*{access.address:04x}*/ ", "dim"), access.instruction.ljust(40), (f" {details}", "dim"))
