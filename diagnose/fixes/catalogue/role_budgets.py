"""Move registers to the warp role that spills, within what the block was launched with."""

import itertools
from collections.abc import Iterator, Sequence

from diagnose.binary import ptx
from diagnose.fixes import ptx_edits
from diagnose.fixes.assembler import PtxAssembler, Variant
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import PtxFix, Situation
from diagnose.fixes.worksite import Worksite
from diagnose.model.reasons.record import Remedy
from diagnose.model.report import Function
from diagnose.model.trial import Change, Trial
from diagnose.source.cuda.structure import numbers
from diagnose.source.language import Language
from diagnose.toolchain import architectures

_WARPGROUP = 128
_SMALLEST_BUDGET, _LARGEST_BUDGET = 24, 256


class RoleBudgets(PtxFix):
    name = "role-budgets"
    remedy = Remedy.MORE_REGISTERS

    def speaks(self, language: Language) -> bool:
        return language.terms.role_budget is not None

    def applies(self, situation: Situation) -> bool:
        pressure = situation.evidence.pressure
        return pressure is not None and pressure.set_by == "setmaxnreg"

    def says(self, situation: Situation) -> str:
        knob = situation.language.terms.role_budget
        return f"give this branch more registers in `{knob}`, taken from the other role"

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
                spelling = situation.language.terms.role_budgets_of or ""
                split = spelling.format(low=new_low, high=new_high, givers=groups - large, takers=large, groups=groups)
                yield Variant(text, split, Change(budgets=[new_low, new_high]))

    def attempts(self, situation: Situation, work: Worksite, proved: Trial) -> Iterator[Attempt]:
        own = ptx.find_function([work.ptx], situation.function.symbol)
        old = ptx_edits.role_budgets(own) if own else []
        new = proved.values.budgets
        if own is None or len(old) != len(new):
            return
        edits = []
        for was, becomes in zip(old, new, strict=True):
            places = [numbers.where_written(work.program, place) for place in numbers.role_budgets(work.program, was)]
            if not places:
                return
            # A macro that is pasted into the `asm` is a string.
            edits += [
                p.replaced(f'"{becomes}"' if '"' in work.program.macros.expanded(p.text) else str(becomes))
                for p in places
            ]
        risk = None
        if work.ptx.count("setmaxnreg") > own.text[own.body : own.end].count("setmaxnreg") or any(
            work.program.is_header(place) for was in old for place in numbers.role_budgets(work.program, was)
        ):
            risk = "other kernels may share these numbers, and one that asks for more than it was given hangs"
        elif not _fits_whenever_it_did(situation.function, old, new):
            risk = "with another number of warpgroups in each role, the kernel asks for more than it has, and hangs"
        yield Attempt(self.says_when_tried(situation, proved), tuple(edits), risk=risk)


def _fits_whenever_it_did(function: Function, old: Sequence[int], new: Sequence[int]) -> bool:
    """We do not know how many warpgroups take each role, so try every split."""
    start = function.registers or 0
    groups = (function.max_threads or 0) // _WARPGROUP
    for giving, taking in itertools.product(range(1, groups), repeat=2):
        needs = [giving * (low - start) + taking * (high - start) for low, high in (old, new)]
        if giving + taking <= groups and needs[0] <= 0 < needs[1]:
            return False
    return True
