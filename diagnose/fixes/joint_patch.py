"""Put the cures together. What works alone may not beside another, so the whole is built once more."""

from collections.abc import Sequence
from typing import NamedTuple

from diagnose.fixes import attempt, judge, launches, patches
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.builder import Builder, Compiled
from diagnose.fixes.source_trials import SourceTrials
from diagnose.model.errors import DiagnoseError
from diagnose.model.trial import Patch, Totals
from diagnose.source.cuda.structure.spans import Edit
from diagnose.toolchain.build import Build


class Cure(NamedTuple):
    attempt: Attempt
    source: SourceTrials


class Joined(NamedTuple):
    patch: Patch
    left_out: dict[tuple[Edit, ...], str]  # and why


def joined(builder: Builder, builds: Sequence[Build], cures: Sequence[Cure], *, allows_risk: bool) -> Joined:
    """Take all the cures if they agree; else one at a time, the worst finding's first."""
    groups: dict[tuple[Edit, ...], list[Cure]] = {}
    for cure in cures:
        groups.setdefault(cure.attempt.edits, []).append(cure)
    joint = _Joint(builder, builds, allows_risk)
    left_out = {}
    if len(groups) < 2 or joint.objection_to(cures):
        for edits, group in groups.items():
            if objection := joint.objection_to([*joint.taken, *group]):
                left_out[edits] = objection
    return Joined(joint.patch, left_out)


class _Joint:
    def __init__(self, builder: Builder, builds: Sequence[Build], allows_risk: bool) -> None:
        self._builder = builder
        self._builds = builds
        self._allows_risk = allows_risk
        self.taken: Sequence[Cure] = ()
        self.patch = Patch()

    def objection_to(self, cures: Sequence[Cure]) -> str | None:
        """Build these cures together, and take them for the patch unless something speaks against it."""
        whole = attempt.joined([cure.attempt for cure in cures])
        if attempt.overlap(whole.edits):
            return "it changes the same code as another fix"
        paths = {edit.path for edit in whole.edits}
        olds, news = [], []
        try:
            for build in self._builds:
                program = self._builder.program(build)
                if paths.isdisjoint(program.files):
                    continue
                own = [edit for edit in whole.edits if edit.path in program.files]
                olds.append(self._builder.compiled(build))
                news.append(self._builder.compiled(build, own))
                risk = None if self._allows_risk else launches.risk(program, olds[-1], news[-1])
                if objection := judge.harm(olds[-1], news[-1]) or risk:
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
