"""All that is known of one reason, in one record. No part of it has a default, so none can be forgotten."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal

from diagnose.model.evidence import Coldness

Cause = Literal["spill", "array", "call", "abi", "unknown"]


class Remedy(Enum):
    """A way to be rid of local memory. A reason lists those that can work, and each fix is one way to do one."""

    MORE_REGISTERS = auto()
    FEWER_VALUES = auto()
    SPILL_ELSEWHERE = auto()
    DROP_CHECKS = auto()
    CHEAPER_CHECKS = auto()
    UNROLL = auto()
    OTHER_MEMORY = auto()
    CONSTANT_INDEX = auto()
    CHOOSE_VALUES = auto()
    ONE_TABLE = auto()
    READ_IN_PLACE = auto()
    FIXED_SIZE = auto()
    UNPIN = auto()
    STORE_NO_ADDRESS = auto()
    INLINE = auto()
    ITERATE = auto()
    PASS_VALUES = auto()
    PASS_LESS = auto()
    CHEAPER_MATH = auto()
    OPTIMISE = auto()
    STATE_SPACE = auto()
    DROP_OBJECT = auto()
    DROP_METHODS = auto()
    READ_THE_CODE = auto()


class Shows(Enum):
    """The evidence that stands on the blamed line."""

    PRESSURE = auto()
    INDEX = auto()
    CHOICE = auto()
    PASSED_ADDRESS = auto()
    STORED_ADDRESS = auto()
    RECURSIVE_CALL = auto()
    LINE_ALONE = auto()


class When(Enum):
    """A circumstance that calls for another headline."""

    SPILLING = auto()
    FRAME_IS_ELSEWHERE = auto()
    VOLATILE = auto()
    SEVERAL_VARIABLES = auto()
    SEVERAL_SAVERS = auto()


@dataclass(frozen=True, kw_only=True)
class Sample:
    """A file in samples/. Built with -DFIXED and `fixed_flags`, it shows the cure."""

    file: str
    arch: str = "sm_90"
    threads: int = 256
    flags: tuple[str, ...] = ()
    fixed_flags: tuple[str, ...] | None = None  # None keeps `flags`
    as_listing: bool = False  # the reason shows only in a listing of the sample

    def compiler_flags(self, *, fixed: bool) -> list[str]:
        if not fixed:
            return list(self.flags)
        return [*(self.flags if self.fixed_flags is None else self.fixed_flags), "-DFIXED"]


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """The one text behind `why-local explain`, docs/causes.md, the page and the help in SARIF."""

    title: str
    happens: str
    recognise: str
    matters: str
    sample: Sample

    @property
    def paragraphs(self) -> list[tuple[str, str]]:
        return [("What happens", self.happens), ("In SASS", self.recognise), ("Does it matter", self.matters)]


@dataclass(frozen=True, kw_only=True)
class Reason:
    name: str
    cause: Cause
    headline: str  # report/headlines.py fills in its {fields}
    coldness: Coldness | None  # set if the code of such a finding hardly ever runs
    evidence: Shows
    remedies: tuple[Remedy, ...]  # the most promising first
    lesson: Lesson
    other_headlines: Mapping[When, str] = field(default_factory=dict, compare=False)
