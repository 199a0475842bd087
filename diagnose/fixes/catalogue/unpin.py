"""Ways to free an object that is in memory though neither indexed nor passed on."""

import re
from collections.abc import Iterator

from diagnose.fixes import editing
from diagnose.fixes.fix import Fix, Situation, SourceFix
from diagnose.fixes.patches import Edit
from diagnose.model.reasons.record import Remedy


class DropVolatile(SourceFix):
    name = "drop-volatile"
    remedy = Remedy.UNPIN

    def says(self, situation: Situation) -> str:
        what = situation.variable if situation.evidence.is_volatile else f"{situation.variable} if it has it"
        return (
            f"drop `volatile` from {what}; this changes meaning, as the compiler may then merge or remove its accesses"
        )

    def edits(self, situation: Situation) -> Iterator[list[Edit]]:
        location = situation.evidence.declaration
        if location and (outline := editing.outline_at(location)):
            before_name = outline.file.line(location.line)[: location.column]
            if words := list(re.finditer(r"\bvolatile\b *", before_name)):
                yield [Edit(outline.file.path, location.line, *words[-1].span(), "")]


class WholeValues(Fix):
    name = "whole-values"
    remedy = Remedy.UNPIN
    rank = 1

    def applies(self, situation: Situation) -> bool:
        return not situation.evidence.is_volatile

    def says(self, situation: Situation) -> str:
        return "if its bytes are read as another type, use `memcpy` or shifts on whole values"
