"""Advice that only one language has. Reports and lessons both draw on it."""

from collections.abc import Callable
from typing import NamedTuple

from diagnose.model.finding import Finding
from diagnose.model.reasons.record import Reason, Remedy
from diagnose.model.report import Function

Condition = Callable[[Function, Finding], bool]
FEWER_THREADS = "fewer threads then fit an SM"
_FITS_SHARED = 512  # bytes a thread


def always(function: Function, finding: Finding) -> bool:
    return True


def fits_shared_memory(function: Function, finding: Finding) -> bool:
    return finding.bytes <= _FITS_SHARED


def is_a_call(function: Function, finding: Finding) -> bool:
    return finding.evidence.callee is not None and not finding.evidence.calls_helper


class Way(NamedTuple):
    remedy: Remedy
    words: str  # in which {it} is the array
    reasons: tuple[Reason, ...] = ()  # none stands for each that has the remedy
    when: Condition = always
    is_general: bool = True  # else it makes sense only beside the finding that `when` picks

    def said_of(self, array: str) -> str:
        return self.words.replace("{it}", array)

    def teaches(self, reason: Reason) -> bool:
        return self.is_general and self.suits(reason)

    def suits(self, reason: Reason) -> bool:
        return self.remedy in reason.remedies and (not self.reasons or reason in self.reasons)
