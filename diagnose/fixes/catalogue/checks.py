"""An `assert` or `printf` is a call, and a call takes registers."""

from collections.abc import Iterator, Sequence

from diagnose.fixes import ptx_edits
from diagnose.fixes.assembler import PtxAssembler, Variant
from diagnose.fixes.fix import Fix, PtxFix, Situation
from diagnose.model.evidence import Check
from diagnose.model.reasons.record import Remedy
from diagnose.model.trial import Trial
from diagnose.source.language import Language


class RemoveChecks(Fix):
    """Its trial runs with every diagnosis, because it decides the cause: see fixes/suspects.py."""

    name = "remove-checks"
    remedy = Remedy.DROP_CHECKS

    def speaks(self, language: Language) -> bool:
        return True

    def applies(self, situation: Situation) -> bool:
        return bool(situation.evidence.suspects)

    def says(self, situation: Situation) -> str:
        return self._without(situation, situation.evidence.checks)

    def says_when_tried(self, situation: Situation, trial: Trial) -> str:
        return self._without(situation, trial.values.without)

    @staticmethod
    def _without(situation: Situation, checks: Sequence[Check]) -> str:
        terms = situation.language.terms
        return "build without " + " and ".join(terms.asserts if check == "assert" else terms.prints for check in checks)


class LeaveOutPrinting(Fix):
    name = "leave-out-printing"
    remedy = Remedy.DROP_CHECKS

    def speaks(self, language: Language) -> bool:
        return True

    def applies(self, situation: Situation) -> bool:
        return situation.evidence.pressure is None

    def says(self, situation: Situation) -> str:
        return f"leave {situation.language.terms.print_call} out of builds that you time"


class Trap(PtxFix):
    name = "trap"
    remedy = Remedy.CHEAPER_CHECKS

    def applies(self, situation: Situation) -> bool:
        return "assert" in situation.evidence.checks

    def is_worth_saying_untried(self, situation: Situation) -> bool:
        return situation.finding.cause == "abi"

    def says(self, situation: Situation) -> str:
        return "keep the check as `if (!(condition)) __trap();`, which makes no call but prints no message"

    def variants(self, situation: Situation, assembler: PtxAssembler) -> Iterator[Variant]:
        yield Variant(ptx_edits.without_calls(assembler.function, ["assert"], "trap;"))
