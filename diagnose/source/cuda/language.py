"""CUDA C++."""

from diagnose.analysis.code import AnalysedCode
from diagnose.source.cuda import outline
from diagnose.source.cuda.variables import CudaVariableFinder
from diagnose.source.files import SourceFile
from diagnose.source.language import Language, Outline, Terms, VariableFinder
from diagnose.source.sources import Sources

_OTHER_LANGUAGES = (".py", ".rs", ".jl", ".mojo", ".mlir", ".f90", ".F90", ".cuf")


class Cuda(Language):
    name = "cuda"
    terms = Terms(
        register_cap="__maxnreg__",
        register_cap_of="__maxnreg__({registers})",
        prints="the `printf`",
        cheaper_math="`sinpi`, `cospi` and the less accurate `__sinf` need none",
        less_live="keep fewer values alive at once: a smaller tile a thread, less unrolling, or loads nearer their use",
    )

    def recognises(self, code: AnalysedCode) -> bool:
        """Code that says nothing of its source is most often a library's C++."""
        return code.opening is None or not code.opening[0].endswith(_OTHER_LANGUAGES)

    def outline(self, file: SourceFile) -> Outline:
        return outline.of(file)

    def variable_finder(self, sources: Sources) -> VariableFinder:
        return CudaVariableFinder(sources)
