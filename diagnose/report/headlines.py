"""A finding's headline, which has to stand alone."""

from diagnose.model.evidence import Evidence
from diagnose.model.finding import Finding
from diagnose.model.phrases import first_few, listed
from diagnose.model.reasons.record import Shows, When
from diagnose.model.terms import Terms


def title(finding: Finding) -> str:
    return f"{finding.cause}[{finding.reason}]"


def subject_of(finding: Finding) -> str:
    evidence = finding.evidence
    if evidence.is_temporary and evidence.variables:
        return f"a temporary (with {listed([f'`{name}`' for name in evidence.variables])})"
    if evidence.is_temporary:
        return f"a temporary of {finding.bytes} B"
    if others := [f"`{name}`" for name in evidence.variables[1:]]:
        return f"`{finding.variable}` (like {listed(others)})"
    if finding.variable:
        return f"`{finding.variable}`"
    if evidence.library_variable:
        return f"a library's local of {finding.bytes} B"
    thing = "array" if finding.record.evidence is Shows.INDEX else "object"
    return f"an {thing} of {finding.bytes} B"


def _holds(circumstance: When, finding: Finding) -> bool:
    match circumstance:
        case When.SPILLING:
            return finding.evidence.pressure is not None
        case When.FRAME_IS_ELSEWHERE:
            return not finding.frame_ranges
        case When.VOLATILE:
            return finding.evidence.is_volatile
        case When.SEVERAL_VARIABLES:
            return len(finding.evidence.variables) > 1
        case When.SEVERAL_SAVERS:
            return len(finding.evidence.savers) > 1


def of(finding: Finding, terms: Terms) -> str:
    evidence, reason = finding.evidence, finding.record
    special = (text for circumstance, text in reason.other_headlines.items() if _holds(circumstance, finding))
    return next(special, reason.headline).format(
        it=subject_of(finding),
        all=listed([f"`{name}`" for name in evidence.variables]),
        callee=_callee(evidence),
        call="a call through a pointer" if evidence.through_pointer else "a call that was not inlined",
        savers=first_few([f"`{name}`" for name in evidence.savers]),
        not_inlined="is called through a pointer" if evidence.through_pointer else "was not inlined",
        spills=_spills(finding),
        limit=evidence.pressure.limit if evidence.pressure else 0,
        **vars(terms),
    )


def _spills(finding: Finding) -> str:
    whose = f", `{finding.variable}` among them," if finding.variable else ""
    return f"{finding.bytes} B of registers{whose} spill" if finding.bytes else "registers spill to shared memory"


def _callee(evidence: Evidence) -> str:
    if not evidence.callee and len(evidence.savers) == 1:
        return f"`{evidence.savers[0]}`"
    if not evidence.callee:
        return "another function"
    return f"`{evidence.callee}`" if evidence.callee_is_named else evidence.callee
