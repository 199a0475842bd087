"""Triton; Gluon, its lower-level dialect; and the Triton that torch.compile writes."""

import re

from diagnose.analysis.code import AnalysedCode
from diagnose.model.reasons.record import Remedy
from diagnose.model.reasons.spill import WARP_ROLE_BUDGET
from diagnose.source.files import SourceFile
from diagnose.source.python import syntax
from diagnose.source.python.language import PythonLanguage
from diagnose.source.sources import Sources
from diagnose.source.ways import Way, is_a_call

_GENERATED_NAME = re.compile(r"triton_(poi|red|per|tem|for|spl|unk)_|triton_$")
_JIT = re.compile(r"(.*\.)?triton\.(runtime\.)?jit")
_INLINE = Way(Remedy.INLINE, "drop `noinline=True` from that function", when=is_a_call)


class Triton(PythonLanguage):
    name = "triton"
    framework_folders = ("/triton/language/", "/triton/experimental/gluon/", "/triton/tools/")
    ways: tuple[Way, ...] = (_INLINE,)

    def recognises(self, code: AnalysedCode, sources: Sources) -> bool:
        """Pallas can compile through Triton, so the source says more than the binary."""
        if file := _kernels_file(code, sources):
            tree = syntax.of(file)
            # Any function's will do, since the file may have been edited since.
            functions = (function for found in tree.functions.values() for function in found)
            if any(_JIT.fullmatch(name) for function in functions for name in tree.decorators(function)):
                return True
            if "pallas" in file.text:
                return False
        files = {recorded for position in set(code.section.positions) for recorded, _ in position}
        if any("/jax/" in recorded for recorded in files):
            return False
        ptx = code.context.ptx
        if super().recognises(code, sources) and ptx and "global_smem[]" in ptx.text:
            return True
        return code.context.toolchain.front_end == "triton" or any(map(self.is_framework_path, files))


class Gluon(Triton):
    name = "gluon"
    ways = (
        Way(
            Remedy.MORE_REGISTERS,
            "give this partition more in `worker_num_regs`; the default partition gets what the workers leave",
            (WARP_ROLE_BUDGET,),
        ),
        _INLINE,
    )

    def recognises(self, code: AnalysedCode, sources: Sources) -> bool:
        file = _kernels_file(code, sources)
        if file is None or code.opening is None:
            return False
        tree = syntax.of(file)
        kernel = tree.function_at(code.opening[1])
        return kernel is not None and any(name.endswith("gluon.jit") for name in tree.decorators(kernel))


class Inductor(PythonLanguage):
    """Its user writes no kernel, and has none of Triton's knobs."""

    name = "inductor"
    framework_folders = (*Triton.framework_folders, "/torch/_inductor/")
    ways = ()

    def recognises(self, code: AnalysedCode, sources: Sources) -> bool:
        return bool(_GENERATED_NAME.match(code.section.symbol))


def _kernels_file(code: AnalysedCode, sources: Sources) -> SourceFile | None:
    return sources.file(code.opening[0]) if code.opening and code.opening[0].endswith(".py") else None
