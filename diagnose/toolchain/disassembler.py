"""Run nvdisasm. This module imports nothing heavy, so that nvdisasm can start while the parser loads."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from diagnose.model.errors import ToolError
from diagnose.model.options import Options
from diagnose.toolchain import architectures, tools


def program_for(arch: str, options: Options) -> str:
    if options.nvdisasm:
        return options.nvdisasm
    if architectures.number(arch) >= architectures.OLDEST_IN_CUDA_13:
        return tools.find("nvdisasm")
    for program in tools.installed("nvdisasm"):
        if tools.release(program).startswith(("11.", "12.")):
            return program
    raise ToolError(
        f"{arch} needs nvdisasm 12: run `conda create -p ./nvdisasm12 -c conda-forge cuda-nvdisasm=12.9`, "
        "then add `--nvdisasm ./nvdisasm12/bin/nvdisasm`"
    )


class Disassembly:
    """One run of nvdisasm over some functions of a cubin, started at once."""

    def __init__(self, cubin: Path, arch: str, indices: Sequence[int], flags: Sequence[str], options: Options) -> None:
        command = [program_for(arch, options), "-c", *flags, "-fun", ",".join(map(str, indices)), str(cubin)]
        # Into a file: a full pipe would stop nvdisasm while we are busy.
        handle, name = tempfile.mkstemp(".sass", dir=cubin.parent)
        os.close(handle)
        self._output, self._seconds = Path(name), options.timeout
        self._process = tools.Process(command, output=self._output)

    def text(self) -> str:
        try:
            self._process.finish(self._seconds)
            return self._output.read_text(encoding="utf-8", errors="replace")
        finally:
            self._output.unlink()
