"""What the server asks of a worker process, and what it gets back. Every path in these is absolute."""

import pickle
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from diagnose.model.evidence import Location
from diagnose.model.options import Options
from diagnose.model.trial import Replacement
from diagnose.report.page import visible

HEADER = struct.Struct("<Q")  # the length of the pickle that follows

Level = Literal["error", "warning", "information", "allowed"]


@dataclass(frozen=True)
class Target:
    """What one run reads: a source file to compile, or the build that the settings name."""

    inputs: tuple[Path, ...]
    root: Path  # of the checkout
    is_build: bool
    options: Options = field(compare=False)


@dataclass(frozen=True)
class Proof:
    """The second request to a worker: compile the fixes of the findings in these files."""

    files: frozenset[Path]


@dataclass(frozen=True)
class ProvedFix:
    title: str
    is_preferred: bool  # it keeps the program's meaning, and is not likely to be slower
    replacements: Sequence[Replacement]


@dataclass(frozen=True)
class Mark:
    """A finding, or a compiler's error, on its line."""

    location: Location
    level: Level
    message: str
    reason: str | None = None  # of a finding that a comment on this line can allow
    variable: str | None = None
    code: str | None = None
    hover: str = ""  # Markdown
    related: Sequence[tuple[Location, str]] = ()
    fixes: Sequence[ProvedFix] = ()

    @property
    def key(self) -> tuple[str, int, str, str | None]:
        """The same for one finding in a header, whichever file includes it."""
        return self.location.file, self.location.line, self.reason or self.message, self.variable


@dataclass(frozen=True)
class KernelFigures:
    """One build of one kernel, at the line that defines it."""

    location: Location
    name: str
    weight: tuple[int, int]  # its frame and its registers
    figures: str


@dataclass(frozen=True)
class Inspection:
    """All that one run has found so far."""

    marks: Sequence[Mark] = ()
    kernels: Sequence[KernelFigures] = ()
    texts: Mapping[Path, str] = field(default_factory=dict)  # the files that those lie in, as they were read
    problems: Sequence[str] = ()  # that belong to no line


def with_real_path(location: Location) -> Location:
    return replace(location, file=str(Path(location.file).resolve()))


def failure(target: Target, problem: str) -> Inspection:
    """A file that could not be diagnosed must not look clean."""
    if target.is_build:
        return Inspection(problems=[visible(problem)])
    return Inspection([Mark(Location(str(target.inputs[0]), 1), "error", visible(problem))])


def packed(message: Target | Proof | Inspection) -> bytes:
    data = pickle.dumps(message)
    return HEADER.pack(len(data)) + data
