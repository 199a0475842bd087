"""Try each candidate fix of each finding, in parallel and under one time limit."""

import functools
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from diagnose.fixes import advice, catalogue, patches
from diagnose.fixes.assembler import Deadline, PtxAssembler
from diagnose.fixes.fix import Fix, PtxFix, Situation, SourceFix
from diagnose.fixes.patches import Edit
from diagnose.inputs import compile_database, discover
from diagnose.inputs.discover import Unit
from diagnose.model import keys
from diagnose.model.errors import DiagnoseError, InputError
from diagnose.model.finding import Finding
from diagnose.model.options import Options
from diagnose.model.report import Function, Module, Report, worst_functions_first
from diagnose.model.trial import Outcome, Trial
from diagnose.toolchain import compilers, parallel
from diagnose.toolchain.compilers import Build

# Diagnoses a cubin that was built from the given source. The stages that do so are put together in engine/.
Diagnoser = Callable[[bytes, Build], Sequence[Function]]
_Place = tuple[int, str]  # a module's number and a function's symbol


class Verified(NamedTuple):
    report: Report
    patch: str  # of the source changes that worked


class _Job(NamedTuple):
    finding: Finding
    run: Callable[[], Trial]
    edits: tuple[Edit, ...] = ()
    build: Build | None = None


class Verifier:
    def __init__(self, options: Options, unit_of: Callable[[Module], Unit], diagnoser: Diagnoser) -> None:
        self._options = options
        self._unit_of = unit_of
        self._diagnoser = diagnoser
        self._deadline = Deadline(options.verify_timeout)
        self._assemblers: dict[_Place, PtxAssembler] = {}
        self._builds: dict[tuple[Build, tuple[Edit, ...]], dict[str, Function]] = {}
        self._locks: dict[object, threading.Lock] = {}

    def verify(self, report: Report) -> Verified:
        pairs = worst_functions_first(report.placed_functions())  # the worst get the time
        jobs = [((m.number, f.symbol), job) for m, f in pairs for job in self._jobs(m, f)]
        results = parallel.each(lambda entry: entry[1].run(), jobs, self._options.jobs)
        trials: dict[tuple[_Place, str], list[Trial]] = defaultdict(list)
        cures: dict[tuple[_Place, str], _Job] = {}
        for (place, job), trial in zip(jobs, results, strict=True):
            trials[place, job.finding.fingerprint].append(trial)
            if trial.cured and job.edits:
                cures.setdefault((place, job.finding.fingerprint), job)

        def with_trials(module: Module, function: Function) -> Function:
            place = module.number, function.symbol
            tried = function.with_each_finding(lambda f: replace(f, trials=[*f.trials, *trials[place, f.fingerprint]]))
            drift = self._assemblers[place].drift() if place in self._assemblers else None
            if drift and drift not in function.notes:
                tried = replace(tried, notes=[*function.notes, drift])
            return advice.advised(tried)

        return Verified(report.with_each_function(with_trials), self._joint_patch(list(cures.values())))

    def _jobs(self, module: Module, function: Function) -> Iterator[_Job]:
        assembler = PtxAssembler.of(self._unit_of(module), function.symbol, self._deadline)
        if assembler:
            self._assemblers[module.number, function.symbol] = assembler
        for finding in function.findings:
            situation = Situation(function, finding)
            for fix in catalogue.applicable(situation):
                if isinstance(fix, PtxFix):
                    yield _ptx_job(fix, situation, assembler)
                elif isinstance(fix, SourceFix) and not finding.harmless:
                    yield from self._source_jobs(fix, module, situation)

    def _source_jobs(self, fix: SourceFix, module: Module, situation: Situation) -> Iterator[_Job]:
        finding = situation.finding
        own_build = self._unit_of(module).build
        build = own_build or self._build_in_database(module, finding)
        if build is None:
            remedy = "rebuild with -lineinfo and give" if finding.location is None else "give"
            yield _untried(fix, finding, f"{remedy} the .cu file, or its --compile-commands")
            return
        for edits in dict.fromkeys(tuple(edits) for edits in fix.edits(situation) if edits):
            run = functools.partial(self._source_trial, fix, edits, build, situation, is_own_build=bool(own_build))
            yield _Job(finding, run, edits, build)

    def _build_in_database(self, module: Module, finding: Finding) -> Build | None:
        for location in filter(None, (*finding.evidence.inline_chain[-1:], finding.location)):
            path = Path(location.file).absolute()
            is_current = location.text is not None
            if is_current and module.arch and compile_database.command_for(path, self._options.compile_commands):
                return discover.builds_for(path, self._options._replace(archs=(module.arch,)))[0]
        return None

    def _built(self, build: Build, edits: tuple[Edit, ...]) -> dict[str, Function]:
        with self._locks.setdefault((build, edits), threading.Lock()):
            if (build, edits) not in self._builds:
                with tempfile.TemporaryDirectory(prefix="why-local-") as mirror:
                    copy = patches.mirrored(build, edits, Path(mirror)) if edits else build
                    functions = self._diagnoser(compilers.compile_source(copy, self._deadline.left()), copy)
                self._builds[build, edits] = {keys.of_function(function): function for function in functions}
        return self._builds[build, edits]

    def _source_trial(
        self, fix: Fix, edits: tuple[Edit, ...], build: Build, situation: Situation, *, is_own_build: bool
    ) -> Trial:
        function, finding = situation
        key = keys.of_function(function)
        try:
            before = function if is_own_build else self._built(build, ()).get(key)
            if before is None or not _count_like(before, finding):
                raise InputError("the unchanged source does not give this finding with the compiler here")
            after = self._built(build, edits).get(key) or Function("", "")  # inlined everywhere
        except (DiagnoseError, OSError) as error:
            return Trial(fix.name, problem=str(error))
        # A cure must not merely turn the finding into another that is as large.
        cured = _count_like(after, finding) < _count_like(before, finding) and _size(after) < _size(before)
        patch = patches.unified_diff(edits) if cured else None
        return Trial(fix.name, None, _outcome(before), _outcome(after), cured, patch=patch, edited="source")

    def _joint_patch(self, cures: list[_Job]) -> str:
        """Changes that work one by one go out together only if they also compile together."""
        together = tuple(sorted({edit for job in cures for edit in job.edits}))
        try:
            for build in {job.build for job in cures if job.build and set(job.edits) != set(together)}:
                self._built(build, together)
        except (DiagnoseError, OSError):
            together = cures[0].edits
        return patches.unified_diff(together) if together else ""


def _untried(fix: Fix, finding: Finding, problem: str, *, is_barred: bool = False) -> _Job:
    return _Job(finding, functools.partial(Trial, fix.name, problem=problem, is_barred=is_barred))


def _ptx_job(fix: PtxFix, situation: Situation, assembler: PtxAssembler | None) -> _Job:
    if assembler is None:
        return _untried(fix, situation.finding, "no PTX is embedded; rebuild with -lineinfo")
    if obstacle := fix.obstacle(situation, assembler):
        return _untried(fix, situation.finding, obstacle, is_barred=True)
    variants = fix.variants(situation, assembler)
    return _Job(situation.finding, functools.partial(assembler.first_cure, fix.name, variants, fix.cures))


def _count_like(function: Function, finding: Finding) -> int:
    """Count the findings that are this one, or hold its variable for another reason."""
    if finding.variable:
        return sum(other.variable == finding.variable for other in function.findings)
    return sum(keys.of_finding(other) == keys.of_finding(finding) for other in function.findings)


def _size(function: Function) -> tuple[int, int]:
    return sum(f.bytes for f in function.findings), sum(len(f.accesses) for f in function.findings)


def _outcome(function: Function) -> Outcome:
    frames = sum(frame.end for frame in function.frames)
    return Outcome(function.registers or 0, frames, function.spill_store_bytes, function.spill_load_bytes)
