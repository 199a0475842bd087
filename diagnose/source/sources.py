"""The source files that line info names: where they are now, whose they are, and whether they still match."""

import functools
import os
import re
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from diagnose.inputs import limits
from diagnose.model import Location
from diagnose.sass.listing import Position

if TYPE_CHECKING:
    from tree_sitter import Node

    from diagnose.source.syntax import Syntax

_LIBRARY = re.compile(
    r"/(site|dist)-packages/|^/usr/(local/)?(include|lib)/|/cuda[-\d.]*/(bin/\.\./)?(include|targets)/"
    r"|/targets/[^/]+/include/|/(third_party|3rdparty|_deps|extern|external)/"
    r"|/(include|cccl|cub|thrust|libcudacxx)/(cub|thrust|cuda|cutlass|cute|cooperative_groups|crt)/"
)
_TOOLKIT_HEADER = re.compile(r"/include/(crt/)?[^/]+$|/cuda/std/")
# The path comes from the binary, which must not be able to have any file quoted in a report.
_SOURCE_SUFFIXES = {
    ".cu",
    ".cuh",
    ".h",
    ".hh",
    ".hpp",
    ".hxx",
    ".c",
    ".cc",
    ".cpp",
    ".cxx",
    ".inl",
    ".inc",
    ".tcc",
    ".py",
}
_NO_CODE = re.compile(r"\s*(//.*|/\*(?:(?!\*/).)*(\*/\s*)?|#\s*(pragma|include|if|else|endif).*)?")


class SourceFile:
    def __init__(self, path: Path) -> None:
        self.path, self.modified = path, path.stat().st_mtime
        self.text = path.read_text(encoding="utf-8-sig", errors="replace")
        self.lines = self.text.split("\n")

    @property
    def is_python(self) -> bool:
        return self.path.suffix == ".py"

    @functools.cached_property
    def syntax(self) -> "Syntax":
        from diagnose.source.syntax import Syntax

        return Syntax("" if self.is_python else self.text)

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def holds_code(self, number: int) -> bool:
        return not _NO_CODE.fullmatch(self.line(number))


@functools.lru_cache(maxsize=256)
def _read(path: Path, _modified: int) -> SourceFile:
    return SourceFile(path)


def read(path: Path) -> SourceFile | None:
    try:
        status = path.stat()
        return _read(path, status.st_mtime_ns) if path.is_file() and status.st_size <= limits.SOURCE_BYTES else None
    except (OSError, ValueError):
        return None


def is_library_path(path: str) -> bool:
    return bool(_LIBRARY.search(path))


def shown_path(path: str) -> str:
    """Return a path as a user would type it here."""
    normal, here = os.path.normpath(path), os.getcwd()
    return normal.removeprefix(here.rstrip("/") + "/")


class Sources:
    """The sources of one module."""

    def __init__(self, roots: tuple[Path, ...], main: Path | None = None) -> None:
        self._roots, self.main = roots, main
        self._files: dict[str, SourceFile | None] = {}
        self._shown: dict[str, str] = {}
        self._users: dict[Position, tuple[str, int]] = {}
        self.stale: set[str] = set()
        self.missing: set[str] = set()

    def file(self, recorded: str) -> SourceFile | None:
        """Return the file, unless it is gone or no longer matches the binary."""
        if recorded not in self._files:
            self._files[recorded] = found = self._find(recorded)
            self._shown[recorded] = shown_path(str(found.path) if found else recorded)
            if not found and not self.is_library(recorded):
                self.missing.add(recorded)
        return None if recorded in self.stale else self._files[recorded]

    def _find(self, recorded: str) -> SourceFile | None:
        path = PurePosixPath(os.path.normpath(recorded.replace("\\", "/")))
        in_include_folder = not path.suffix and "include" in path.parts
        if path.suffix not in _SOURCE_SUFFIXES and not in_include_folder and Path(path) != self.main:
            return None
        parts = path.parts[1:] if path.is_absolute() else path.parts
        moved = [root.absolute().joinpath(*parts[start:]) for start in range(len(parts)) for root in self._roots]
        return next(filter(None, map(read, [*moved, Path(path)])), None)

    def shown(self, recorded: str) -> str:
        self.file(recorded)
        return self._shown[recorded]

    def modified_after(self, moment: float) -> set[str]:
        return {self.shown(name) for name in self._files if (source := self.file(name)) and source.modified > moment}

    def is_library(self, recorded: str) -> bool:
        return is_library_path(recorded) and Path(recorded) != self.main

    def users_line(self, position: Position) -> tuple[str, int]:
        """Walk an inline chain out of library headers. A kernel that is all library leaves only the toolkit's."""
        if position not in self._users:
            own = (place for place in position if not self.is_library(place[0]))
            outside_toolkit = (place for place in position if not _TOOLKIT_HEADER.search(place[0]))
            self._users[position] = next(own, None) or next(outside_toolkit, position[-1])
        return self._users[position]

    def location(self, recorded: str, line: int, node: "Node | None" = None) -> Location:
        source = self.file(recorded)
        if not source or not 0 < line <= len(source.lines):
            return Location(self.shown(recorded), line)
        text = source.line(line)
        start, end = len(text) - len(text.lstrip()), len(text.rstrip())
        if node and node.start_point[0] == line - 1:
            raw = text.encode()
            start = len(raw[: node.start_point[1]].decode(errors="replace"))
            end = len(raw[: node.end_point[1]].decode(errors="replace")) if node.end_point[0] == line - 1 else end
        return Location(self.shown(recorded), line, start + 1, end + 1, text)

    def blame(self, position: Position) -> Location | None:
        return self.location(*self.users_line(position)) if position else None
