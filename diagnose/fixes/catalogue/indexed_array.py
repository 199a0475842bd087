"""Ways out for an array whose index depends on data."""

from diagnose.fixes.fix import Fix, Situation
from diagnose.model.reasons.record import Remedy
from diagnose.source.language import Language

_SHORT = 64  # bytes, up to which a select chain is worth trying
_FITS_SHARED = 512  # bytes a thread: 64 KB for a block of 128


class SharedColumns(Fix):
    name = "shared-columns"
    remedy = Remedy.OTHER_MEMORY

    def applies(self, situation: Situation) -> bool:
        return situation.finding.bytes <= _FITS_SHARED

    def says(self, situation: Situation) -> str:
        price = f"at {situation.finding.bytes} B for each thread of a block"
        return f"move {situation.variable} to shared memory, one column a thread, {price}"


class Shrink(Fix):
    name = "shrink"
    remedy = Remedy.OTHER_MEMORY

    def speaks(self, language: Language) -> bool:
        return True

    def applies(self, situation: Situation) -> bool:
        return situation.finding.bytes > _FITS_SHARED

    def says(self, situation: Situation) -> str:
        problem = f"{situation.variable} is too large for registers or shared memory"
        return f"{problem}; shrink it, or share one copy among threads"


class TemplateArgument(Fix):
    name = "template-argument"
    remedy = Remedy.CONSTANT_INDEX

    def applies(self, situation: Situation) -> bool:
        origins = set(situation.evidence.origins)
        return situation.finding.bytes <= _FITS_SHARED and origins - {"loop-counter"} == {"parameter"}

    def says(self, situation: Situation) -> str:
        return "if that parameter takes few values, make it a template argument, so that the index is a constant"


class Selects(Fix):
    name = "selects"
    remedy = Remedy.CONSTANT_INDEX
    rank = 1

    def speaks(self, language: Language) -> bool:
        return True

    def applies(self, situation: Situation) -> bool:
        return situation.finding.bytes <= _FITS_SHARED

    def says(self, situation: Situation) -> str:
        odds = "time it" if situation.finding.bytes <= _SHORT else "at this size that is often slower than the array"
        return f"replace the index with an unrolled chain of selects; {odds}"
