"""The source files that line info names: where they are now, whose they are, and whether they still match."""

import functools
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from diagnose.binary.debug_ptx import DebugPtx
from diagnose.model.evidence import Location
from diagnose.source import files
from diagnose.source.files import SourceFile, Span
from diagnose.source.ownership import Ownership
from diagnose.toolchain.debug_build import DebugBuild

_TOOLKIT_HEADER = re.compile(r"/include/(crt/)?[^/]+$|/cuda/std/")
_TEXT_NAME = "<source>"


def is_toolkit_header(path: str) -> bool:
    return bool(_TOOLKIT_HEADER.search(path))


def shown_path(path: str) -> str:
    """Return a path as a user would type it here."""
    normal = os.path.normpath(path)
    here = os.getcwd()
    return normal.removeprefix(here.rstrip("/") + "/")


class Sources:
    """The sources of one module."""

    def __init__(
        self,
        roots: tuple[Path, ...],
        main: Path | None = None,
        text: str = "",
        built_at: float | None = None,
        *,
        libraries: Sequence[str] = (),
        system_folders: Sequence[Path] = (),
        debug_build: Callable[[], DebugBuild | None] | None = None,
    ) -> None:
        self._roots = roots
        self.main = main
        self._text = text
        self._debug_build = debug_build
        self._ownership = Ownership(main, libraries, system_folders)
        self.built_at = built_at
        self._files: dict[str, SourceFile | None] = {}
        self._shown: dict[str, str] = {}
        self.stale: set[str] = set()
        self.missing: set[str] = set()

    def file(self, recorded: str) -> SourceFile | None:
        """Return the file, unless it is gone or no longer matches the binary."""
        if recorded not in self._files:
            self._files[recorded] = found = self._find(recorded)
            self._shown[recorded] = shown_path(str(found.path) if found else recorded)
            if not found and not self._ownership.is_library(recorded):
                self.missing.add(recorded)
        return None if recorded in self.stale else self._files[recorded]

    def take_text_for(self, recorded: str) -> None:
        """Code that was compiled from a string names a file that is gone, or never was."""
        if self._text and recorded not in self._files and not self._find(recorded):
            self._files[recorded] = SourceFile(Path(recorded), self._text)
            self._shown[recorded] = _TEXT_NAME

    def _find(self, recorded: str) -> SourceFile | None:
        return files.find(recorded, self._roots, self.main)

    def shown(self, recorded: str) -> str:
        self.file(recorded)
        return self._shown[recorded]

    def is_older_than_binary(self, file: SourceFile) -> bool:
        return self.built_at is not None and file.modified <= self.built_at

    def modified_after(self, moment: float) -> set[str]:
        return {self.shown(name) for name in self._files if (source := self.file(name)) and source.modified > moment}

    def is_library(self, recorded: str) -> bool:
        return self._ownership.is_library(self.shown(recorded) if self._roots else recorded)

    @functools.cached_property
    def debug_ptx(self) -> DebugPtx | None:
        """The main file compiled again with `-G`, if we know how it is built."""
        build = self._debug_build() if self._debug_build else None
        text = build.ptx() if build else ""
        return DebugPtx(text) if text else None

    def location(self, recorded: str, line: int) -> Location:
        source = self.file(recorded)
        if not source or not 0 < line <= len(source.lines):
            return Location(self.shown(recorded), line)
        text = source.line(line)
        return self.location_of(recorded, Span(line, len(text) - len(text.lstrip()), len(text.rstrip())))

    def location_of(self, recorded: str, span: Span) -> Location:
        source = self.file(recorded)
        text = source.line(span.line) if source else None
        return Location(self.shown(recorded), span.line, span.start + 1, span.end + 1, text)
