"""Run nvdisasm. This module imports nothing heavy, so that nvdisasm can start while the parser loads."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from diagnose.model.errors import ToolError
from diagnose.model.options import Options
from diagnose.toolchain import architectures, tools

# Bare words are said to lie here, far from any number that code holds. An operand near it is thus known to be
# relative to its instruction, whatever the opcode.
WORDS_ADDRESS = 0x5A5A_8000_0000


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


class _Run:
    """One run of nvdisasm, started at once."""

    def __init__(self, command: Sequence[str], folder: Path, seconds: float) -> None:
        # Into a file: a full pipe would stop nvdisasm while we are busy.
        self._output = _new_file(folder, ".sass")
        self._seconds = seconds
        self._process = tools.Process(command, output=self._output)

    def text(self) -> str:
        try:
            self._process.finish(self._seconds)
            return self._output.read_text(encoding="utf-8", errors="replace")
        finally:
            self._output.unlink()


class Disassembly(_Run):
    """The listing of some functions of a cubin."""

    def __init__(self, cubin: Path, arch: str, indices: Sequence[int], flags: Sequence[str], options: Options) -> None:
        command = [program_for(arch, options), "-c", *flags, "-fun", ",".join(map(str, indices)), str(cubin)]
        super().__init__(command, cubin.parent, options.timeout)


class WordDisassembly(_Run):
    """The text of bare instruction words, which may come from many cubins of one architecture."""

    def __init__(self, words: Iterable[bytes], arch: str, folder: Path, options: Options) -> None:
        self.words = list(words)
        self._input = _new_file(folder, ".bin")
        self._input.write_bytes(b"".join(self.words))
        flags = ["-b", arch.replace("sm_", "SM"), "-ndf", "-base", hex(WORDS_ADDRESS)]
        super().__init__([program_for(arch, options), *flags, str(self._input)], folder, options.timeout)

    def text(self) -> str:
        try:
            return super().text()
        finally:
            self._input.unlink()


def _new_file(folder: Path, suffix: str) -> Path:
    handle, name = tempfile.mkstemp(suffix, dir=folder)
    os.close(handle)
    return Path(name)
