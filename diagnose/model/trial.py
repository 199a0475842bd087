"""What was proposed for a finding, and what compiling it showed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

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
    threads_per_sm: int | None = None  # as many as the registers allow
    instructions: int | None = None


@dataclass(frozen=True)
class Change:
    """The settings that a trial was compiled with, where they differ from the user's."""

    threads: int | None = None
    blocks: int | None = None
    registers: int | None = None
    without: Sequence[Check] = field(default_factory=list)
    budgets: Sequence[int] = field(default_factory=list)  # for `setmaxnreg`, from the smallest


@dataclass(frozen=True)
class Replacement:
    """New text for a stretch of a file. Columns count characters from 1, and the end is one past the last."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    text: str


@dataclass(frozen=True)
class Trial:
    """One change that was compiled, beside the unchanged code under the same compiler."""

    change: str  # the name of the fix
    setting: str | None = None
    before: Outcome | None = None
    after: Outcome | None = None
    cured: bool | None = None  # None when it could not be tried
    problem: str | None = None  # why it was not tried, what it made worse, or why the patch leaves it out
    patch: str | None = None  # a unified diff
    edited: Literal["source", "ptx", "options"] | None = None
    values: Change = field(default_factory=Change)
    is_barred: bool = False  # the toolchain does not allow this fix here
    summary: str | None = None  # of exactly what was done to the source
    edits: Sequence[Replacement] = field(default_factory=list)
    risk: str | None = None  # how the edits may change the program's meaning or break its build
    doubt: str | None = None  # why they are likely to make it slower
    in_patch: bool = False

    @property
    def takes_shared_memory(self) -> bool:
        return bool(self.before and self.after and self.after.shared_bytes > self.before.shared_bytes)


@dataclass(frozen=True)
class Advice:
    """One fix, as it applies to one finding."""

    summary: str
    verified: bool | None = None
    result: str | None = None
    patch: str | None = None
    name: str = ""
    safe: bool = False  # it has edits, and they have no risk
    edits: Sequence[Replacement] = field(default_factory=list)  # this and the rest are its trial's
    risk: str | None = None
    doubt: str | None = None
    in_patch: bool = False


class Totals(NamedTuple):
    """Over all functions of the builds that a patch touches."""

    frame_bytes: int = 0
    local_accesses: int = 0
    spill_instructions: int = 0


class Patch(NamedTuple):
    diff: str = ""
    root: Path = Path()  # where its paths start
    before: Totals = Totals()
    after: Totals = Totals()


@dataclass(frozen=True)
class SweepPoint:
    cap: int
    registers: int
    spill_store_bytes: int
    spill_load_bytes: int
    blocks_per_sm: int
    worth_timing: bool = False
