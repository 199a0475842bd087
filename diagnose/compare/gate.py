"""What a gate lets through."""

from diagnose.model.finding import Finding
from diagnose.model.reasons.abi import UNREACHABLE_CODE


def trips(finding: Finding, fail_on: tuple[str, ...]) -> bool:
    """What could not be analysed may be of any cause, so it trips every gate. What cannot run trips none."""
    is_asked = finding.involves(fail_on) or (bool(fail_on) and finding.cause == "unknown")
    return is_asked and not finding.has_reason(UNREACHABLE_CODE) and not finding.allowed and not finding.is_known
