"""Live registers along a function, the cap at each instruction, and the peaks: what `live` and the page draw."""

import bisect
import itertools
from collections import defaultdict
from typing import NamedTuple

from diagnose.analysis import pressure, role_budgets
from diagnose.causes import live_values
from diagnose.engine.views import FunctionView
from diagnose.report import spill_notes


class Cap(NamedTuple):
    start: int
    end: int
    registers: int
    label: str


class Peak(NamedTuple):
    at: int  # the instruction
    summary: str  # its value, its cap and its place
    details: str  # what the registers hold there


class Curve(NamedTuple):
    live: list[int]
    caps: list[Cap]  # they cover every instruction, in order
    peaks: list[Peak]  # one for each warp role, or just one

    @property
    def highest_cap(self) -> int:
        return max(cap.registers for cap in self.caps)

    def cap_at(self, index: int) -> int:
        return next(cap.registers for cap in self.caps if index < cap.end)


def of(view: FunctionView) -> Curve:
    live = pressure.curve(view.code)[: pressure.last_instruction(view.code)]
    budgets = role_budgets.by_instruction(view.code)[: len(live)]
    roles: dict[int | None, list[int]] = defaultdict(list)
    for index, budget in enumerate(budgets):
        roles[budget].append(index)
    caps = []
    for budget, stretch in itertools.groupby(range(len(live)), key=budgets.__getitem__):
        indices = list(stretch)
        label = f"setmaxnreg {budget}" if budget else f"{view.code.registers} allocated"
        caps.append(Cap(indices[0], indices[-1] + 1, budget or view.code.registers, label))
    # The few instructions before the warps part get no peak, unless the highest of all is there.
    if None in roles and max(live[index] for index in roles[None]) < max(live):
        del roles[None]
    return Curve(live, caps, [_peak(view, live, indices, budget) for budget, indices in roles.items()])


def _peak(view: FunctionView, live: list[int], indices: list[int], budget: int | None) -> Peak:
    highest = max(live[index] for index in indices)
    blamed = _spills_among(view, indices)

    def nearness(index: int) -> tuple[bool, bool, int]:
        """Many instructions reach the peak. Take the one that the diagnosis points at, or one like it."""
        loop = view.code.flow.block_at(index).loop
        is_on_its_line = blamed is not None and view.source.shown_line(index) == view.source.shown_line(blamed)
        return index == blamed, is_on_its_line, loop.depth if loop else 0

    at = max((index for index in indices if live[index] == highest), key=nearness)
    summary = f"peak: {highest} of {budget or view.code.registers} at {_place(view, at)}"
    details = []
    if holders := live_values.live_at(view.code, view.source, at):
        details.append(spill_notes.holders(holders, view.source.location(at)))
    routine = view.code.flow.routine_at(at)
    if not routine.is_own:
        details.append(f"this is in the callee `{view.code.name_of(routine)}`")
    if blamed is not None and live[blamed] < highest:
        details.append(f"the spills are blamed on the {live[blamed]} at {_place(view, blamed)}")
    return Peak(at, summary, f" ({'; '.join(details)})" if details else "")


def _spills_among(view: FunctionView, indices: list[int]) -> int | None:
    """Return the instruction at which a finding counted the pressure, if it is one of these."""
    for finding in view.function.findings:
        if finding.evidence.pressure:
            index = bisect.bisect_left(view.code.section.addresses, finding.evidence.pressure.peak_address)
            if index in indices:
                return index
    return None


def _place(view: FunctionView, index: int) -> str:
    address = f"{view.code.section.addresses[index]:#06x}"
    line = view.source.shown_line(index)
    return f"{address}, {line[0]}:{line[1]}" if line else address
