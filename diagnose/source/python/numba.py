"""Numba's CUDA target."""

import re

from diagnose.analysis.code import AnalysedCode
from diagnose.model.reasons.array import LOOP_NOT_UNROLLED
from diagnose.model.reasons.record import Remedy
from diagnose.source.python.language import SELECT_ODDS, PythonLanguage, is_small_array
from diagnose.source.sources import Sources
from diagnose.source.ways import Way, is_a_call

# Numba adds two ABI tags to a name: the function's number, and its compiler flags.
_MANGLED = re.compile(r"_ZN\w+B\d+v\d+B\d+c")
_TO_SHARED = "take {it} from `cuda.shared.array`, one column a thread"


class Numba(PythonLanguage):
    name = "numba"
    framework_folders = ("/numba/core/", "/numba/cpython/", "/numba/cuda/", "/numba/np/")
    ways = (
        Way(
            Remedy.UNROLL,
            f"Numba cannot be told to unroll, and does so only for a short body; shorten it, or {_TO_SHARED}",
            (LOOP_NOT_UNROLLED,),
        ),
        Way(Remedy.OTHER_MEMORY, _TO_SHARED, when=is_small_array),
        Way(
            Remedy.CONSTANT_INDEX,
            f"select in a loop over {{it}}, as in `a[i] = v if i == index else a[i]`; {SELECT_ODDS}",
            when=is_small_array,
        ),
        Way(Remedy.ONE_TABLE, "make {it} a NumPy array outside the kernel, and read it by `cuda.const.array_like`"),
        Way(Remedy.INLINE, 'compile that device function with `inline="always"`', when=is_a_call),
        Way(Remedy.OPTIMISE, "compile with `lineinfo=True` in place of `debug=True` to see the code that ships"),
    )

    def recognises(self, code: AnalysedCode, sources: Sources) -> bool:
        ptx = code.context.ptx
        return bool(_MANGLED.match(code.section.symbol)) or (ptx is not None and "_ZN08NumbaEnv" in ptx.text)
