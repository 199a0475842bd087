"""The fixes to propose for a finding: those that were proved first, those that failed last."""

from collections.abc import Iterator
from dataclasses import replace

from diagnose.fixes import catalogue
from diagnose.fixes.fix import Fix, Situation
from diagnose.model.finding import Finding
from diagnose.model.report import Function
from diagnose.model.trial import Advice, Trial

_ORDER = {True: 0, None: 1, False: 2}


def advised(function: Function) -> Function:
    def with_advice(finding: Finding) -> Finding:
        proposals = _proposals(Situation(function, finding))
        return replace(finding, fixes=sorted(proposals, key=_precedence))

    return function.with_each_finding(with_advice)


def _proposals(situation: Situation) -> Iterator[Advice]:
    finding = situation.finding
    advised = []
    for remedy in finding.record.remedies:
        for fix in catalogue.for_remedy(remedy, situation):
            advised.append(fix)
            if advice := _advice(fix, situation):
                yield advice
        for summary in situation.language.own_advice(remedy, situation.function, finding):
            yield Advice(summary)
    for fix in catalogue.every_fix():  # the search may find a cure that the reason does not suggest
        if fix not in advised and (trial := finding.trial_of(fix.name)) and trial.cured:
            yield _as_tried(fix, situation, trial)


def _advice(fix: Fix, situation: Situation) -> Advice | None:
    trial = situation.finding.trial_of(fix.name)
    if trial and trial.is_barred:
        return None
    if trial and trial.after:
        return _as_tried(fix, situation, trial)
    return Advice(fix.says(situation), name=fix.name) if fix.is_worth_saying_untried(situation) else None


def _as_tried(fix: Fix, situation: Situation, trial: Trial) -> Advice:
    return Advice(
        trial.summary or fix.says_when_tried(situation, trial),
        trial.cured,
        patch=trial.patch,
        name=fix.name,
        safe=bool(trial.edits) and not trial.risk,
        edits=trial.edits,
        risk=trial.risk,
        doubt=trial.doubt,
        in_patch=trial.in_patch,
    )


def _precedence(advice: Advice) -> tuple[int, bool, bool, bool]:
    return _ORDER[advice.verified], not advice.in_patch, bool(advice.doubt), bool(advice.risk)
