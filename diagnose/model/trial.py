"""What was proposed for a finding, and what compiling it showed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from diagnose.model.evidence import Check


@dataclass(frozen=True)
class Outcome:
    """What a build of one function came to."""

    registers: int
    frame_bytes: int
    spill_store_bytes: int
    spill_load_bytes: int
    shared_bytes: int = 0
    blocks_per_sm: int | None = None


@dataclass(frozen=True)
class Change:
    """The settings that a trial was compiled with, where they differ from the user's."""

    threads: int | None = None
    blocks: int | None = None
    registers: int | None = None
    without: Sequence[Check] = field(default_factory=list)


@dataclass(frozen=True)
class Trial:
    """One change that was compiled, beside the unchanged code under the same compiler."""

    change: str  # the name of the fix
    setting: str | None = None
    before: Outcome | None = None
    after: Outcome | None = None
    cured: bool | None = None  # None when it could not be tried
    problem: str | None = None
    patch: str | None = None  # a unified diff
    edited: Literal["source", "ptx"] | None = None
    values: Change = field(default_factory=Change)
    is_barred: bool = False  # the toolchain does not allow this fix here


@dataclass(frozen=True)
class Advice:
    """One fix, as it applies to one finding."""

    summary: str
    verified: bool | None = None
    result: str | None = None
    patch: str | None = None
    name: str = ""
    safe: bool = False  # its edit keeps the program's meaning


@dataclass(frozen=True)
class SweepPoint:
    cap: int
    registers: int
    spill_store_bytes: int
    spill_load_bytes: int
    blocks_per_sm: int
    worth_timing: bool = False
