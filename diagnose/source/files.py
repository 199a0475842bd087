"""One source file as it is on disk now, and places in it."""

import functools
from pathlib import Path
from typing import NamedTuple

from diagnose.cache import witness
from diagnose.inputs import limits

_C_ENDINGS = "c cc cp cpp cxx c++ cppm cu cuh h hh hp hpp hxx h++ hu icc inc incl inl ipp ixx tcc tpp txx def hip"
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
