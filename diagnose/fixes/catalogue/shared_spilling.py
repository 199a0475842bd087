"""From CUDA 13, spills can go to shared memory."""

import re
from collections.abc import Iterator

from diagnose.fixes import ptx_edits
from diagnose.fixes.assembler import Assembled, PtxAssembler, Variant
from diagnose.fixes.fix import PtxFix, Situation
from diagnose.model.reasons.record import Remedy


class SharedSpilling(PtxFix):
    name = "shared-spilling"
    remedy = Remedy.SPILL_ELSEWHERE

    def applies(self, situation: Situation) -> bool:
        function = situation.function
        is_on = any(access.is_shared for access in situation.finding.accesses)
        is_barred = situation.evidence.suspects or function.unbounded_stack or situation.pressure.set_by == "setmaxnreg"
        return function.is_kernel and not is_on and not is_barred

    def says(self, situation: Situation) -> str:
        return 'spill to shared memory with `asm volatile(".pragma \\"enable_smem_spilling\\";");` (CUDA 13)'

    def obstacle(self, situation: Situation, assembler: PtxAssembler) -> str | None:
        function = assembler.function
        body = function.text[function.body : function.end]
        dynamic = re.findall(r"\.extern\s+\.shared[^;]*?([\w$]+)\s*\[\s*\]", function.text)
        obstacles = {
            "it is already on": "enable_smem_spilling" in body,
            "it is not allowed with separate compilation": assembler.is_separate,
            "it is not allowed with `setmaxnreg`": "setmaxnreg" in body,
            "it is not allowed with dynamic shared memory": any(name in body for name in dynamic),
        }
        return next((text for text, applies in obstacles.items() if applies), None)

    def variants(self, situation: Situation, assembler: PtxAssembler) -> Iterator[Variant]:
        yield Variant(ptx_edits.with_shared_spilling(assembler.function))

    def cures(self, after: Assembled) -> bool:
        return not after.outcome.spill_store_bytes  # the spills to shared memory are still marked
