"""When two functions are the same function, and two findings the same finding.

Baselines, trials, grouping and fingerprints all ask that here. A key holds no line, address, size or path.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from diagnose.model import names
from diagnose.model.finding import Finding
from diagnose.model.report import Function

_FINGERPRINT_LENGTH = 20
_LAMBDA_NUMBER = re.compile(r"(?<='lambda)\d+|(?<='unnamed)\d+|(?<=\$_)\d+")
_PARAMETERS = re.compile(r"\([^()]*\)")


class FindingKey(NamedTuple):
    kind: str
    subject: str  # the variable or callee, or nothing


SPILL = FindingKey("spill", "")


def of_function(function: Function) -> str:
    """The parameter list tells overloads apart."""
    return names.stable(function.name) + names.parameter_list(function.name)


def signature_of(function: Function) -> str:
    """The compiler numbers lambdas in source order, so one that is added above changes the others' names."""
    return _LAMBDA_NUMBER.sub("", of_function(function))


def family_of(function: Function) -> str:
    """What a function keeps across builds, also when its parameters change. Overloads share it."""
    name = _LAMBDA_NUMBER.sub("", names.stable(function.name))
    while _PARAMETERS.search(name):  # of the function that a lambda stands in
        name = _PARAMETERS.sub("", name)
    return name


def of_finding(finding: Finding) -> FindingKey:
    # Spills stay the same finding whichever limit binds, and whether or not an assert was shown to cause them.
    if finding.evidence.pressure or "spill" in finding.causes:
        return SPILL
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
