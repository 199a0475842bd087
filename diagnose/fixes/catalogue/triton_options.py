"""The options of a Triton launch."""

from collections.abc import Iterator

from diagnose.fixes.assembler import Variant
from diagnose.fixes.catalogue.register_limit import RegisterCap
from diagnose.fixes.fix import Situation, TritonFix
from diagnose.model.reasons.record import Remedy
from diagnose.model.trial import Change, Trial
from diagnose.source.language import Language
from diagnose.source.python.triton import Triton
from diagnose.toolchain import architectures


class Maxnreg(RegisterCap, TritonFix):
    """Without Triton's IR, it is tried on the PTX."""

    name = "maxnreg"

    def speaks(self, language: Language) -> bool:
        return isinstance(language, Triton)

    def options(self, situation: Situation) -> Iterator[Variant]:
        threads = situation.function.max_threads or architectures.WARP
        for cap in architectures.caps_above(situation.pressure.limit):
            if cap <= architectures.register_budget(threads, 1):
                yield Variant("", f"maxnreg={cap}", Change(registers=cap), triton_options={"maxnreg": cap})


class NumWarps(TritonFix):
    name = "num-warps"
    remedy = Remedy.MORE_REGISTERS
    rank = 1

    def applies(self, situation: Situation) -> bool:
        pressure = situation.evidence.pressure
        return pressure is not None and pressure.set_by != "setmaxnreg" and bool(self._more_warps(situation))

    def says(self, situation: Situation) -> str:
        warps = self._more_warps(situation)[0]
        return f"raise `num_warps` from {warps // 2} to {warps}, which spreads each tile over more registers"

    def says_when_tried(self, situation: Situation, trial: Trial) -> str:
        return f"use `{trial.setting}`" if trial.cured else self.says(situation)

    def options(self, situation: Situation) -> Iterator[Variant]:
        for warps in self._more_warps(situation):
            change = Change(threads=warps * architectures.WARP)
            yield Variant("", f"num_warps={warps}", change, triton_options={"num_warps": warps})

    @staticmethod
    def _more_warps(situation: Situation) -> list[int]:
        """Once a block has the whole register file, more warps only divide it further."""
        threads = situation.function.max_threads or architectures.LARGEST_BLOCK
        found = []
        while threads < architectures.LARGEST_BLOCK:
            threads *= 2
            if architectures.register_budget(threads, 1) < situation.pressure.limit:
                break
            found.append(threads // architectures.WARP)
        return found


class NumStages(TritonFix):
    """Stages live in shared memory, and fewer of them can spill more. So this is said only once it is tried."""

    name = "num-stages"
    remedy = Remedy.FEWER_VALUES
    rank = 1

    def applies(self, situation: Situation) -> bool:
        return situation.evidence.pressure is not None and situation.evidence.loop is not None

    def is_worth_saying_untried(self, situation: Situation) -> bool:
        return False

    def says(self, situation: Situation) -> str:
        return "use fewer `num_stages`; loads then overlap less"

    def says_when_tried(self, situation: Situation, trial: Trial) -> str:
        return f"use `{trial.setting}`; loads then overlap less" if trial.cured else self.says(situation)

    def options(self, situation: Situation) -> Iterator[Variant]:
        stages = situation.function.configuration.get("num_stages", "")
        for fewer in range(int(stages) - 1 if stages.isdecimal() else 0, 0, -1):
            yield Variant("", f"num_stages={fewer}", triton_options={"num_stages": fewer})
