"""The last step of a diagnosis: words are made from the data, and nothing reads them back."""

import functools
from dataclasses import replace

from diagnose.model.finding import Finding
from diagnose.model.report import Function, Report
from diagnose.report import finding_notes, headlines, trial_results


def worded(report: Report) -> Report:
    """Give each finding its message and notes, and each fix its result. This comes last, and nothing reads it back."""

    def with_words(function: Function, finding: Finding) -> Finding:
        if finding.is_known and finding.message:  # it was taken from a baseline, which keeps no evidence
            return finding
        fixes = [
            replace(fix, result=trial_results.described(trial)) if (trial := finding.trial_of(fix.name)) else fix
            for fix in finding.fixes
        ]
        return replace(
            finding,
            message=headlines.of(finding, function.terms),
            notes=list(finding_notes.of(function, finding)),
            fixes=fixes,
        )

    return report.with_each_function(lambda _, f: f.with_each_finding(functools.partial(with_words, f)))
