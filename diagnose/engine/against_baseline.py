"""A run that is held against a baseline, and that leaves alone the functions whose code the baseline records.

Such a function takes the baseline's findings. Those tell less than a diagnosis of which copy is which, so wherever
that could decide the outcome, the function is diagnosed after all.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from diagnose.compare import comparison
from diagnose.engine import pipeline
from diagnose.engine.pipeline import Input, Progress, Run
from diagnose.model import keys
from diagnose.model.options import Options
from diagnose.model.report import Function, Module, Report

_Code = tuple[str, str, str | None]  # the signature, the architecture and the hash


def diagnose(inputs: Sequence[Input], options: Options, baseline: Report, progress: Progress | None = None) -> Run:
    """The report says of each finding how it changed. Those that are known may have no evidence and no accesses."""
    recorded = [pair for pair in baseline.placed_functions() if pair[1].code_hash and pair[1].findings]
    findings = {_code_of(module, function): function.findings for module, function in recorded}
    copies = Counter(_code_of(module, function) for module, function in recorded)
    accepted = {function.code_hash or "" for _, function in recorded}

    def with_recorded_findings(module: Module, function: Function) -> Function:
        if function.code_hash not in accepted:
            return function
        return replace(function, findings=[replace(one) for one in findings.get(_code_of(module, function), ())])

    found = [pipeline.discovered(given, options) for given in inputs]  # standard input can be read only once
    while True:
        run = pipeline.diagnose(found, options._replace(accepted_code=tuple(sorted(accepted))), progress)
        report = run.report.with_each_function(with_recorded_findings)
        report = comparison.marked(report, comparison.compare(baseline, report))
        doubtful = _doubtful(report, accepted, copies)
        if not doubtful:
            return run._replace(report=report)
        accepted -= doubtful


def _code_of(module: Module, function: Function) -> _Code:
    return keys.signature_of(function), module.arch or "", function.code_hash


def _doubtful(report: Report, accepted: set[str], recorded_copies: Counter[_Code]) -> set[str]:
    """Return the code that has more copies than it had, or that shares its name with something new or grown."""
    skipped = [pair for pair in report.placed_functions() if pair[1].code_hash in accepted]
    surplus = Counter(_code_of(module, function) for module, function in skipped) - recorded_copies
    changed = {keys.family_of(function) for _, function, finding in report.located() if not finding.is_known}
    return {
        function.code_hash or ""
        for module, function in skipped
        if _code_of(module, function) in surplus or keys.family_of(function) in changed
    }
