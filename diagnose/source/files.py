"""One source file as it is on disk now, and places in it."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from diagnose.cache import witness
from diagnose.inputs import limits

_C_ENDINGS = "c cc cp cpp cxx c++ cppm cu cuh h hh hp hpp hxx h++ hu icc inc incl inl ipp ixx tcc tcu tpp txx def hip"
SOURCE_SUFFIXES = frozenset([*(f".{ending}" for ending in _C_ENDINGS.split()), ".py"])


class Span(NamedTuple):
    """Part of one line."""

    line: int
    start: int  # characters, from 0
    end: int


class SourceFile:
    def __init__(self, path: Path, text: str, modified: float = 0.0) -> None:
        self.path = path
        self.modified = modified
        self.text = text
        self.lines = self.text.split("\n")

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""


@functools.lru_cache(maxsize=256)
def _read(path: Path, _changed: int) -> SourceFile:
    return SourceFile(path, path.read_text(encoding="utf-8-sig", errors="replace"), path.stat().st_mtime)


def read(path: Path) -> SourceFile | None:
    witness.note(path)
    try:
        status = path.stat()
        return _read(path, status.st_ctime_ns) if path.is_file() and status.st_size <= limits.SOURCE_BYTES else None
    except (OSError, ValueError):
        return None


def find(recorded: str, roots: Sequence[Path], main: Path | None = None) -> SourceFile | None:
    """Return the file that line info names: under one of the folders that sources have moved to, or where it was."""
    path = PurePosixPath(os.path.normpath(recorded.replace("\\", "/")))
    # The path comes from the binary, which must not be able to have any file quoted in a report.
    in_include_folder = not path.suffix and "include" in path.parts
    if path.suffix.lower() not in SOURCE_SUFFIXES and not in_include_folder and Path(path) != main:
        return None
    parts = path.parts[1:] if path.is_absolute() else path.parts
    moved = [root.absolute().joinpath(*parts[start:]) for start in range(len(parts)) for root in roots]
    return next(filter(None, map(read, [*moved, Path(path)])), None)
