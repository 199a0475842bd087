"""Whose a source file is: the user's, who can change it, or a library's.

Only the part of a path inside the project counts, so a project may live under a folder of any name.
"""

import fnmatch
import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from diagnose.cache import witness

_INSTALLED = re.compile(
    r"/(site|dist)-packages/|^/usr/(local/)?(include|lib)/|/cuda[-\d.]*/(include|targets)/|/targets/[^/]+/include/"
    r"|/lib(64)?/clang/\d[^/]*/include/|/(__clang_cuda|curand)_\w+\.h$|/include/(c\+\+|cccl|crt)/"
)
_VENDOR_FOLDER = re.compile(
    r"(third|3rd)[-_]?party|_?deps|dependencies|extern(als?)?|vendor(ed)?|submodules", re.IGNORECASE
)
# Header libraries that projects copy in under their own names.
_COPIED = frozenset({"glm", "eigen", "cub", "thrust", "libcudacxx", "cutlass", "cute", "torch", "aten", "c10", "boost"})
_HOMES_OF_COPIED = _COPIED | {"cccl", "pytorch"}
_LICENCES = ("LICENSE", "LICENSE.txt", "LICENSE.md", "LICENSE.TXT", "COPYING", "copying.txt")
_OUTWARD = re.compile(rb'#[ \t]*include[ \t]*"(\.\./[^"\n\0]+)"')


def _repository_of(folder: Path) -> Path | None:
    return next((outer for outer in (folder, *folder.parents) if witness.exists(outer / ".git")), None)


class Ownership:
    def __init__(self, main: Path | None, patterns: Sequence[str] = (), system_folders: Sequence[Path] = ()) -> None:
        """`main` is the file that was compiled; with none, the project is the one around the working folder."""
        self._main = Path(os.path.abspath(main)) if main else None
        self._home = self._main.parent if self._main else Path.cwd()
        self._patterns = patterns
        self._system_folders = [Path(os.path.abspath(folder)) for folder in system_folders]
        self._answers: dict[str, bool] = {}

    def is_library(self, path: str) -> bool:
        if path not in self._answers:
            self._answers[path] = self._decide(Path(os.path.abspath(path)))
        return self._answers[path]

    def _decide(self, path: Path) -> bool:
        for pattern in reversed(self._patterns):
            if _matches(path, pattern.removeprefix("!")):
                return not pattern.startswith("!")
        if path == self._main or (self._main and path.parent == self._home):
            return False
        if _INSTALLED.search(str(path)) or any(self._is_system(path, folder) for folder in self._system_folders):
            return True
        home = self._home
        if self._main is None:
            home = self._likely_home(path)
        elif self._repository and not path.is_relative_to(self._repository) and witness.exists(path):
            # The compiled file may itself be in a submodule, and include the headers of the project around it.
            enclosing = _repository_of(self._repository.parent)
            return enclosing is None or _repository_of(path.parent) != enclosing
        apart = [folder for folder in path.parents if not home.is_relative_to(folder)]
        return any(self._is_vendored(path, folder, home) for folder in apart)

    @functools.cached_property
    def _repository(self) -> Path | None:
        return _repository_of(self._home)

    def _likely_home(self, path: Path) -> Path:
        """A binary may come from another project than the one that we are in."""
        if self._repository and path.is_relative_to(self._repository):
            return self._repository
        return _repository_of(path.parent) or (path.parent if path.suffix == ".cu" else self._home)

    def _is_system(self, path: Path, folder: Path) -> bool:
        return path.is_relative_to(folder) and not self._home.is_relative_to(folder)

    def _is_vendored(self, path: Path, folder: Path, home: Path) -> bool:
        name = folder.name.lower()
        if _VENDOR_FOLDER.fullmatch(name):
            return True
        repository = _repository_of(home)
        if name in _COPIED:
            return repository is None or repository.name.lower() not in _HOMES_OF_COPIED
        if self._main is None:  # a folder with its own licence may then be the one that was built
            return repository in folder.parents and witness.exists(folder / ".git")
        if witness.exists(folder / ".git"):
            return True
        return any(witness.exists(folder / name) for name in _LICENCES) and not _builds_on(path, home)


def _builds_on(header: Path, home: Path) -> bool:
    """A part of a project can have a licence of its own. A library does not include the headers of its user."""
    if not witness.is_file(header) or not os.access(header, os.R_OK):
        return False
    included = (os.path.abspath(header.parent / os.fsdecode(name)) for name in _OUTWARD.findall(header.read_bytes()))
    return any(Path(other).parent == home for other in included)


def _matches(path: Path, pattern: str) -> bool:
    """A pattern names a file or a folder, from the root or from any folder on the way."""
    glob = pattern.rstrip("/") if pattern.startswith("/") else "*/" + os.path.normpath(pattern)
    return fnmatch.fnmatchcase(str(path), glob) or fnmatch.fnmatchcase(str(path), glob + "/*")
