"""When two functions are the same function, and two findings the same finding.

Baselines, trials, grouping and fingerprints all ask that here. A key holds no line, address, size or path.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from diagnose.model import names
from diagnose.model.finding import Finding
from diagnose.model.report import Function

_FINGERPRINT_LENGTH = 20


class FindingKey(NamedTuple):
    kind: str
    subject: str  # the variable or callee, or nothing


def of_function(function: Function) -> str:
    """The parameter list tells overloads apart."""
    return names.stable(function.name) + names.parameter_list(function.name)


def of_finding(finding: Finding) -> FindingKey:
    # Spills stay the same finding whichever limit binds, and whether or not an assert was shown to cause them.
    if finding.evidence.pressure:
        return FindingKey("spill", "")
    return FindingKey(finding.reason, finding.variable or names.stable(finding.evidence.callee or ""))


def fingerprinted(function: Function, findings: Sequence[Finding]) -> list[Finding]:
    """Give each finding the digest of both keys. Findings that share a key are numbered in source order."""

    def source_order(index: int) -> tuple[int, int]:
        finding = findings[index]
        return finding.location.line if finding.location else 0, finding.bytes

    result = list(findings)
    seen = Counter[FindingKey]()
    for index in sorted(range(len(findings)), key=source_order):
        key = of_finding(findings[index])
        text = "\0".join((of_function(function), *key, str(seen[key])))
        digest = hashlib.sha256(text.encode()).hexdigest()
        result[index] = replace(findings[index], fingerprint=digest[:_FINGERPRINT_LENGTH])
        seen[key] += 1
    return result
