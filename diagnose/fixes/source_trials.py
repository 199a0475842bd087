"""Try one attempt for one finding, on every architecture that its file is built for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from diagnose.binary.cubin import FunctionFacts
from diagnose.fixes import judge, launches, patches
from diagnose.fixes.attempt import Attempt, Proviso
from diagnose.fixes.builder import Builder, Compiled
from diagnose.fixes.fix import Situation
from diagnose.model import keys
from diagnose.model.errors import DiagnoseError, InputError
from diagnose.model.report import Function
from diagnose.model.trial import Trial
from diagnose.toolchain.build import Build


class SourceTrials:
    def __init__(
        self, builder: Builder, situation: Situation, build: Build, siblings: Sequence[Build], peers: Sequence[Function]
    ) -> None:
        """`siblings` are all the builds of the same file, and `peers` all its functions that hold the same variable."""
        self.builder = builder
        self.situation = situation
        self.build = build
        self.peers = peers
        self._siblings = siblings
        self._key = keys.of_function(situation.function)

    def _function_in(self, compiled: Compiled) -> tuple[Function, FunctionFacts]:
        facts = compiled.facts.get(self._key, FunctionFacts(""))  # it may have been inlined everywhere
        if not facts.uses_local_memory:
            return Function("", ""), facts
        return self.builder.function(compiled, facts), facts

    def before(self) -> tuple[Function, FunctionFacts]:
        function, facts = self._function_in(self.builder.compiled(self.build))
        if not judge.count_like(function, self.situation.finding):
            raise InputError("the unchanged source does not give this finding with the compiler here")
        return function, facts

    def after(self, attempt: Attempt) -> tuple[Function, FunctionFacts]:
        compiled = self.builder.compiled(self.build, attempt.edits, attempt.flags)
        is_unchanged = compiled.has_code_of(self.builder.compiled(self.build))
        return self.before() if is_unchanged else self._function_in(compiled)

    def is_cured_by(self, attempt: Attempt) -> bool:
        compiled = self.builder.compiled(self.build, attempt.edits, attempt.flags)
        return judge.cures(self.situation.finding, self.before()[0], self.after(attempt)[0], compiled.original)

    def of(self, fix: str, attempt: Attempt) -> Trial:
        try:
            return self._judged(Trial(fix, summary=attempt.words, edited="source"), attempt)
        except DiagnoseError as error:
            return Trial(fix, problem=str(error))

    def _judged(self, trial: Trial, attempt: Attempt) -> Trial:
        before, after = (judge.outcome(*built, self.build.arch) for built in (self.before(), self.after(attempt)))
        trial = replace(trial, before=before, after=after, cured=False)
        if not self.is_cured_by(attempt):
            return trial
        harms = (judge.harm(self.builder, old, new) for _, old, new in self._pairs(attempt))
        if harm := next(filter(None, harms), None):
            return replace(trial, problem=harm)
        if problem := next(filter(None, self._flaws(attempt)), None):
            return Trial(trial.change, problem=problem)
        return replace(
            trial,
            cured=True,
            patch=patches.unified_diff(attempt.edits) or None,
            edits=patches.replacements(attempt.edits),
            risk=next(filter(None, self._risks(attempt)), None),
            doubt=attempt.doubt or self._doubt(attempt),
        )

    def launch_bounds_for(self, attempt: Attempt) -> Attempt | None:
        pairs = [(old, new) for _, old, new in self._pairs(attempt)]
        program = self.builder.program(self.build)
        with program.lock:
            return launches.bounds(program, pairs)

    def _pairs(self, attempt: Attempt) -> Iterator[tuple[Build, Compiled, Compiled]]:
        for build in self._siblings:
            yield build, self.builder.compiled(build), self.builder.compiled(build, attempt.edits, attempt.flags)

    def _doubt(self, attempt: Attempt) -> str | None:
        doubts = (judge.doubt(self.situation.finding, old, new, attempt.block) for _, old, new in self._pairs(attempt))
        return next(filter(None, doubts), None)

    def _flaws(self, attempt: Attempt) -> Iterator[str | None]:
        if attempt.flaw_in_ptx:
            yield from (attempt.flaw_in_ptx(new.ptx) for _, _, new in self._pairs(attempt))
        yield self._first_failing([proviso for proviso in attempt.provisos if proviso.is_needed])

    def _risks(self, attempt: Attempt) -> Iterator[str | None]:
        yield attempt.risk
        for build, old, new in self._pairs(attempt):
            program = self.builder.program(build)
            with program.lock:
                risk = launches.risk(program, old, new, attempt.block)
            yield risk
            yield attempt.risk_in_ptx(new.ptx) if attempt.risk_in_ptx else None
        yield self._first_failing([proviso for proviso in attempt.provisos if not proviso.is_needed])

    def _first_failing(self, provisos: Sequence[Proviso]) -> str | None:
        if self._hold(provisos):
            return None
        return next((proviso.risk for proviso in provisos if not self._hold([proviso])), provisos[0].risk)

    def _hold(self, provisos: Sequence[Proviso]) -> bool:
        try:
            asked = self.builder.compiled(self.build, [edit for proviso in provisos for edit in proviso.edits])
        except DiagnoseError:
            self.builder.deadline.left()
            return False
        is_answered = all(proviso.only_has_to_build for proviso in provisos)
        return is_answered or asked.has_code_of(self.builder.compiled(self.build))
