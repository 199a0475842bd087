"""The stages of one function's diagnosis, in order."""

from dataclasses import replace

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import allowance, blame, classify, other_reasons, own_language, totals
from diagnose.engine.jobs import entry_for
from diagnose.fixes import advice
from diagnose.fixes.suspects import SuspectTrials
from diagnose.model import keys
from diagnose.model.finding import worst_first
from diagnose.model.reasons.call import RECURSION
from diagnose.model.report import Function
from diagnose.source.source_map import SourceMap
from diagnose.source.sources import Sources


def diagnosed(code: AnalysedCode, sources: Sources, trials: SuspectTrials | None) -> Function:
    stack = StackUse(code)
    source = SourceMap(code, sources)
    function = totals.with_totals(entry_for(code.facts), stack)

    verdicts = classify.verdicts(stack, source)
    verdicts = [other_reasons.added(stack, source, verdict) for verdict in verdicts]
    if trials and code.context.ptx and source.has_lines:  # PTX from a fatbin would slow down whole libraries
        verdicts = [trials.tried(verdict, code.facts, code.context.ptx) for verdict in verdicts]
    findings = [blame.finding(stack, source, verdict) for verdict in verdicts]
    findings = [own_language.applied(finding, source.language) for finding in findings]
    findings = [allowance.with_allowance(finding) for finding in findings]
    findings = keys.fingerprinted(function, worst_first(findings))

    function = replace(
        function,
        findings=findings,
        language=source.language.name,
        has_dynamic_shared=code.context.ptx is not None and code.context.ptx.uses_dynamic_shared,
        is_separate=code.context.toolchain.is_separate,
        unbounded_stack=function.unbounded_stack or any(finding.has_reason(RECURSION) for finding in findings),
        notes=[*function.notes, *(trials.notes_on(function.symbol) if trials else ())],
    )
    return advice.advised(function)
