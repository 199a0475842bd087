"""The standard `assert` goes with `-DNDEBUG`. A project's own check may make the same call, and stay."""

from collections.abc import Iterator

from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.worksite import Worksite
from diagnose.model.reasons.record import Remedy


class NoDebug(SourceFix):
    name = "ndebug"
    remedy = Remedy.DROP_CHECKS
    rank = -2
    is_for_spills = True
    combines = False

    def applies(self, situation: Situation) -> bool:
        return situation.finding.cause == "abi" and "assert" in situation.evidence.checks

    def says(self, situation: Situation) -> str:
        return "build with `-DNDEBUG`, which removes each standard `assert`"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        yield Attempt(self.says(situation), flags=("-DNDEBUG",))
