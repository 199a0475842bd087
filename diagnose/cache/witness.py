"""What a piece of work saw on the disk. Its result holds for as long as all of that is unchanged.

Code that looks at a file during a diagnosis calls `note` first, whether or not the file is there.
"""

import contextlib
import glob
import hashlib
import os
import stat
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

_MOST_HASHED = 64 << 20


@dataclass
class Seen:
    built_at: float | None = None  # a file that is newer than the binary is not the same evidence as an older one
    files: dict[str, str] = field(default_factory=dict)  # the state of each
    searches: dict[str, list[str]] = field(default_factory=dict)  # the matches of each pattern
    is_repeatable: bool = True

    def still_holds(self, state_now: Callable[[str], str]) -> bool:
        if any(state_now(path) != state for path, state in self.files.items()):
            return False
        return all(_matches(pattern) == matches for pattern, matches in self.searches.items())


_by_thread: dict[int, Seen] = {}


@contextlib.contextmanager
def watching(built_at: float | None) -> Iterator[Seen]:
    seen = _by_thread[threading.get_ident()] = Seen(built_at)
    try:
        yield seen
    finally:
        del _by_thread[threading.get_ident()]


def _witnesses() -> list[Seen]:
    """A thread that watches nothing itself may be helping any that does."""
    own = _by_thread.get(threading.get_ident())
    return [own] if own else list(_by_thread.values())


def note(path: Path) -> None:
    name = os.fspath(path)
    for seen in _witnesses():
        if name not in seen.files:
            seen.files[name] = state_of(name, seen.built_at)


def search(folder: Path, pattern: str) -> list[Path]:
    """Return the sorted matches of a glob, and note them."""
    whole = os.path.join(glob.escape(os.fspath(folder)), pattern)
    matches = _matches(whole)
    for seen in _witnesses():
        seen.searches.setdefault(whole, matches)
    return [Path(match) for match in matches]


def doubt() -> None:
    """Say that another run might come out otherwise, as when a tool failed or time ran out."""
    for seen in _witnesses():
        seen.is_repeatable = False


def _matches(pattern: str) -> list[str]:
    return sorted(glob.glob(pattern, include_hidden=True))


def state_of(path: str, built_at: float | None) -> str:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return "no plain file"
        if status.st_size > _MOST_HASHED:
            return f"{status.st_size} bytes at {status.st_mtime_ns}"
        with open(path, "rb") as file:
            content = hashlib.sha256(file.read()).hexdigest()
    except (OSError, ValueError):
        return "missing"
    return f"{content}, newer" if built_at is None or status.st_mtime > built_at else content
