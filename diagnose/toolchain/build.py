"""How one source file is compiled, and to what."""

import enum
import itertools
from pathlib import Path
from typing import NamedTuple


class Mirror(NamedTuple):
    """The scratch folder in which an edited copy is built. To the cache, two with the same edits are the same."""

    name: bytes
    edits: str  # a digest

    @property
    def _stand_in(self) -> bytes:
        return b"why-local-mirror".ljust(len(self.name), b"=")[: len(self.name)]  # so offsets in a cubin still hold

    def hidden_in(self, data: bytes) -> bytes:
        return data.replace(self.name, self._stand_in)

    def restored_in(self, data: bytes) -> bytes:
        return data.replace(self._stand_in, self.name)


class Build(NamedTuple):
    source: Path
    directory: Path
    flags: tuple[str, ...]  # in clang's terms if `clang` is set, else in nvcc's
    arch: str
    nvcc: str = ""
    clang: str = ""
    virtual_arch: str = ""
    cache: bool = False  # reuse the output for as long as the preprocessed text stays the same
    mirror: Mirror = Mirror(b"", "")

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
