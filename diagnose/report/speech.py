"""The lesson for the language that a function was written in."""

from diagnose.model import terms
from diagnose.model.finding import Finding
from diagnose.model.reasons import other_languages
from diagnose.model.reasons.record import Lesson, Reason
from diagnose.model.report import Report

CUDA = "cuda"
_NEUTRAL = "unknown"


def lesson_of(reason: Reason, language: str) -> Lesson:
    return reason.lesson if language == CUDA else other_languages.lesson(reason, terms.of(language))


def main_language(report: Report) -> str:
    """Return the language for what a whole report shares, such as its lessons. A mix of others gets neutral words."""
    used = {finding.language for finding in report.findings}
    if not used or CUDA in used:
        return CUDA
    return used.pop() if len(used) == 1 else _NEUTRAL


def explain_command(finding: Finding) -> str:
    option = "" if finding.language == CUDA else f" --language {finding.language}"
    return f"why-local explain {finding.reason}{option}"
