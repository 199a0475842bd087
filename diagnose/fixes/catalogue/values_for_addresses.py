"""An object that needs no address can stay in registers."""

from diagnose.fixes.fix import Fix, Situation
from diagnose.model.reasons.record import Remedy
from diagnose.source.language import Language


class ChooseValues(Fix):
    name = "choose-values"
    remedy = Remedy.CHOOSE_VALUES

    def speaks(self, language: Language) -> bool:
        return True

    def says(self, situation: Situation) -> str:
        return "choose between values, not addresses: pass and return by value, or select each element"


class StoreNoAddress(Fix):
    name = "store-no-address"
    remedy = Remedy.STORE_NO_ADDRESS

    def speaks(self, language: Language) -> bool:
        return True

    def says(self, situation: Situation) -> str:
        return "store a value or an index in place of the pointer, or keep the object in shared memory"


class PassValues(Fix):
    name = "pass-values"
    remedy = Remedy.PASS_VALUES

    def speaks(self, language: Language) -> bool:
        return True

    def applies(self, situation: Situation) -> bool:
        return not situation.evidence.calls_helper

    def says(self, situation: Situation) -> str:
        return "pass and return the values themselves, not their address"


class PassLess(Fix):
    name = "pass-less"
    remedy = Remedy.PASS_LESS

    def speaks(self, language: Language) -> bool:
        return True

    def applies(self, situation: Situation) -> bool:
        return not situation.evidence.calls_helper

    def says(self, situation: Situation) -> str:
        return "pass only the fields that it reads, or a pointer to the original"
