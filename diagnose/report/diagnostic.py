"""One finding as a diagnostic in the manner of rustc, and one frame as a map."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from diagnose.model.evidence import Location
from diagnose.model.finding import Finding, FrameRange
from diagnose.model.lazy import LazyModule
from diagnose.model.phrases import count
from diagnose.model.report import Function
from diagnose.report import wording
from diagnose.report.page import CAUSE_LETTERS, CAUSE_STYLES, Page, Piece, visible

if TYPE_CHECKING:
    from rich import cells
else:
    cells = LazyModule("rich.cells")

_MARGIN = "bold blue"
_MAP_WIDTH = 48
_WIDEST_LINE = 160
_MAP_ROWS = 12
_MOST_RANGES = 3


class Label(NamedTuple):
    location: Location
    mark: str
    text: str


def ranges(parts: Sequence[FrameRange]) -> str:
    shown = ", ".join(f"{part.start:#04x}..{part.end:#04x}" for part in parts[:_MOST_RANGES])
    return f"{shown}, …" if len(parts) > _MOST_RANGES else shown


def status(finding: Finding) -> str:
    """Return what goes before a headline to say how it stands against a baseline or an allow comment."""
    words = f"{finding.change}: " if finding.change in ("new", "grew") else ""
    return f"{words}allowed: " if finding.allowed else words


def related(finding: Finding) -> list[Label]:
    """Return the places that explain a finding, besides the blamed one."""
    evidence, found = finding.evidence, []
    if evidence.declaration:
        found.append(Label(evidence.declaration, "-", f"{finding.bytes} B, frame {ranges(finding.frame_ranges)}"))
    if evidence.pressure and evidence.pressure.set_at:
        found.append(Label(evidence.pressure.set_at, "-", f"allows {evidence.pressure.limit} registers a thread"))
    return found


def headline(page: Page, finding: Finding, indent: str = "") -> None:
    style = f"{'dim' if finding.harmless or finding.allowed else 'bold'} {CAUSE_STYLES.get(finding.cause, '')}"
    page.line(
        indent,
        (status(finding), "bold"),
        (wording.title(finding), style),
        (f": {finding.message}", "bold"),
        hang=len(indent) + 2,
    )


def write(page: Page, finding: Finding, *, verbose: bool = False, extra_notes: tuple[str, ...] = ()) -> None:
    headline(page, finding)
    location = finding.location
    width = max(4, len(str(location.line)) + 1) if location else 4
    if location:
        page.line((" " * (width - 2) + "--> ", _MARGIN), f"{location.file}:{location.line}")
        _snippets(page, finding, location, width)
    elif finding.evidence.address is not None:
        page.line(
            ("  --> ", _MARGIN), f"/*{finding.evidence.address:04x}*/ {(finding.evidence.instruction or '')[:100]}"
        )
    remarks(page, finding, " " * (width - 1), extra_notes)
    if verbose:
        _evidence(page, finding, " " * (width - 1))


def remarks(page: Page, finding: Finding, indent: str, extra_notes: tuple[str, ...] = ()) -> None:
    def remark(kind: str, *pieces: Piece) -> None:
        page.line(indent, ("= ", _MARGIN), (f"{kind}: ", "bold"), *pieces, hang=len(indent) + len(kind) + 4)

    for note in (*finding.notes, *extra_notes):
        remark("note", note)
    for fix in finding.fixes:
        remark("help", fix.summary, (f" [{fix.result}]" if fix.result else "", "green" if fix.verified else "dim"))
    remark("more", f"why-local explain {finding.reason}")


def _snippets(page: Page, finding: Finding, location: Location, width: int) -> None:
    labels = [*related(finding), Label(location, "^", wording.label(finding))]
    last: tuple[str, int] | None = None
    for label in sorted(labels, key=lambda label: (label.location.file != location.file, label.location.line)):
        at = label.location
        if at.text is None or at.column is None:
            continue
        if at.file != (last[0] if last else location.file):
            page.line((" " * (width - 2) + "::: ", _MARGIN), f"{at.file}:{at.line}")
        # Generated code can have very long lines; show the part that is underlined.
        first = max(0, at.column - _WIDEST_LINE // 2) if len(at.text) > _WIDEST_LINE else 0
        if last != (at.file, at.line):
            page.line((f"{at.line:>{width}} | ", _MARGIN), at.text[first : first + _WIDEST_LINE].expandtabs(4))
        style = f"bold {CAUSE_STYLES.get(finding.cause, '')}" if label.mark == "^" else _MARGIN
        page.line((" " * width + " | ", _MARGIN), (underline(label, first, _WIDEST_LINE), style))
        last = at.file, at.line


def underline(label: Label, first: int = 0, longest: int | None = None) -> str:
    """Return the marks and the label that go under a line, of which `longest` characters from `first` are shown."""
    at = label.location
    text = (at.text or "")[first:][:longest]
    before, through = (_display_width(text[: (column or 1) - 1 - first]) for column in (at.column, at.end_column))
    return f"{' ' * before}{label.mark * max(1, through - before)} {label.text}"


def _display_width(text: str) -> int:
    shown = visible(text.expandtabs(4))
    if shown.isascii():
        return len(shown)

    return cells.cell_len(shown)


def _evidence(page: Page, finding: Finding, indent: str) -> None:
    evidence = finding.evidence
    facts = [f"estimated cost {finding.cost:,g} stores a thread", f"fingerprint {finding.fingerprint}"]
    if evidence.pressure:
        facts.append("spills marked by the compiler" if evidence.pressure.marked else "spills inferred from the code")
    if evidence.inline_chain:
        facts.append("inlined: " + " <- ".join(wording.place(place, finding) for place in evidence.inline_chain))
    page.line(indent, ("= ", _MARGIN), ("evidence: ", "bold"), "; ".join(facts), hang=len(indent) + 12)
    for access in finding.accesses:
        where = f"line {access.line}" if access.line else ""
        loops = f"{count(access.loop_depth, 'loop')} deep" if access.loop_depth else ""
        runs = f"ran {access.executed:,}x" if access.executed is not None else ""
        details = ", ".join(filter(None, (access.role, where, loops, runs)))
        page.line(
            indent,
            (f"  /*{access.address:04x}*/ ", "dim"),
            access.instruction.ljust(40),
            (f" {details}", "dim"),
        )


def frame_parts(function: Function, frame: FrameRange) -> list[tuple[int, int, Finding | None]]:
    """Return every byte of a frame, in order, with the finding that it belongs to or None for padding."""
    owned = [
        (part.start, part.end, f) for f in function.findings for part in f.frame_ranges if part.frame == frame.frame
    ]
    parts: list[tuple[int, int, Finding | None]] = []
    at = 0
    for start, end, finding in sorted(owned, key=lambda part: part[:2]):
        if start > at:
            parts.append((at, start, None))
        if end > at:
            parts.append((max(at, start), end, finding))
            at = end
    return parts + ([(at, frame.end, None)] if at < frame.end else [])


def frame_map(page: Page, function: Function) -> None:
    for frame in function.frames:
        parts = frame_parts(function, frame)
        bar: list[Piece] = []
        for start, end, finding in parts:
            width = round(end * _MAP_WIDTH / frame.end) - round(start * _MAP_WIDTH / frame.end)
            bar.append(
                (CAUSE_LETTERS[finding.cause] * max(1, width), CAUSE_STYLES[finding.cause])
                if finding
                else ("." * width, "dim")
            )
        page.line(
            ("frame" + (f" of {frame.frame}" if function.frames[1:] or not function.frame_bytes else ""), "bold"),
            " [",
            *bar,
            f"] {frame.end} B",
        )
        owners = list({id(finding): finding for _, _, finding in parts if finding}.values())
        for finding in owners[:_MAP_ROWS]:
            own = [part for part in finding.frame_ranges if part.frame == frame.frame]
            name = f" `{finding.variable}`" if finding.variable else ""
            key = (CAUSE_LETTERS[finding.cause], CAUSE_STYLES[finding.cause])
            page.line(
                "  ",
                key,
                f" {sum(p.end - p.start for p in own):>6} B  {wording.title(finding)}{name}",
                (f"  {ranges(own)}", "dim"),
            )
        if owners[_MAP_ROWS:]:
            page.line((f"    and {len(owners) - _MAP_ROWS} more", "dim"))
        if padding := sum(end - start for start, end, finding in parts if not finding):
            page.line((f"  . {padding:>6} B  padding", "dim"))
