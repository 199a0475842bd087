"""`// why-local: allow(reason)` stands on the blamed line, the declaration, or the line that sets the limit."""

import re
from dataclasses import replace

from diagnose.model.finding import Finding

_ALLOW = re.compile(r"(?://|#|/\*)\s*why-local:\s*allow\(([^)]*)\)")


def with_allowance(finding: Finding) -> Finding:
    evidence = finding.evidence
    limit = evidence.pressure.set_at if evidence.pressure else None
    for location in (finding.location, evidence.declaration, limit):
        comment = _ALLOW.search(location.text or "") if location else None
        if comment and finding.matches(tuple(comment[1].replace(",", " ").split())):
            return replace(finding, allowed=True)
    return finding
