"""How one source file is compiled, and to what."""

import enum
import itertools
from pathlib import Path
from typing import NamedTuple


class Build(NamedTuple):
    source: Path
    directory: Path
    flags: tuple[str, ...]  # in clang's terms if `clang` is set, else in nvcc's
    arch: str
    nvcc: str = ""
    clang: str = ""
    virtual_arch: str = ""
    cache: bool = False  # reuse the output for as long as the preprocessed text stays the same

    @property
    def system_folders(self) -> list[Path]:
        """The include folders that the build itself marks as not the project's."""
        words = [part for flag in self.flags for part in flag.split("=", 1)]
        pairs = itertools.pairwise(words)
        return [self.directory / folder for option, folder in pairs if option in ("-isystem", "--system-include")]

    @property
    def compiled_as(self) -> str:
        return self.virtual_arch or self.arch.replace("sm", "compute")


class Output(enum.Enum):
    CUBIN = "cubin"
    PTX = "ptx"
    PREPROCESSED = "preprocessed"
