"""Ways out for an array whose index depends on data."""

from diagnose.fixes.catalogue.shared_columns import fits_shared_memory
from diagnose.fixes.fix import Fix, Situation
from diagnose.model.reasons.record import Remedy
from diagnose.source.language import Language

_FITS_REGISTERS = 512  # bytes


class Shrink(Fix):
    name = "shrink"
    remedy = Remedy.OTHER_MEMORY

    def speaks(self, language: Language) -> bool:
        return True

    def applies(self, situation: Situation) -> bool:
        return situation.finding.bytes > _FITS_REGISTERS and not fits_shared_memory(situation)

    def says(self, situation: Situation) -> str:
        problem = f"{situation.variable} is too large for registers or shared memory"
        return f"{problem}; shrink it, or share one copy among threads"


class TemplateArgument(Fix):
    name = "template-argument"
    remedy = Remedy.CONSTANT_INDEX

    def applies(self, situation: Situation) -> bool:
        origins = set(situation.evidence.origins)
        return situation.finding.bytes <= _FITS_REGISTERS and origins - {"loop-counter"} == {"parameter"}

    def says(self, situation: Situation) -> str:
        return "if that parameter takes few values, make it a template argument, so that the index is a constant"
