"""Bytes that are read as another type keep their object in memory."""

from diagnose.fixes.fix import Fix, Situation
from diagnose.model.reasons.record import Remedy


class WholeValues(Fix):
    name = "whole-values"
    remedy = Remedy.UNPIN
    rank = 1

    def applies(self, situation: Situation) -> bool:
        return not situation.evidence.is_volatile

    def says(self, situation: Situation) -> str:
        return "if its bytes are read as another type, use `memcpy` or shifts on whole values"
