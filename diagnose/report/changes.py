"""What `why-local diff` prints."""

from dataclasses import replace

from diagnose.compare.comparison import Change
from diagnose.model.finding import Finding
from diagnose.model.phrases import count, listed
from diagnose.model.reasons.array import DYNAMIC_INDEX
from diagnose.model.report import SCHEMA
from diagnose.report import groups, json_report, markdown, wording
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
        because = f"line {finding.location.line} indexes it by {wording.index_origin(finding)}"
        return f"{wording.subject_of(finding)}{size} is in local memory because {because}"
    return finding.message + size


def _growth(old: Finding, new: Finding, *, grew: bool) -> str:
    if old.bytes != new.bytes:
        return f"from {old.bytes} B to {new.bytes} B"
    if not new.bytes and len(old.accesses) != len(new.accesses):
        return f"from {len(old.accesses)} to {count(len(new.accesses), 'access', 'accesses')}"
    return "now deeper in loops" if grew else "now less deep in loops"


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
        where = f"{finding.location.file}:{finding.location.line}, " if finding.location else ""
        kernel = f"{groups.short_name(module, function)} ({', '.join(archs)}), "
        page.line(("  --> ", "bold blue"), where, kernel, (wording.title(finding), CAUSE_STYLES.get(finding.cause, "")))
    page.gap()
    page.line((tally(changes), "bold"))
    return page


def as_markdown(changes: list[Change], problems: list[str]) -> str:
    items = []
    for change, _ in _distinct(changes).values():
        module, function, finding = change.side
        where = f"{markdown.place(finding.location)} " if finding.location else ""
        kernel, title = markdown.code(groups.short_name(module, function)), markdown.code(wording.title(finding))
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
