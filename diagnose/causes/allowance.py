"""`// why-local: allow(reason)` stands on a line that the finding points to."""

import re
from dataclasses import replace

from diagnose.model.finding import Finding

_COMMENT = re.compile(r"(?://|#|/\*).*")
_ALLOW = re.compile(r"why-local\s*:\s*allow\s*\(([^)]*)\)")


def comment_for(reason: str) -> str:
    return f"why-local: allow({reason})"


def _allowed_on(line: str) -> list[str]:
    comment = _COMMENT.search(line)
    lists = _ALLOW.findall(comment[0]) if comment else []
    return " ".join(lists).replace(",", " ").split()


def with_allowance(finding: Finding) -> Finding:
    evidence = finding.evidence
    limit = evidence.pressure.set_at if evidence.pressure else None
    checks = [suspect.location for suspect in evidence.suspects if suspect.kind == finding.reason]
    pins = [*finding.sites, *evidence.inline_chain]
    for location in (finding.location, evidence.declaration, evidence.in_library, limit, *checks, *pins):
        if location and finding.involves(tuple(_allowed_on(location.text or ""))):
            return replace(finding, allowed=True)
    return finding
