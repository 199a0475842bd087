"""What to do about local memory that no object of the user's accounts for."""

from diagnose.fixes.fix import Fix, Situation
from diagnose.model.reasons.record import Remedy
from diagnose.source.language import Language


class Optimise(Fix):
    name = "optimise"
    remedy = Remedy.OPTIMISE

    def says(self, situation: Situation) -> str:
        return "build with `-lineinfo` in place of `-G` to see the code that ships"


class StateSpace(Fix):
    name = "state-space"
    remedy = Remedy.STATE_SPACE

    def says(self, situation: Situation) -> str:
        return "to remove the test, tell the compiler the space: `__builtin_assume(__isGlobal(p))`"


class DropObject(Fix):
    name = "drop-object"
    remedy = Remedy.DROP_OBJECT

    def speaks(self, language: Language) -> bool:
        return True

    def says(self, situation: Situation) -> str:
        return "to remove the frame, drop the local object whose address is taken but never used"


class DropMethods(Fix):
    name = "drop-methods"
    remedy = Remedy.DROP_METHODS

    def says(self, situation: Situation) -> str:
        return "only a type without virtual methods, or a kernel that takes no function's address, is rid of that code"


class ReadTheCode(Fix):
    name = "read-the-code"
    remedy = Remedy.READ_THE_CODE

    def speaks(self, language: Language) -> bool:
        return True

    def says(self, situation: Situation) -> str:
        return "read the instructions with `-v`; the address comes from memory or from inline PTX"


class CheaperMath(Fix):
    name = "cheaper-math"
    remedy = Remedy.CHEAPER_MATH

    def speaks(self, language: Language) -> bool:
        return language.terms.cheaper_math is not None

    def says(self, situation: Situation) -> str:
        return f"if the frame is in the way, {situation.language.terms.cheaper_math}"
