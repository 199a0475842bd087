"""Put the cures together. What works alone may not beside another, so the whole is built once more."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from diagnose.fixes import attempt, judge, launches, patches
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.builder import Builder, Compiled
from diagnose.fixes.search import Tried
from diagnose.fixes.source_trials import SourceTrials
from diagnose.model.errors import DiagnoseError
from diagnose.model.trial import Patch, Totals, Trial
from diagnose.source.cuda.structure.spans import Edit
from diagnose.toolchain.build import Build


class Searched(NamedTuple):
    """What the search found for one finding."""

    source: SourceTrials | None
    tried: list[Tried]


class _Cure(NamedTuple):
    source: SourceTrials
    trial: Trial
    attempt: Attempt


def of(
    builder: Builder, builds: Sequence[Build], searches: Sequence[Searched], *, allows_risk: bool
) -> tuple[Patch, list[list[Trial]]]:
    """Return the patch, and the trials of each finding with their part in it. The worst finding comes first."""
    chosen: list[_Cure | None] = []
    for search in searches:
        chosen.append(_borrowed(search, filter(None, chosen)) or _best(search, allows_risk))
    cures = list(filter(None, chosen))
    groups: dict[tuple[Edit, ...], list[_Cure]] = {}
    for cure in cures:
        groups.setdefault(cure.attempt.edits, []).append(cure)
    joint = _Joint(builder, builds, allows_risk)
    objections = {}
    if len(groups) < 2 or joint.objection_to(cures):  # then one at a time
        objections = {edits: joint.objection_to([*joint.taken, *group]) for edits, group in groups.items()}

    def final(search: Searched, cure: _Cure | None) -> list[Trial]:
        if cure is None:
            return [tried.trial for tried in search.tried]
        objection = objections.get(cure.attempt.edits)
        others = [tried.trial for tried in search.tried if tried.trial.change != cure.trial.change]
        return [replace(cure.trial, in_patch=not objection, problem=objection), *others]

    return joint.patch, list(map(final, searches, chosen))


def _borrowed(search: Searched, earlier: Iterable[_Cure]) -> _Cure | None:
    """The cure of a worse finding in the same function may cure this one too, which then needs no edit of its own."""
    source = search.source
    if source is None or source.situation.finding.harmless:
        return None
    for cure in earlier:
        if (cure.source.build, cure.source.situation.function.symbol) == (
            source.build,
            source.situation.function.symbol,
        ):
            trial = source.of(cure.trial.change, cure.attempt)
            if trial.cured:
                return _Cure(source, replace(trial, doubt=None), cure.attempt)
    return None


def _best(search: Searched, allows_risk: bool) -> _Cure | None:
    """Take a safe cure if there is any, and of those the first that keeps the most blocks."""
    source = search.source
    cures = [_Cure(source, trial, made) for trial, made in search.tried if source and made and trial.edits]
    allowed = [cure for cure in cures if not cure.trial.doubt and (allows_risk or not cure.trial.risk)]
    return min(allowed, key=lambda cure: (bool(cure.trial.risk), _blocks_lost(cure.trial)), default=None)


def _blocks_lost(trial: Trial) -> int:
    if trial.before and trial.after and trial.before.blocks_per_sm and trial.after.blocks_per_sm:
        return max(0, trial.before.blocks_per_sm - trial.after.blocks_per_sm)
    return 0


class _Joint:
    def __init__(self, builder: Builder, builds: Sequence[Build], allows_risk: bool) -> None:
        self._builder = builder
        self._builds = builds
        self._allows_risk = allows_risk
        self.taken: Sequence[_Cure] = ()
        self.patch = Patch()

    def objection_to(self, cures: Sequence[_Cure]) -> str | None:
        """Build these cures together, and take them for the patch unless something speaks against it."""
        whole = attempt.joined([cure.attempt for cure in cures])
        if attempt.overlap(whole.edits):
            return "it changes the same code as another fix"
        paths = {edit.path for edit in whole.edits}
        olds = []
        news = []
        try:
            for build in self._builds:
                program = self._builder.program(build)
                if paths.isdisjoint(program.files):
                    continue
                own = [edit for edit in whole.edits if edit.path in program.files]
                olds.append(self._builder.compiled(build))
                news.append(self._builder.compiled(build, own))
                risk = None if self._allows_risk else launches.risk(program, olds[-1], news[-1], whole.block)
                crowding = judge.crowding(olds[-1], news[-1], whole.block)
                if objection := judge.harm(self._builder, olds[-1], news[-1]) or risk or crowding:
                    return f"with the rest of it, {objection}"
                targets = (cure.source for cure in cures if cure.source.build == build)
                if not all(target.is_cured_by(whole._replace(edits=tuple(own))) for target in targets):
                    return "it and another fix undo each other"
        except DiagnoseError as error:
            return f"it could not be built with the rest: {error}"
        self.taken = cures
        self.patch = Patch(patches.unified_diff(whole.edits), patches.root_for(paths), _totals(olds), _totals(news))
        return None


def _totals(built: Sequence[Compiled]) -> Totals:
    functions = [facts for compiled in built for facts in compiled.facts.values()]
    return Totals(
        frame_bytes=sum(facts.frame_bytes for facts in functions),
        local_accesses=sum(facts.local_accesses for facts in functions),
        spill_instructions=sum(map(judge.spill_instructions, functions)),
    )
