"""Put the cures together. What works alone may not beside another, so the whole is built once more."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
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

    @property
    def function(self) -> tuple[Build, str]:
        return self.source.build, self.source.situation.function.symbol


class _Objection(NamedTuple):
    problem: str | None = None
    doubt: str | None = None


_STARVES = _Objection(doubt="the shared memory takes cache from what stays in local memory")
_SHARE_LEFT = 0.1  # of a function's cost; docs/fixes.md has the timings


def of(
    builder: Builder, builds: Sequence[Build], searches: Sequence[Searched], *, allows_risk: bool
) -> tuple[Patch, list[list[Trial]]]:
    """Return the patch, and the trials of each finding with their part in it. The worst finding comes first."""
    chosen: list[_Cure | None] = []
    for search in searches:
        chosen.append(_borrowed(search, filter(None, chosen)) or _best(search, allows_risk))
    cures = list(filter(None, chosen))
    joint = _Joint(builder, builds, allows_risk)
    objections = joint.take(_by(lambda cure: cure.attempt.edits, [cure for cure in cures if not cure.attempt.block]))
    # Shared memory pays only if little stays in local memory, so it comes last, and for a whole function at once.
    slots = [cure for cure in cures if cure.attempt.block]
    objections |= dict.fromkeys(_starving([*joint.taken, *slots]), _STARVES)
    objections |= joint.take(
        _by(lambda cure: cure.function, [one for one in slots if one.attempt.edits not in objections])
    )
    starving_anyway = _starving([cure for search in searches for cure in _cures(search)])

    def final(search: Searched, cure: _Cure | None) -> list[Trial]:
        others = [
            replace(trial, doubt=trial.doubt or _STARVES.doubt) if made and made.edits in starving_anyway else trial
            for trial, made in search.tried
            if cure is None or trial.change != cure.trial.change
        ]
        if cure is None:
            return others
        is_taken = any(taken.attempt.edits == cure.attempt.edits for taken in joint.taken)
        problem, doubt = _Objection() if is_taken else objections[cure.attempt.edits]
        return [replace(cure.trial, in_patch=is_taken, problem=problem, doubt=doubt), *others]

    return joint.patch, list(map(final, searches, chosen))


def _starving(cures: Sequence[_Cure]) -> set[tuple[Edit, ...]]:
    """Shared memory is taken from L1. Return the moves to it from functions that keep much in local memory."""
    found = set()
    for some in _by(lambda cure: cure.function, cures):
        cured = {cure.source.situation.finding.fingerprint for cure in some}
        findings = some[0].source.situation.function.findings
        left = sum(finding.cost for finding in findings if finding.fingerprint not in cured)
        if left > _SHARE_LEFT * sum(finding.cost for finding in findings):
            found |= {cure.attempt.edits for cure in some if cure.attempt.block}
    return found


def _by(key: Callable[[_Cure], Hashable], cures: Iterable[_Cure]) -> list[list[_Cure]]:
    groups: dict[Hashable, list[_Cure]] = defaultdict(list)
    for cure in cures:
        groups[key(cure)].append(cure)
    return list(groups.values())


def _borrowed(search: Searched, earlier: Iterable[_Cure]) -> _Cure | None:
    """The cure of a worse finding in the same function may cure this one too, which then needs no edit of its own."""
    source = search.source
    if source is None or source.situation.finding.harmless:
        return None
    for cure in earlier:
        if cure.function == (source.build, source.situation.function.symbol):
            trial = source.of(cure.trial.change, cure.attempt)
            if trial.cured:
                return _Cure(source, replace(trial, doubt=None), cure.attempt)
    return None


def _cures(search: Searched) -> list[_Cure]:
    """Return those that are likely to gain."""
    source = search.source
    cures = [_Cure(source, trial, made) for trial, made in search.tried if source and made and trial.edits]
    return [cure for cure in cures if not cure.trial.doubt]


def _best(search: Searched, allows_risk: bool) -> _Cure | None:
    """Take a safe cure if there is any, and of those the first that keeps the most blocks."""
    allowed = [cure for cure in _cures(search) if allows_risk or not cure.trial.risk]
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

    def take(self, groups: Sequence[Sequence[_Cure]]) -> dict[tuple[Edit, ...], _Objection]:
        """Add all the groups to the patch; failing that, one at a time. Return what speaks against each of the rest."""
        if len(groups) > 1 and not self._objection_to([cure for group in groups for cure in group]):
            return {}
        objections: dict[tuple[Edit, ...], _Objection] = {}
        for group in groups:
            if objection := self._objection_to(group):
                objections |= {cure.attempt.edits: objection for cure in group}
        return objections

    def _objection_to(self, added: Sequence[_Cure]) -> _Objection | None:
        """Build these cures with those that are taken, and take them too unless something speaks against it."""
        cures = [*self.taken, *added]
        whole = attempt.joined([cure.attempt for cure in cures])
        if attempt.overlap(whole.edits):
            return _Objection("it changes the same code as another fix")
        paths = {edit.path for edit in whole.edits}
        olds = []
        news = []
        try:
            for build in self._builds:
                program = self._builder.program(build)
                if paths.isdisjoint(program.files):
                    continue
                own = whole._replace(edits=tuple(edit for edit in whole.edits if edit.path in program.files))
                olds.append(self._builder.compiled(build))
                news.append(self._builder.compiled(build, own.edits))
                risk = None if self._allows_risk else launches.risk(program, olds[-1], news[-1], whole.block)
                if problem := judge.harm(self._builder, olds[-1], news[-1]) or risk:
                    return _Objection(f"with the rest of it, {problem}")
                if not all(cure.source.is_cured_by(own) for cure in cures if cure.source.build == build):
                    return _Objection("it and another fix undo each other")
                if whole.block and (doubt := judge.crowding(olds[-1], news[-1], whole.block)):
                    return _Objection(doubt=doubt)
        except DiagnoseError as error:
            if "too much shared data" in str(error):
                return _Objection("not all of the function's objects fit shared memory together")
            return _Objection(f"it could not be built with the rest: {error}")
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
