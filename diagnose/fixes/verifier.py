"""Search for the cure of every finding, in parallel and under one time limit, and make one patch of the cures."""

import contextlib
import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from diagnose.fixes import advice, joint_patch, worksite
from diagnose.fixes.assembler import Deadline, PtxAssembler
from diagnose.fixes.builder import Builder, Diagnoser
from diagnose.fixes.fix import Situation
from diagnose.fixes.joint_patch import Searched
from diagnose.fixes.search import Search
from diagnose.fixes.source_trials import SourceTrials
from diagnose.fixes.triton_rebuilder import TritonRebuilder
from diagnose.inputs import builds, compile_database
from diagnose.inputs.unit import Unit
from diagnose.model.errors import DiagnoseError
from diagnose.model.finding import Finding
from diagnose.model.options import Options
from diagnose.model.report import Function, Module, Report
from diagnose.model.trial import Patch, Trial
from diagnose.toolchain import parallel
from diagnose.toolchain.build import Build

_SHARE_FOR_SEARCH = 0.8  # of the time; the rest is kept for building the patch


class Verified(NamedTuple):
    report: Report
    patch: Patch


class _Job(NamedTuple):
    module: Module
    situation: Situation
    build: Build | None

    @property
    def place(self) -> tuple[int, str, str]:
        return self.module.number, self.situation.function.symbol, self.situation.finding.fingerprint


def _repeats_last(jobs: Iterable[_Job]) -> list[_Job]:
    """Instances of one template ask for the same builds, so side by side they would only wait for each other."""
    firsts: dict[object, _Job] = {}
    repeats = []
    for job in jobs:
        finding = job.situation.finding
        if firsts.setdefault(finding.evidence.declaration or finding.location or job.place, job) is not job:
            repeats.append(job)
    return [*firsts.values(), *repeats]


class Verifier:
    def __init__(self, report: Report, options: Options, unit_of: Callable[[Module], Unit]) -> None:
        self._report = report
        self._options = options
        self._unit_of = unit_of
        self._deadline = Deadline(options.verify_timeout, _SHARE_FOR_SEARCH)
        self._assemblers: dict[tuple[int, str], PtxAssembler | None] = {}
        self._tritons: dict[tuple[int, str], TritonRebuilder | None] = {}
        worst_first = sorted(report.located(), key=lambda found: found.finding.weight, reverse=True)  # get the time
        self._jobs = _repeats_last(
            _Job(m, Situation(function, f), self._build_of(m, f)) for m, function, f in worst_first
        )
        own_builds = (unit_of(module).build for module in report.modules if not module.skipped)
        self._builds = list(dict.fromkeys(filter(None, [*own_builds, *(job.build for job in self._jobs)])))

    def verify(self, diagnoser: Diagnoser, progress: Callable[[float, int], None] | None) -> Verified:
        known = {Path(file).absolute() for found in self._report.findings for file, _ in worksite.all_places(found)}
        with Builder(self._deadline, diagnoser, known, self._options.libraries) as builder:
            self._adopt_diagnosed(builder)
            done = itertools.count(1)
            results = parallel.each(
                lambda job: self._search(builder, diagnoser, job).run(),
                self._jobs,
                self._options.jobs,
                lambda: progress(next(done), len(self._jobs) + 1) if progress else None,
            )
            builder.deadline = self._deadline.in_full()
            searches = [
                Searched(self._source_trials(builder, job), some) for job, some in zip(self._jobs, results, strict=True)
            ]
            patch, trials = joint_patch.of(builder, self._builds, searches, allows_risk=self._options.unsafe_fixes)
        return Verified(
            self._with_trials({job.place: some for job, some in zip(self._jobs, trials, strict=True)}), patch
        )

    def _build_of(self, module: Module, finding: Finding) -> Build | None:
        unit = self._unit_of(module)
        if unit.build or not module.arch:
            return unit.build
        for location in filter(None, (*finding.evidence.inline_chain[-1:], finding.location)):
            path = Path(location.file).absolute()
            is_current = location.text is not None
            if is_current and compile_database.commands_for(path, self._options, unit.file):
                return builds.builds_for(path, self._options._replace(archs=(module.arch,)), unit.file)[0]
        return None

    def _adopt_diagnosed(self, builder: Builder) -> None:
        for module in self._report.modules:
            unit = self._unit_of(module)
            if unit.build and not module.skipped and isinstance(cubin := unit.load(), bytes):
                builder.adopt(unit.build, cubin, module.functions)

    def _source_trials(self, builder: Builder, job: _Job) -> SourceTrials | None:
        if job.build is None:
            return None
        siblings = [build for build in self._builds if build.source == job.build.source]
        declaration = job.situation.evidence.declaration
        alike = (other for other in self._jobs if declaration and other.situation.evidence.declaration == declaration)
        peers = [other.situation.function for other in (job, *alike) if other.build == job.build]
        return SourceTrials(builder, job.situation, job.build, siblings, peers)

    def _search(self, builder: Builder, diagnoser: Diagnoser, job: _Job) -> Search:
        module, symbol = job.module, job.situation.function.symbol
        place = (module.number, symbol)
        unit = self._unit_of(module)
        if job.situation.evidence.pressure and place not in self._assemblers:
            with contextlib.suppress(DiagnoseError):
                self._tritons[place] = TritonRebuilder.of(unit, symbol, self._options, self._deadline, diagnoser)
                self._assemblers[place] = PtxAssembler.of(unit, symbol, self._deadline, self._options.ptxas)
        width = max(1, self._options.jobs // len(self._jobs))
        source = self._source_trials(builder, job)
        return Search(job.situation, self._assemblers.get(place), self._tritons.get(place), source, width)

    def _with_trials(self, trials: dict[tuple[int, str, str], list[Trial]]) -> Report:
        def with_trials(module: Module, function: Function) -> Function:
            place = module.number, function.symbol
            tried = function.with_each_finding(lambda f: replace(f, trials=[*f.trials, *trials[*place, f.fingerprint]]))
            rebuilders = filter(None, (self._assemblers.get(place), self._tritons.get(place)))
            drifts = filter(None, (rebuilder.drift() for rebuilder in rebuilders))
            tried = replace(tried, notes=list(dict.fromkeys([*function.notes, *drifts])))
            return advice.advised(tried)

        return self._report.with_each_function(with_trials)
