"""Estimate how often code runs, from loops and cold paths. A profile replaces the estimate."""

import math

from diagnose.analysis import values
from diagnose.analysis.code import Code
from diagnose.analysis.flow import Block, Loop, Routine

UNKNOWN_TRIPS = 32
COLD = 0.001
_FAILURES = ("__assertfail",)
_DEEPEST = 4  # past this many loops, a guess multiplied by a guess says nothing


class Frequency:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._trips: dict[Loop, int | None] = {}
        self._calls: dict[Routine, float] = {}
        self._blocks: dict[Block, float] = {}
        self._failing = self._failing_blocks()

    def trips(self, loop: Loop) -> int | None:
        if loop not in self._trips:
            self._trips[loop] = values.trip_count(self._code.flow, loop)
        return self._trips[loop]

    def is_failing(self, block: Block) -> bool:
        return block in self._failing

    def of(self, block: Block) -> float:
        """Return how many times one thread is expected to run a block."""
        if block not in self._blocks:
            loops = list(block.loop.outwards())[:_DEEPEST] if block.loop else []
            passes = math.prod(self.trips(loop) or UNKNOWN_TRIPS for loop in loops)
            self._blocks[block] = (COLD if block in self._failing else passes) * self._of_routine(block.routine)
        return self._blocks[block]

    def _of_routine(self, routine: Routine) -> float:
        if routine not in self._calls:
            self._calls[routine] = 1.0  # what a recursive call finds
            outside = [call for call in routine.callers if call.caller is not routine]
            calls = sum(self.of(self._code.flow.block_at(call.at)) for call in outside) or 1.0
            self._calls[routine] = calls * (UNKNOWN_TRIPS if routine in routine.reachable() else 1)
        return self._calls[routine]

    def _failing_blocks(self) -> set[Block]:
        """Return the blocks from which every path ends in a failed assert or a trap."""
        code, flow = self._code, self._code.flow
        ends = [at for at in flow.calls if code.callee(at) in _FAILURES]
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
