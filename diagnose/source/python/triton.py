"""Triton; Gluon, its lower-level dialect; and the Triton that torch.compile writes."""

import re

from diagnose.analysis.code import AnalysedCode
from diagnose.model.reasons.record import Remedy
from diagnose.model.reasons.spill import WARP_ROLE_BUDGET
from diagnose.source.python import syntax
from diagnose.source.python.language import PythonLanguage
from diagnose.source.sources import Sources
from diagnose.source.ways import Way, is_a_call

_GENERATED_NAME = re.compile(r"triton_(poi|red|per|tem|for|spl|unk)_|triton_$")
_INLINE = Way(Remedy.INLINE, "drop `noinline=True` from that function", when=is_a_call)


class Triton(PythonLanguage):
    name = "triton"
    framework_folders = ("/triton/language/", "/triton/experimental/gluon/", "/triton/tools/")
    ways: tuple[Way, ...] = (_INLINE,)

    def recognises(self, code: AnalysedCode, sources: Sources) -> bool:
        """Pallas can compile through Triton, so a kernel's own decorators say more than its binary."""
        if (decorators := _decorators_in_file(code, sources)) is not None:
            return any("triton" in parts and parts[0] != "jax" and parts[-1] == "jit" for parts in decorators)
        ptx = code.context.ptx
        has_its_shared_memory = ptx is not None and "global_smem[]" in ptx.text
        files = {recorded for position in set(code.section.positions) for recorded, _ in position}
        if super().recognises(code, sources) and has_its_shared_memory:
            return not any("/jax/" in file for file in files)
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
        file = sources.file(code.opening[0]) if code.opening and code.opening[0].endswith(".py") else None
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


def _decorators_in_file(code: AnalysedCode, sources: Sources) -> list[list[str]] | None:
    """Take the whole file's, as it may have been edited since. Return None if there is no file to tell."""
    file = sources.file(code.opening[0]) if code.opening and code.opening[0].endswith(".py") else None
    if file is None:
        return None
    tree = syntax.of(file)
    names = [name for found in tree.functions.values() for function in found for name in tree.decorators(function)]
    if names or "jax" in file.text:
        return [re.split(r"[._]", name) for name in names]
    return None
