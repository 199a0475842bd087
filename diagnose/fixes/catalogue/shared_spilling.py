"""From CUDA 13, spills can go to shared memory."""

from collections.abc import Iterator

from diagnose.fixes import editing, ptx_edits
from diagnose.fixes.assembler import Assembled, PtxAssembler, Variant
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import PtxFix, Situation
from diagnose.fixes.worksite import Worksite
from diagnose.model.reasons.record import Remedy
from diagnose.model.trial import Trial
from diagnose.source.cuda.structure.spans import Edit
from diagnose.source.language import Language


class SharedSpilling(PtxFix):
    name = "shared-spilling"
    remedy = Remedy.SPILL_ELSEWHERE

    def speaks(self, language: Language) -> bool:
        return language.terms.shared_spilling is not None

    def applies(self, situation: Situation) -> bool:
        function = situation.function
        obstacles = [
            any(access.is_shared for access in situation.finding.accesses),  # it is already on
            not function.is_kernel,
            function.is_separate,
            function.has_dynamic_shared,
            function.unbounded_stack,
            situation.evidence.suspects,
            situation.pressure.set_by == "setmaxnreg",
        ]
        return not any(obstacles)

    def says(self, situation: Situation) -> str:
        return f"spill to shared memory with `{situation.language.terms.shared_spilling}` (CUDA 13)"

    def obstacle(self, situation: Situation, assembler: PtxAssembler) -> str | None:
        function = assembler.function
        body = function.text[function.body : function.end]
        obstacles = {
            "it is already on": "enable_smem_spilling" in body,
            "it is not allowed with `setmaxnreg`": "setmaxnreg" in body,
        }
        return next((text for text, applies in obstacles.items() if applies), None)

    def variants(self, situation: Situation, assembler: PtxAssembler) -> Iterator[Variant]:
        yield Variant(ptx_edits.with_shared_spilling(assembler.function))

    def cures(self, after: Assembled) -> bool:
        return not after.outcome.spill_store_bytes  # the spills to shared memory are still marked

    def attempts(self, situation: Situation, work: Worksite, proved: Trial) -> Iterator[Attempt]:
        if body := work.head and work.head.body:
            line = f"\n{body.indent}{editing.indent_step(work.program, body)}{situation.language.terms.shared_spilling}"
            risk = "ptxas refuses it in a build with -G, -rdc or asserts, and before CUDA 13"
            yield Attempt(self.says(situation), (Edit(body.path, body.start + 1, body.start + 1, line),), risk=risk)
