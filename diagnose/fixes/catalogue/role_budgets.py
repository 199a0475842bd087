"""Move registers to the warp role that spills, within what the block was launched with."""

from collections.abc import Iterator

from diagnose.fixes import ptx_edits
from diagnose.fixes.assembler import PtxAssembler, Variant
from diagnose.fixes.fix import PtxFix, Situation
from diagnose.model.reasons.record import Remedy
from diagnose.model.trial import Trial
from diagnose.toolchain import architectures

_WARPGROUP = 128
_SMALLEST_BUDGET, _LARGEST_BUDGET = 24, 256


class RoleBudgets(PtxFix):
    name = "role-budgets"
    remedy = Remedy.MORE_REGISTERS

    def applies(self, situation: Situation) -> bool:
        pressure = situation.evidence.pressure
        return pressure is not None and pressure.set_by == "setmaxnreg"

    def says(self, situation: Situation) -> str:
        return "give this branch more registers in `setmaxnreg`, taken from the other role"

    def says_when_tried(self, situation: Situation, trial: Trial) -> str:
        return f"use {trial.setting}"

    def variants(self, situation: Situation, assembler: PtxAssembler) -> Iterator[Variant]:
        tight = situation.pressure.limit
        budgets = ptx_edits.role_budgets(assembler.function)
        if len(budgets) != 2 or tight not in budgets:
            return
        low, high = budgets
        start = assembler.facts.registers or 0
        groups = (assembler.facts.max_threads or 0) // _WARPGROUP
        pool = groups * start
        # The PTX does not say how many warpgroups take each role. The split as written fits, and wastes least.
        large = max((n for n in range(1, groups) if n * high + (groups - n) * low <= pool), default=0)
        if not large:
            return
        takers, most, other = (large, _LARGEST_BUDGET, low) if tight == high else (groups - large, start, high)
        step = architectures.REGISTER_STEP
        for wanted in range(tight + step, most + 1, step):
            left = min(other, (pool - takers * wanted) // (groups - takers) // step * step)
            new_low, new_high = (wanted, left) if tight == low else (left, wanted)
            if _SMALLEST_BUDGET <= new_low <= start <= new_high:
                text = ptx_edits.with_role_budgets(assembler.function, {low: new_low, high: new_high})
                split = f"{new_low} for {groups - large} and {new_high} for {large} of {groups} warpgroups"
                yield Variant(text, f"setmaxnreg {split}")
