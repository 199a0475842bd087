"""The fixes to propose for a finding: those that were proved first, those that failed last."""

from collections.abc import Iterator
from dataclasses import replace

from diagnose.fixes import catalogue
from diagnose.fixes.fix import Fix, Situation
from diagnose.model.finding import Finding
from diagnose.model.report import Function
from diagnose.model.trial import Advice

_ORDER = {True: 0, None: 1, False: 2}


def advised(function: Function) -> Function:
    def with_advice(finding: Finding) -> Finding:
        proposals = _proposals(Situation(function, finding))
        return replace(finding, fixes=sorted(proposals, key=lambda advice: _ORDER[advice.verified]))

    return function.with_each_finding(with_advice)


def _proposals(situation: Situation) -> Iterator[Advice]:
    for remedy in situation.finding.record.remedies:
        for fix in catalogue.for_remedy(remedy, situation):
            if advice := _advice(fix, situation):
                yield advice
        for summary in situation.language.own_advice(remedy, situation.function, situation.finding):
            yield Advice(summary)


def _advice(fix: Fix, situation: Situation) -> Advice | None:
    trial = situation.finding.trial_of(fix.name)
    if trial is None:
        is_said = fix.is_worth_saying_untried(situation)
        return Advice(fix.says(situation), name=fix.name, safe=fix.is_safe) if is_said else None
    if trial.is_barred:
        return None
    summary = fix.says_when_tried(situation, trial) if trial.after else fix.says(situation)
    return Advice(summary, trial.cured, patch=trial.patch, name=fix.name, safe=fix.is_safe)
