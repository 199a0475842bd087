"""CUDA C++."""

import re

from diagnose.analysis.code import AnalysedCode
from diagnose.source.cuda import outline
from diagnose.source.cuda.variables import CudaVariableFinder
from diagnose.source.files import SourceFile
from diagnose.source.language import Language, Outline, VariableFinder
from diagnose.source.sources import Sources

_OTHER_LANGUAGES = (".py", ".rs", ".jl", ".mojo", ".mlir", ".f90", ".F90", ".cuf")
# Rust's two manglings, Julia's types and prefix, and JAX's Mosaic.
_OTHERS_SYMBOL = re.compile(r"17h[0-9a-f]{16}E$|^_R[A-Z]|CuDeviceArray|CuKernelContext|^julia_|mosaic_gpu_")
_TILELANG = "/tl_templates/"  # it writes C++ that its user never sees


class Cuda(Language):
    name = "cuda"
    ways = ()  # the catalogue of fixes is written in it

    def recognises(self, code: AnalysedCode, sources: Sources) -> bool:
        """Code that says nothing of its source is most often a library's C++."""
        symbol = code.section.symbol
        if _OTHERS_SYMBOL.search(symbol):
            return False
        if code.opening is None:
            # The compilers of tile languages fix the block size and do not mangle. C++ seldom does both.
            return symbol.startswith("_Z") or not code.facts.has_fixed_block
        files = {recorded for position in set(code.section.positions) for recorded, _ in position}
        return not code.opening[0].endswith(_OTHER_LANGUAGES) and not any(_TILELANG in file for file in files)

    def outline(self, file: SourceFile) -> Outline:
        return outline.of(file)

    def variable_finder(self, sources: Sources) -> VariableFinder:
        return CudaVariableFinder(sources)
