"""Whose a source file is: the user's, who can change it, or a library's.

Only the part of a path inside the project counts, so a project may live under a folder of any name.
"""

import fnmatch
import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

_INSTALLED = re.compile(
    r"/(site|dist)-packages/|^/usr/(local/)?(include|lib)/|/cuda[-\d.]*/(include|targets)/|/targets/[^/]+/include/"
    r"|/lib(64)?/clang/\d[^/]*/include/|/__clang_cuda_\w+\.h$|/include/(c\+\+|cccl|crt)/"
)
_VENDOR_FOLDER = re.compile(
    r"(third|3rd)[-_]?party|_?deps|dependencies|extern(als?)?|vendor(ed)?|submodules", re.IGNORECASE
)
# Header libraries that projects copy in under their own names.
_COPIED = frozenset({"glm", "eigen", "cub", "thrust", "libcudacxx", "cutlass", "cute", "aten", "c10", "boost"})
_LICENCES = ("LICENSE", "LICENSE.txt", "LICENSE.md", "LICENSE.TXT", "COPYING", "copying.txt")


def is_installed(path: str) -> bool:
    return bool(_INSTALLED.search(os.path.normpath(path)))


@functools.cache
def _repository_of(folder: Path) -> Path | None:
    return next((outer for outer in (folder, *folder.parents) if os.path.exists(outer / ".git")), None)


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
        if is_installed(str(path)) or any(self._is_system(path, folder) for folder in self._system_folders):
            return True
        repository = _repository_of(self._home)
        if self._main and repository and not path.is_relative_to(repository) and os.path.exists(path):
            return not self._is_in_enclosing_project(path, repository)
        shared = Path(os.path.commonpath([path, self._home]))
        return any(self._is_vendored(folder) for folder in path.parents if not shared.is_relative_to(folder))

    def _is_system(self, path: Path, folder: Path) -> bool:
        return path.is_relative_to(folder) and not self._home.is_relative_to(folder)

    def _is_in_enclosing_project(self, path: Path, repository: Path) -> bool:
        """The compiled file may itself be in a submodule, and include the headers of the project around it."""
        return _repository_of(path.parent) == _repository_of(repository.parent) is not None

    def _is_vendored(self, folder: Path) -> bool:
        name = folder.name.lower()
        if _VENDOR_FOLDER.fullmatch(name):
            return True
        repository = _repository_of(self._home)
        if name in _COPIED:
            return repository is None or repository.name.lower() not in _COPIED | {"cccl", "pytorch"}
        has_own_terms = any(os.path.exists(folder / marker) for marker in (".git", *_LICENCES))
        return has_own_terms and (self._main is not None or (repository is not None and repository in folder.parents))


def _matches(path: Path, pattern: str) -> bool:
    """A pattern names a file or a folder, from the root or from any folder on the way."""
    glob = pattern.rstrip("/") if pattern.startswith("/") else "*/" + os.path.normpath(pattern)
    return fnmatch.fnmatchcase(str(path), glob) or fnmatch.fnmatchcase(str(path), glob + "/*")
