"""What is not alive cannot spill."""

from diagnose.fixes.fix import Fix, Situation
from diagnose.model.reasons.record import Remedy
from diagnose.source.language import Language


class FewerValues(Fix):
    name = "fewer-values"
    remedy = Remedy.FEWER_VALUES

    def speaks(self, language: Language) -> bool:
        return True

    def says(self, situation: Situation) -> str:
        return situation.language.terms.less_live
