"""What a gate lets through."""

from diagnose.model.finding import Finding


def trips(finding: Finding, fail_on: tuple[str, ...]) -> bool:
    """What could not be analysed may be of any cause, so it trips every gate."""
    is_asked = finding.involves(fail_on) or (bool(fail_on) and finding.cause == "unknown")
    return is_asked and not finding.allowed and not finding.is_known
