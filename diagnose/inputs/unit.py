"""What every input comes down to."""

import math
import mmap
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

from diagnose.inputs import limits
from diagnose.inputs.records import Record
from diagnose.model.errors import DiagnoseError, InputError
from diagnose.toolchain.build import Build

_MAPPED_FROM = 16 << 20


class Unit(NamedTuple):
    """One cubin, or one listing. `load` does the costly part, and raises if that fails."""

    name: str
    arch: str | None
    load: Callable[[], bytes | str]
    build: Build | None = None
    ptx: Callable[[], str] | None = None  # when the cubin is assembled here
    source: Path | None = None  # the file that it was compiled from
    ptx_beside: Callable[[], str] | None = None  # the PTX of the same architecture in the cubin's fatbin
    file: Path | None = None  # the file on disk that holds it
    record: Record = Record()
    stored: tuple[object, ...] = ()  # all that `load` and `ptx_beside` are made from, where that is still packed

    @property
    def origin(self) -> tuple[object, ...]:
        """What a diagnosis knows of it besides its bytes."""
        return self.build, self.source, self.record.source_text, bool(self.ptx), bool(self.ptx_beside)

    @property
    def built_at(self) -> float | None:
        """When its file was written, if it has one. What is compiled here is newer than any source."""
        if self.build:
            return math.inf
        return os.path.getmtime(self.file) if self.file and os.path.isfile(self.file) else None


def broken(name: str, error: Exception) -> Unit:
    """Return a unit that stands for code which cannot be read, so that the report lists it as skipped."""

    def load() -> bytes:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(error.strerror.lower())
        raise InputError(str(error))

    return Unit(name, None, load)


def once(make: Callable[[], bytes]) -> Callable[[], bytes]:
    """Run a compiler only once, whether it succeeds or not."""
    outcome: list[bytes | Exception] = []

    def load() -> bytes:
        if not outcome:
            try:
                outcome.append(make())
            except (DiagnoseError, OSError) as error:
                outcome.append(error)
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    return load


def mapped(file: IO[bytes]) -> memoryview:
    # A mapping holds a file descriptor, and a build tree has thousands of small files.
    if os.fstat(file.fileno()).st_size < _MAPPED_FROM:
        file.seek(0)
        return memoryview(file.read())
    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def text_of(data: bytes | memoryview) -> str:
    limits.check_size("the text", len(data), limits.TEXT_BYTES)
    return str(data, "utf-8-sig", "replace")
