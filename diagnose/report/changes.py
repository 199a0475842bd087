"""What `why-local diff` prints."""

from dataclasses import replace

from diagnose.compare.comparison import Change
from diagnose.compare.findings import has_more_bytes, size_of
from diagnose.model.evidence import Location
from diagnose.model.finding import Finding
from diagnose.model.phrases import listed
from diagnose.model.reasons.array import DYNAMIC_INDEX
from diagnose.model.report import SCHEMA
from diagnose.report import captions, groups, headlines, json_report, markdown
from diagnose.report.page import CAUSE_STYLES, Page

_KINDS = {"new": "bold red", "grew": "bold red", "shrank": "bold green", "gone": "bold green"}


def _distinct(changes: list[Change]) -> dict[tuple[str, ...], tuple[Change, list[str]]]:
    """Return each change once, worst first, with the architectures that show it."""
    found: dict[tuple[str, ...], tuple[Change, list[str]]] = {}
    for kind in _KINDS:
        some = [change for change in changes if change.kind == kind]
        for change in sorted(some, key=lambda change: change.side.finding.weight, reverse=True):
            archs = found.setdefault((kind, change.side.finding.fingerprint), (change, []))[1]
            archs += [arch for arch in [change.side.module.arch] if arch and arch not in archs]
    return found


def sentence(change: Change) -> str:
    finding = change.side.finding
    if change.old and change.new:
        growth = _growth(change.old.finding, finding, grew=change.kind == "grew")
        return f"{finding.message} ({growth})"
    size = f" ({finding.bytes} B)" if finding.variable else ""
    if change.new and finding.has_reason(DYNAMIC_INDEX) and finding.location and finding.evidence.origins:
        because = f"line {finding.location.line} indexes it by {captions.index_origin(finding)}"
        return f"{headlines.subject_of(finding)}{size} is in local memory because {because}"
    return finding.message + size


def _growth(old: Finding, new: Finding, *, grew: bool) -> str:
    larger, smaller = (size_of(new), size_of(old)) if grew else (size_of(old), size_of(new))
    if has_more_bytes(larger, smaller):
        return f"from {old.bytes} B to {new.bytes} B"
    if larger.depth > smaller.depth:
        return "now deeper in loops" if grew else "now less deep in loops"
    return f"its estimated cost went from {old.cost:,g} to {new.cost:,g} stores a thread"


def _location(finding: Finding) -> Location | None:
    """A baseline keeps no lines."""
    return finding.location if finding.location and finding.location.line else None


def tally(changes: list[Change]) -> str:
    kinds = [key[0] for key in _distinct(changes)]
    return listed([f"{kinds.count(kind)} {kind}" for kind in _KINDS if kind in kinds]) or "no change in local memory"


def as_page(changes: list[Change]) -> Page:
    page = Page()
    for change, archs in _distinct(changes).values():
        module, function, finding = change.side
        page.line(
            (f"{change.kind}: ", _KINDS[change.kind]),
            sentence(change),
            (" (allowed)" if finding.allowed else "", "dim"),
            hang=2,
        )
        where = f"{at.file}:{at.line}, " if (at := _location(finding)) else ""
        kernel = f"{groups.short_name(module, function)} ({', '.join(archs)}), "
        page.line(
            ("  --> ", "bold blue"), where, kernel, (headlines.title(finding), CAUSE_STYLES.get(finding.cause, ""))
        )
    page.gap()
    page.line((tally(changes), "bold"))
    return page


def as_markdown(changes: list[Change], problems: list[str]) -> str:
    items = []
    for change, _ in _distinct(changes).values():
        module, function, finding = change.side
        where = f"{markdown.place(at)} " if (at := _location(finding)) else ""
        kernel = markdown.code(groups.short_name(module, function))
        title = markdown.code(headlines.title(finding))
        items.append(f"- **{change.kind}** {where}{title} {markdown.prose(sentence(change))}, in {kernel}")
    return markdown.document(tally(changes), items, problems, None)


def as_json(changes: list[Change]) -> str:
    rows = [
        {
            "change": change.kind,
            "summary": sentence(change),
            "symbol": change.side.function.symbol,
            "name": change.side.function.name,
            "arch": change.side.module.arch,
            "old": change.old and change.old.finding,
            "new": replace(change.new.finding, change=change.kind) if change.new and change.kind != "gone" else None,
        }
        for change in changes
        if change.kind in _KINDS
    ]
    return json_report.dumps({"schema": SCHEMA, "changes": rows})
