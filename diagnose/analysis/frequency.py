"""Estimate how often code runs, from loops and cold paths. A profile replaces the estimate."""

import math

from diagnose.analysis import calling, values
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Block, Loop, Routine

UNKNOWN_TRIPS = 32
COLD = 0.001
_UNKNOWN_CALLS = 8  # of a function whose callers are elsewhere
_DEEPEST = 4  # past this many loops, a guess multiplied by a guess says nothing


class Frequency:
    def __init__(self, code: AnalysedCode) -> None:
        self._code = code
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
        return trips or (1 if is_remainder else UNKNOWN_TRIPS // (abs(step) if abs(step) in (2, 4, 8, 16) else 1))

    def loops_around(self, block: Block) -> list[Loop]:
        """Return the loops that hold a block, innermost first, out through the call that runs most."""
        if block.routine not in self._outer_loops:
            self._outer_loops[block.routine] = []  # what a recursive call finds
            sites = [self._code.flow.block_at(call.at) for call in block.routine.callers]
            if outside := [site for site in sites if site.routine is not block.routine]:
                self._outer_loops[block.routine] = self.loops_around(max(outside, key=self.of))
        return [*(block.loop.outwards() if block.loop else ()), *self._outer_loops[block.routine]]

    def is_failing(self, block: Block) -> bool:
        return block in self._failing

    def of(self, block: Block) -> float:
        """Return how many times one thread is expected to run a block."""
        if block not in self._blocks:
            loops = list(block.loop.outwards())[:_DEEPEST] if block.loop else []
            passes = math.prod(map(self._likely_trips, loops))
            self._blocks[block] = (COLD if block in self._failing else passes) * self._of_routine(block.routine)
        return self._blocks[block]

    def _of_routine(self, routine: Routine) -> float:
        if routine not in self._calls:
            self._calls[routine] = 1.0  # what a recursive call finds
            outside = [call for call in routine.callers if call.caller is not routine]
            calls = sum(self.of(self._code.flow.block_at(call.at)) for call in outside) or (
                1 if routine.is_kernel else _UNKNOWN_CALLS
            )
            self._calls[routine] = calls * (UNKNOWN_TRIPS if self._code.call_graph.is_recursive(routine) else 1)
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
