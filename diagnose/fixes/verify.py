"""Try each candidate fix of each finding, in parallel and under one time limit."""

import functools
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from diagnose.fixes import patches, source_edits, spill_trials
from diagnose.fixes.bench import Bench, Deadline
from diagnose.fixes.patches import Edit
from diagnose.inputs import compile_database, discover
from diagnose.model import Finding, Function, Module, Outcome, Report, Trial, names
from diagnose.model.errors import DiagnoseError, InputError
from diagnose.model.options import Options
from diagnose.toolchain import compilers, parallel
from diagnose.toolchain.compilers import Build

# Diagnoses a cubin that was built from the given source. The stages that do so are put together above this one.
Diagnoser = Callable[[bytes, Build], list[Function]]


class _Job(NamedTuple):
    finding: Finding
    run: Callable[[], Trial]
    edits: tuple[Edit, ...] = ()
    build: Build | None = None


class Verifier:
    def __init__(self, options: Options, diagnoser: Diagnoser) -> None:
        self._options, self._diagnoser = options, diagnoser
        self._deadline = Deadline(options.verify_timeout)
        self._benches: list[tuple[Function, Bench]] = []
        self._builds: dict[tuple[Build, tuple[Edit, ...]], dict[str, Function]] = {}
        self._locks: dict[object, threading.Lock] = {}

    def verify(self, report: Report) -> str:
        """Add trials to the findings, and return a patch of the source changes that worked."""
        pairs = [(module, function) for module in report.modules for function in module.functions if function.findings]
        pairs.sort(key=lambda pair: pair[1].findings[0].weight, reverse=True)  # the worst get the time
        jobs = [job for module, function in pairs for job in self._jobs(module, function)]
        cures: dict[int, _Job] = {}
        for job, trial in zip(jobs, parallel.each(lambda job: job.run(), jobs, self._options.jobs), strict=True):
            job.finding.trials.append(trial)
            if trial.cured and job.edits:
                cures.setdefault(id(job.finding), job)
        for function, bench in self._benches:
            if (drift := bench.drift()) and drift not in function.notes:
                function.notes.append(drift)
        return self._joint_patch(list(cures.values()))

    def _jobs(self, module: Module, function: Function) -> Iterator[_Job]:
        bench = Bench.of(function, self._deadline)
        if bench:
            self._benches.append((function, bench))
        for finding in function.findings:
            if finding.evidence.pressure and bench:
                yield from (_Job(finding, run) for run in spill_trials.planned(bench, finding))
            elif finding.evidence.pressure:
                finding.trials.append(Trial("any", problem="no PTX is embedded; rebuild with -lineinfo"))
            elif not finding.harmless:
                yield from self._source_jobs(module, function, finding)

    def _source_jobs(self, module: Module, function: Function, finding: Finding) -> Iterator[_Job]:
        build = self._build_of(module, function, finding)
        if build is None:
            remedy = "rebuild with -lineinfo and give" if finding.location is None else "give"
            finding.trials.append(Trial("any", problem=f"{remedy} the .cu file, or its --compile-commands"))
            return
        for change, edits in source_edits.candidates(finding):
            yield _Job(
                finding, functools.partial(self._source_trial, change, edits, build, function, finding), edits, build
            )

    def _build_of(self, module: Module, function: Function, finding: Finding) -> Build | None:
        if function.subject and function.subject.build:
            return function.subject.build
        for location in filter(None, (*finding.evidence.inline_chain[-1:], finding.location)):
            path = Path(location.file).absolute()
            if (
                location.text is not None
                and module.arch
                and compile_database.command_for(path, self._options.compile_commands)
            ):
                return discover.builds_for(path, self._options._replace(archs=(module.arch,)))[0]
        return None

    def _built(self, build: Build, edits: tuple[Edit, ...]) -> dict[str, Function]:
        with self._locks.setdefault((build, edits), threading.Lock()):
            if (build, edits) not in self._builds:
                with tempfile.TemporaryDirectory(prefix="why-local-") as mirror:
                    copy = patches.mirrored(build, edits, Path(mirror)) if edits else build
                    functions = self._diagnoser(compilers.compile_source(copy, self._deadline.left()), copy)
                self._builds[build, edits] = {_key(function): function for function in functions}
        return self._builds[build, edits]

    def _source_trial(
        self, change: str, edits: tuple[Edit, ...], build: Build, function: Function, finding: Finding
    ) -> Trial:
        try:
            is_own_build = function.subject is not None and function.subject.build == build
            before = function if is_own_build else self._built(build, ()).get(_key(function))
            if before is None or not _count_like(before, finding):
                raise InputError("the unchanged source does not give this finding with the compiler here")
            after = self._built(build, edits).get(_key(function)) or Function("", "")  # inlined everywhere
        except (DiagnoseError, OSError) as error:
            return Trial(change, problem=str(error))
        # A cure must not merely turn the finding into another that is as large.
        cured = _count_like(after, finding) < _count_like(before, finding) and _size(after) < _size(before)
        return Trial(
            change, None, _outcome(before), _outcome(after), cured, patch=patches.unified_diff(edits) if cured else None
        )

    def _joint_patch(self, cures: list[_Job]) -> str:
        """Changes that work one by one go out together only if they also compile together."""
        together = tuple(sorted({edit for job in cures for edit in job.edits}))
        try:
            for build in {job.build for job in cures if job.build and set(job.edits) != set(together)}:
                self._built(build, together)
        except (DiagnoseError, OSError):
            together = cures[0].edits
        return patches.unified_diff(together) if together else ""


def _key(function: Function) -> str:
    return names.stable(function.name) + function.name.rpartition("(")[2]


def _count_like(function: Function, finding: Finding) -> int:
    if finding.variable:
        return sum(other.variable == finding.variable for other in function.findings)
    return sum(
        (other.reason, other.evidence.callee) == (finding.reason, finding.evidence.callee)
        for other in function.findings
    )


def _size(function: Function) -> tuple[int, int]:
    return sum(f.bytes for f in function.findings), sum(len(f.accesses) for f in function.findings)


def _outcome(function: Function) -> Outcome:
    frames = sum(frame.end for frame in function.frames)
    return Outcome(function.registers or 0, frames, function.spill_store_bytes, function.spill_load_bytes)
