"""CUTLASS's CuTe DSL."""

from diagnose.analysis.code import AnalysedCode
from diagnose.model.reasons.array import DYNAMIC_INDEX, LOOP_NOT_UNROLLED
from diagnose.model.reasons.record import Remedy
from diagnose.model.reasons.spill import REGISTER_CAP
from diagnose.source.python.language import SELECT_ODDS, PythonLanguage, is_indexed_by_counter, is_small_array
from diagnose.source.sources import Sources
from diagnose.source.ways import FEWER_THREADS, Way


class Cute(PythonLanguage):
    name = "cute"
    framework_folders = ("/nvidia_cutlass_dsl/", "/python/CuTeDSL/cutlass/")
    ways = (
        Way(Remedy.MORE_REGISTERS, f"raise or drop the cap in `--ptxas-options`; {FEWER_THREADS}", (REGISTER_CAP,)),
        Way(
            Remedy.UNROLL,
            "loop with `cutlass.range_constexpr` or `unroll_full=True`; {it} then takes registers, and the code grows",
            (LOOP_NOT_UNROLLED,),
        ),
        Way(
            Remedy.UNROLL,
            "loop to a `cutlass.Constexpr` bound with `cutlass.range_constexpr`, and test the real bound inside",
            (DYNAMIC_INDEX,),
            is_indexed_by_counter,
        ),
        Way(
            Remedy.UNPIN,
            "if a `range` loop indexes {it}, use `cutlass.range_constexpr`; a loop can be unrolled too late to free it",
        ),
        Way(
            Remedy.OTHER_MEMORY,
            "take {it} from `SmemAllocator().allocate_tensor`, one column a thread",
            when=is_small_array,
        ),
        Way(
            Remedy.CONSTANT_INDEX,
            f"select in a `cutlass.range_constexpr` loop, as in `a[i] = v if i == index else a[i]`; {SELECT_ODDS}",
            when=is_small_array,
        ),
    )

    def recognises(self, code: AnalysedCode, sources: Sources) -> bool:
        return "kernel_cutlass_" in code.section.symbol
