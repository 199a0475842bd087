"""Estimate how often code runs, from loops and cold paths. A profile replaces the estimate."""

import math

from diagnose.analysis import calling, values
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Block, Call, Loop, Routine
from diagnose.model import names
from diagnose.model.evidence import Coldness

UNKNOWN_TRIPS = 32
COLD = 0.001
_UNKNOWN_CALLS = 8  # of a function whose callers are elsewhere
_DEEPEST = 4  # past this many loops, a guess multiplied by a guess says nothing


class Frequency:
    def __init__(self, code: AnalysedCode) -> None:
        self._code = code
        self._sites = code.call_sites
        self._coldness: dict[Routine, Coldness | None] = {}
        self._counts: dict[Loop, values.Count] = {}
        self._calls: dict[Routine, float] = {}
        self._blocks: dict[Block, float] = {}
        self._outer_loops: dict[Routine, list[Loop]] = {}
        self._failing = self._failing_blocks()

    def _count(self, loop: Loop) -> values.Count:
        if loop not in self._counts:
            self._counts[loop] = values.count_of(self._code.flow, loop)
        return self._counts[loop]

    def trips(self, loop: Loop) -> int | None:
        return self._count(loop).trips

    def _likely_trips(self, loop: Loop) -> int:
        trips, step, is_remainder = self._count(loop)
        # A counter that steps by 4 belongs to a loop that was unrolled four times.
        unrolled = abs(step) if abs(step) in (2, 4, 8, 16) else 1
        return trips or (1 if is_remainder else UNKNOWN_TRIPS // unrolled)

    def hottest_call(self, routine: Routine) -> Call | None:
        return max(self._sites.of(routine), key=self._of_call, default=None)

    def loops_around(self, block: Block) -> list[Loop]:
        """Return the loops that hold a block, innermost first, out through the call that runs most."""
        if block.routine not in self._outer_loops:
            self._outer_loops[block.routine] = []  # what a recursive call finds
            if call := self.hottest_call(block.routine):
                self._outer_loops[block.routine] = self.loops_around(self._code.flow.block_at(call.at))
        return [*(block.loop.outwards() if block.loop else ()), *self._outer_loops[block.routine]]

    def coldness(self, block: Block) -> Coldness | None:
        """Say why a block hardly ever runs, by itself or because no call of its routine does."""
        routine = block.routine
        if routine not in self._coldness:
            self._coldness[routine] = None  # what a recursive call finds
            self._coldness[routine] = self._coldness_of_routine(routine)
        return "failing-check" if block in self._failing else self._coldness[routine]

    def _coldness_of_routine(self, routine: Routine) -> Coldness | None:
        if names.is_slow_path(routine.symbol):
            return "rare-operands"
        reasons = [self.coldness(self._code.flow.block_at(call.at)) for call in self._sites.of(routine)]
        return reasons[0] if reasons and all(reasons) else None

    def of(self, block: Block) -> float:
        """Return how many times one thread is expected to run a block."""
        if block not in self._blocks:
            loops = list(block.loop.outwards())[:_DEEPEST] if block.loop else []
            passes = math.prod(map(self._likely_trips, loops))
            self._blocks[block] = (COLD if block in self._failing else passes) * self._of_routine(block.routine)
        return self._blocks[block]

    def _of_call(self, call: Call) -> float:
        runs = self.of(self._code.flow.block_at(call.at))
        return runs if call.callee else runs / len(self._sites.pointer_targets)

    def _of_routine(self, routine: Routine) -> float:
        if routine not in self._calls:
            self._calls[routine] = 1.0  # what a recursive call finds
            calls = sum(map(self._of_call, self._sites.of(routine))) or (1 if routine.is_kernel else _UNKNOWN_CALLS)
            if self._code.call_graph.is_recursive(routine):
                calls *= UNKNOWN_TRIPS
            self._calls[routine] = calls * COLD if names.is_slow_path(routine.symbol) else calls
        return self._calls[routine]

    def _failing_blocks(self) -> set[Block]:
        """Return the blocks from which every path ends in a failed assert or a trap."""
        code, flow = self._code, self._code.flow
        ends = [at for at in flow.calls if code.callee(at) == calling.ASSERT]
        ends += [block.end - 1 for block in flow.blocks if code.operations[block.end - 1].name == "BPT"]
        failing = {flow.block_at(at) for at in ends if not code.operations[at].guard}
        pending = list(failing)
        while pending:
            for earlier in pending.pop().predecessors:
                if (
                    earlier not in failing
                    and failing.issuperset(earlier.successors)
                    and code.operations[earlier.end - 1].name != "EXIT"
                ):
                    failing.add(earlier)
                    pending.append(earlier)
        return {block for block in failing if block.order}
