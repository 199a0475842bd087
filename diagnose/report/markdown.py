"""A short comment for a pull request."""

import re

from diagnose.model.evidence import Location
from diagnose.model.phrases import count
from diagnose.model.report import Report
from diagnose.report import headlines, hunks, review
from diagnose.report.page import visible

DEFAULT_TOP = 10
_MOST_SUGGESTED_LINES = 80


def code(text: str) -> str:
    """In a code span nothing is markup, a link or a mention."""
    fence = "`" * (max(map(len, re.findall(r"`+", text)), default=0) + 1)
    padding = " " if len(fence) > 1 else ""
    return f"{fence}{padding}{visible(text)}{padding}{fence}"


def prose(text: str) -> str:
    """Keep our own code spans, and escape whatever stands outside them."""
    parts = visible(text).split("`")
    if len(parts) % 2 == 0 or not all(parts[1::2]) or not all(parts[2:-1:2]):
        return code(text)
    # A zero-width joiner keeps `@name`, `#12` and `www.` from becoming a mention, a reference or a link.
    parts[::2] = [
        re.sub(r"[@#]|www|:(?=//)", r"\g<0>&zwj;", re.sub(r"[\\*_\[\]<>|~&$!]", r"\\\g<0>", part))
        for part in parts[::2]
    ]
    return "`".join(parts)


def place(at: Location) -> str:
    return code(f"{review.repository_path(at.file)}:{at.line}")


def _suggestions(patch: str) -> str:
    """A suggestion replaces whole lines, so one that only adds takes in the line after it."""
    lines = []
    for file, first, removed, added, following in hunks.stretches(patch):
        new = added if removed or following is None else [*added, following]
        where = f"{file}:{first}" + (f"-{first + len(removed) - 1}" if len(removed) > 1 else "")
        fence = "`" * max([3, *(len(run) + 1 for line in new for run in re.findall(r"`+", line))])
        lines += [
            "",
            code(where),
            f"{fence}suggestion",
            *("\t".join(map(visible, text.split("\t"))) for text in new),
            fence,
        ]
    if len(lines) > _MOST_SUGGESTED_LINES:
        lines = ["", "The edit is too long to show; `--patch` writes it."]
    return "".join(f"\n    {line}" if line else "\n" for line in lines)


def document(title: str, items: list[str], problems: list[str], top: int | None) -> str:
    limit = (DEFAULT_TOP if top is None else top) or len(items)
    more = [f"- and {len(items) - limit} more"] if len(items) > limit else []
    skipped = [f"- **not analysed:** {code(problem)}" for problem in problems[:DEFAULT_TOP]]
    return "\n".join([f"### why-local: {title}", "", *items[:limit], *more, *skipped]).rstrip() + "\n"


def render(report: Report, top: int | None) -> str:
    items = []
    for comment in review.comments(report):
        finding = comment.finding
        item = f"- {place(comment.location)} {code(headlines.title(finding))} {prose(comment.message)}"
        if finding.harmless:
            item += " (harmless)"
        elif finding.fixes:
            fix = finding.fixes[0]
            item += f"\n  - {prose(fix.summary)}" + (f" ({prose(fix.result)})" if fix.result else "")
            if fix.patch and fix.safe and not fix.doubt:
                item += _suggestions(fix.patch)
        items.append(item)
    kind = "new or grown finding" if any(finding.change for finding in report.findings) else "finding"
    clean = "nothing new" if report.findings else "no local memory"
    title = count(len(items), kind) if items else clean
    return document("incomplete" if report.problems and not items else title, items, report.problems, top)
