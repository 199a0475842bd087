"""Calls that no keyword can inline."""

from diagnose.fixes.fix import Fix, Situation
from diagnose.model.reasons.record import Remedy


class CallDirectly(Fix):
    name = "call-directly"
    remedy = Remedy.INLINE

    def applies(self, situation: Situation) -> bool:
        return situation.evidence.through_pointer and not situation.evidence.calls_helper

    def says(self, situation: Situation) -> str:
        return f"call {situation.callee} directly, by a `switch` or a template argument, so that it can be inlined"


class CompilerHelper(Fix):
    name = "compiler-helper"
    remedy = Remedy.INLINE

    def applies(self, situation: Situation) -> bool:
        return situation.evidence.calls_helper

    def says(self, situation: Situation) -> str:
        return "this is a compiler helper; it needs a frame only under -rdc, recursion or calls through pointers"
