"""What a finding costs, in 4-byte stores a thread, and whether that is too little to matter."""

from typing import NamedTuple

from diagnose.analysis.flow import Loop
from diagnose.analysis.frequency import COLD
from diagnose.analysis.stack_use import StackUse
from diagnose.causes.verdict import Verdict
from diagnose.model.evidence import Coldness

# Weights from benchmarks/time_samples.py. A store always goes on to L2, while a load mostly hits in L1.
_LOAD = 0.25
_DIVERGENT = 4  # lanes with different indices turn one transaction into many
_TRIFLE = 5  # stores a thread; samples/compiler_choice.cu, at twice this, is measurably slower


class Estimate(NamedTuple):
    cost: float
    cold: Coldness | None
    hottest_loop: Loop | None


def weight(size: int, is_store: bool) -> float:
    words = max(1, size // 4)
    return words if is_store else words * _LOAD


def estimate(stack: StackUse, verdict: Verdict) -> Estimate:
    frequency = stack.frequency
    blocks = [stack.code.flow.block_at(access.at) for access in verdict.accesses]
    total = 0.0
    for access, block in zip(verdict.accesses, blocks, strict=True):
        scatter = _DIVERGENT if verdict.is_divergent and access.is_indexed else 1
        total += frequency.of(block) * weight(access.size, access.is_store) * scatter
    looped = [block for block in dict.fromkeys(blocks) if frequency.loops_around(block)]
    loop = frequency.loops_around(max(looped, key=frequency.of))[0] if looped else None
    if verdict.reason.coldness:
        return Estimate(round(total * COLD, 3), verdict.reason.coldness, loop)
    cold: Coldness | None = None
    if blocks and all(map(frequency.coldness, set(blocks))):
        cold = frequency.coldness(blocks[0])
    elif verdict.reason.cause == "spill" and stack.code.facts.is_kernel and not loop and total <= _TRIFLE:
        cold = "trifle"
    return Estimate(round(total, 3), cold, loop)
