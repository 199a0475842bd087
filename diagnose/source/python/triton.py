"""Triton."""

from collections.abc import Iterator

from diagnose.model.finding import Finding
from diagnose.model.reasons.record import Remedy
from diagnose.model.reasons.spill import LAUNCH_BOUNDS
from diagnose.model.report import Function
from diagnose.source.language import Terms
from diagnose.source.python.outline import PythonLanguage
from diagnose.toolchain import architectures


class Triton(PythonLanguage):
    name = "triton"
    terms = Terms(
        register_cap="maxnreg",
        register_cap_of="maxnreg={registers}",
        asserts="`tl.device_assert` (unset `TRITON_DEBUG`)",
        prints="`tl.device_print`",
        cheaper_math="`libdevice.fast_sinf` and `fast_cosf` need none, but are less accurate",
        less_live="use smaller block sizes (`BLOCK_M`, `BLOCK_N`, …) or fewer `num_stages`, so each thread holds less",
    )

    def own_advice(self, remedy: Remedy, function: Function, finding: Finding) -> Iterator[str]:
        if remedy is not Remedy.FEWER_VALUES or not function.max_threads:
            return
        warps = function.max_threads // architectures.WARP
        if finding.has_reason(LAUNCH_BOUNDS):
            yield f"`num_warps={warps}` already takes the whole register file; more warps only divide it further"
        else:
            yield f"raise `num_warps` (now {warps}), which spreads each block over more threads"
