"""Numba's CUDA target."""

from diagnose.analysis.code import AnalysedCode
from diagnose.source.language import Terms
from diagnose.source.python.outline import PythonLanguage


class Numba(PythonLanguage):
    name = "numba"
    terms = Terms(
        register_cap="max_registers",
        register_cap_of="max_registers={registers}",
        prints="the `print`",
        cheaper_math="the less accurate `fastmath=True` needs none",
    )

    def recognises(self, code: AnalysedCode) -> bool:
        return super().recognises(code) and code.section.symbol.startswith("_Z")
