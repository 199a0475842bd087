"""What a piece of work saw on the disk. Its result holds for as long as all of that is unchanged.

Code that looks at a file on the way to a report does so through this module, or calls `note` first, whether or not
the file is there.
"""

import contextlib
import glob
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

StateOf = Callable[[str], str]  # see states.py


@dataclass
class Seen:
    files: dict[str, str] = field(default_factory=dict)  # the state of each
    searches: dict[str, list[str]] = field(default_factory=dict)  # the matches of each pattern
    is_repeatable: bool = True

    def still_holds(self, state_of: StateOf) -> bool:
        """Work that goes on to use the result rests on the same files, so they are noted for it."""
        for path, state in self.files.items():
            note(path)
            if state_of(path) != state:
                return False
        return self.is_repeatable and all(_matches(pattern) == found for pattern, found in self.searches.items())


class _Watch(NamedTuple):
    thread: int
    seen: Seen
    state_of: StateOf


_watches: dict[int, _Watch] = {}


@contextlib.contextmanager
def watching(state_of: StateOf) -> Iterator[Seen]:
    seen = Seen()
    _watches[id(seen)] = _Watch(threading.get_ident(), seen, state_of)
    try:
        yield seen
    finally:
        del _watches[id(seen)]


def _concerned() -> list[_Watch]:
    """A thread that watches nothing itself may be helping any that does."""
    every = list(_watches.values())
    return [watch for watch in every if watch.thread == threading.get_ident()] or every


def note(path: str | Path) -> None:
    name = os.fspath(path)
    for _, seen, state_of in _concerned():
        if name not in seen.files:
            seen.files[name] = state_of(name)


def doubt() -> None:
    """Say that another run might come out otherwise, as when a tool failed or time ran out."""
    for watch in _concerned():
        watch.seen.is_repeatable = False


def exists(path: Path) -> bool:
    note(path)
    return os.path.exists(path)


def is_file(path: str | Path) -> bool:
    note(path)
    return os.path.isfile(path)


def search(folder: Path, pattern: str) -> list[Path]:
    return [Path(match) for match in _matches(os.path.join(glob.escape(os.fspath(folder)), pattern))]


def _matches(pattern: str) -> list[str]:
    found = sorted(glob.glob(pattern, include_hidden=True))
    for watch in _concerned():
        watch.seen.searches.setdefault(pattern, found)
    return found
