"""Search for the cure of one finding: each fix alone, then several together, until one is safe and worth it."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from diagnose.fixes import attempt, catalogue
from diagnose.fixes.assembler import PtxAssembler
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import Fix, PtxFix, Situation, SourceFix, TritonFix
from diagnose.fixes.source_trials import SourceTrials
from diagnose.fixes.triton_rebuilder import TritonRebuilder
from diagnose.fixes.worksite import Worksite
from diagnose.model.errors import DiagnoseError
from diagnose.model.trial import Trial
from diagnose.source.cuda.language import Cuda
from diagnose.toolchain import parallel

_NEEDS_IR = "give the kernel object or Triton's cache folder, or use `why-local run`"


class Tried(NamedTuple):
    trial: Trial
    attempt: Attempt | None = None

    @property
    def merit(self) -> tuple[bool, ...]:
        trial = self.trial
        is_cure = bool(trial.cured)
        return is_cure and not trial.doubt, is_cure and not trial.risk, is_cure, trial.after is not None

    @property
    def is_best_of_its_fix(self) -> bool:
        """Another attempt may avoid a risk that lies in this one's edits, but hardly one that lies in the launches."""
        if self.attempt is None or not self.trial.cured:
            return False
        return not self.attempt.risk and not (self.attempt.risk_in_ptx and self.trial.risk)

    @property
    def settles_it(self) -> bool:
        """A setting takes registers from other blocks, so the search goes on for a cure that does not."""
        return all(self.merit) and bool(self.trial.edits) and not self.trial.setting


class Search:
    def __init__(
        self,
        situation: Situation,
        assembler: PtxAssembler | None,
        triton: TritonRebuilder | None,
        source: SourceTrials | None,
        width: int,
    ) -> None:
        """`width` attempts may be compiled at once."""
        self._situation = situation
        self._assembler = assembler
        self._triton = triton
        self._source = source
        self._width = width
        self._best: dict[str, Tried] = {}

    def run(self) -> list[Tried]:
        """Return the best trial of each fix that was tried."""
        fixes = catalogue.applicable(self._situation)
        for fix in fixes:
            if isinstance(fix, TritonFix) and self._triton:
                options = fix.options(self._situation)
                self._best[fix.name] = Tried(self._triton.first_cure(fix.name, options, lambda after: not after.spills))
            elif isinstance(fix, PtxFix):
                self._best[fix.name] = Tried(self._on_ptx(fix))
            elif isinstance(fix, TritonFix):
                self._best[fix.name] = Tried(Trial(fix.name, problem=_NEEDS_IR))
        finding = self._situation.finding
        if not finding.harmless and not finding.allowed and isinstance(self._situation.language, Cuda):
            try:
                self._in_source(fixes)
            except DiagnoseError as error:
                self._give_up(fixes, str(error))
            except RecursionError:
                self._give_up(fixes, "the source is nested too deeply to edit")
        return list(self._best.values())

    def _on_ptx(self, fix: PtxFix) -> Trial:
        if self._assembler is None:
            return Trial(fix.name, problem=f"no PTX is embedded; {self._situation.language.terms.get_line_info}")
        if obstacle := fix.obstacle(self._situation, self._assembler):
            return Trial(fix.name, problem=obstacle, is_barred=True)
        variants = fix.variants(self._situation, self._assembler)
        return self._assembler.first_cure(fix.name, variants, fix.cures, is_ladder=fix.is_ladder)

    def _give_up(self, fixes: Sequence[Fix], problem: str) -> None:
        for fix in fixes:
            if isinstance(fix, SourceFix):
                self._best.setdefault(fix.name, Tried(Trial(fix.name, problem=problem)))

    def _in_source(self, fixes: Sequence[Fix]) -> None:
        source = self._source
        if source is None:
            remedy = "rebuild with -lineinfo and give" if self._situation.finding.location is None else "give"
            self._give_up(fixes, f"{remedy} the .cu file, or its --compile-commands")
            return
        source.before()
        program = source.builder.program(source.build)
        unchanged = source.builder.compiled(source.build)
        with program.lock:
            source.builder.deadline.left()
            work = Worksite(program, *self._situation, unchanged.ptx, source.peers)
            queue = sorted(self._queue(fixes, work), key=self._precedence)
        for position, (name, candidate) in enumerate(queue):
            if self._is_needless(name, candidate):
                continue
            source.builder.deadline.left()
            if self._width > 1 and position % self._width == 0:
                parallel.each(self._compile_ahead, queue[position : position + self._width], self._width)
            trial = source.of(name, candidate)
            self._keep(Tried(trial, candidate))
            if trial.risk and not candidate.risk and (bounds := source.launch_bounds_for(candidate)):
                bounded = attempt.joined([candidate, bounds])
                self._keep(Tried(source.of(name, bounded), bounded))

    def _precedence(self, entry: tuple[str, Attempt]) -> tuple[bool, bool]:
        """Time may allow few builds, so a safe edit that has cured the PTX goes before the guesses."""
        name, candidate = entry
        on_ptx = self._best.get(name)
        is_sure = on_ptx is not None and bool(on_ptx.trial.cured and candidate.edits) and not candidate.risk
        return bool(candidate.doubt), not is_sure

    def _is_needless(self, name: str, candidate: Attempt) -> bool:
        """A setting that cured the PTX is still built from source, so that the user can choose among the cures."""
        own = self._best.get(name)
        if own and own.trial.edited == "ptx":
            return False
        if candidate.doubt and any(tried.trial.edits for tried in self._best.values()):
            return True
        return (own is not None and own.is_best_of_its_fix) or any(tried.settles_it for tried in self._best.values())

    def _compile_ahead(self, entry: tuple[str, Attempt]) -> None:
        with contextlib.suppress(DiagnoseError):  # its trial meets the same error, and reports it
            if self._source:
                self._source.builder.compiled(self._source.build, entry[1].edits, entry[1].flags)

    def _keep(self, tried: Tried) -> None:
        name = tried.trial.change
        known = self._best.get(name)
        if known and known.trial.edited == "ptx":
            if tried.trial.after:  # the real change overrules its likeness
                trial = replace(tried.trial, setting=known.trial.setting, values=known.trial.values)
                self._best[name] = tried._replace(trial=trial)
        elif known is None or tried.merit > known.merit:
            self._best[name] = tried

    def _queue(self, fixes: Sequence[Fix], work: Worksite) -> Iterator[tuple[str, Attempt]]:
        offers = {fix: self._offers(fix, work) for fix in self._source_fixes(fixes)}
        combining = {fix: some for fix, some in offers.items() if some and fix.combines}
        # The reason says what keeps an array in memory at one site only. A call pins the object whatever else does.
        is_open = self._situation.finding.cause == "array"
        queue = [
            (fix.name, one)
            for fix, some in combining.items()
            for one in some
            if not one.is_part and (is_open or fix in fixes)
        ]
        if is_open or any(fix in fixes for fix in combining):
            queue += _combinations(combining)
        queue += [(fix.name, one) for fix, some in offers.items() if not fix.combines for one in some]
        for fix in fixes:
            proved = self._best.get(fix.name)
            if isinstance(fix, PtxFix) and proved and proved.trial.after and proved.trial.cured is not False:
                queue += [(fix.name, one) for one in fix.attempts(self._situation, work, proved.trial)]
        seen = set()
        for name, one in queue:
            if (one.edits or one.flags) and (one.edits, one.flags) not in seen and not attempt.overlap(one.edits):
                seen.add((one.edits, one.flags))
                yield name, one

    def _source_fixes(self, advised: Sequence[Fix]) -> list[SourceFix]:
        """An object can have sites of several kinds, so every fix for objects gets its say."""
        finding = self._situation.finding
        is_object = finding.cause in ("array", "call") and not finding.evidence.pressure
        every = (fix for fix in catalogue.every_fix() if isinstance(fix, SourceFix))
        return [fix for fix in every if (not fix.is_for_spills if is_object else fix in advised)]

    def _offers(self, fix: SourceFix, work: Worksite) -> list[Attempt]:
        return [one for one in fix.attempts(self._situation, work) if one.edits or one.flags]


def _combinations(offers: dict[SourceFix, list[Attempt]]) -> Iterator[tuple[str, Attempt]]:
    """Join the smallest attempt of every fix, then the largest."""
    for choice in (0, -1):
        names: list[str] = []
        parts: list[Attempt] = []
        for fix, some in offers.items():
            if not attempt.overlap([edit for part in (*parts, some[choice]) for edit in part.edits]):
                names.append(fix.name)
                parts.append(some[choice])
        if len(parts) > 1 or (parts and not parts[0].is_part):
            yield names[0], attempt.joined(parts)
