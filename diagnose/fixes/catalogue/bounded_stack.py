"""Ways to give the stack a size that is known when the code is compiled."""

from diagnose.fixes.fix import Fix, Situation
from diagnose.model.reasons.record import Remedy
from diagnose.source.language import Language


class FixedSize(Fix):
    name = "fixed-size"
    remedy = Remedy.FIXED_SIZE

    def speaks(self, language: Language) -> bool:
        return True

    def says(self, situation: Situation) -> str:
        return "use a fixed-size array with constant indices, or a slice of shared or global memory"


class Iterate(Fix):
    name = "iterate"
    remedy = Remedy.ITERATE

    def speaks(self, language: Language) -> bool:
        return True

    def says(self, situation: Situation) -> str:
        return "turn the recursion into a loop"
