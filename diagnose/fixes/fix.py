"""What a fix is. Each subclass in catalogue/ is one: when it applies, what it says, its edits, whether it is safe."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from diagnose.fixes.assembler import Assembled, PtxAssembler, Variant
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.worksite import Worksite
from diagnose.model.evidence import Evidence, Pressure
from diagnose.model.finding import Finding
from diagnose.model.reasons.record import Remedy
from diagnose.model.report import Function
from diagnose.model.trial import Trial
from diagnose.source import languages
from diagnose.source.cuda.language import Cuda
from diagnose.source.language import Language
from diagnose.source.python.triton import Triton


class Situation(NamedTuple):
    """A finding in its function."""

    function: Function
    finding: Finding

    @property
    def evidence(self) -> Evidence:
        return self.finding.evidence

    @property
    def pressure(self) -> Pressure:
        """For the fixes of spills, which always have it."""
        assert self.evidence.pressure is not None
        return self.evidence.pressure

    @property
    def language(self) -> Language:
        return languages.BY_NAME[self.function.language]

    @property
    def variable(self) -> str:
        """What a sentence calls the object."""
        return f"`{self.finding.variable}`" if self.finding.variable else "it"

    @property
    def callee(self) -> str:
        """What a sentence calls the function that is called."""
        is_known = self.evidence.callee and self.evidence.callee_is_named
        return f"`{self.evidence.callee}`" if is_known else "the callee"


@dataclass(frozen=True)  # so that two instances of one fix are equal
class Fix(ABC):
    """Advice. It states its trade and promises no speed."""

    name: ClassVar[str]
    remedy: ClassVar[Remedy]
    rank: ClassVar[int] = 0  # the lowest is tried first, and comes first among the fixes of its remedy

    def speaks(self, language: Language) -> bool:
        """A fix is CUDA C++ unless it says otherwise, so no other language gets its words by accident."""
        return isinstance(language, Cuda)

    def applies(self, situation: Situation) -> bool:
        return True

    def is_worth_saying_untried(self, situation: Situation) -> bool:
        return True

    @abstractmethod
    def says(self, situation: Situation) -> str: ...

    def says_when_tried(self, situation: Situation, trial: Trial) -> str:
        """Return the words for what was compiled, where those can be more exact."""
        return self.says(situation)


class SourceFix(Fix):
    """A fix that is tried by building a copy of the source."""

    is_for_spills: ClassVar[bool] = False  # else it is asked about every object, whatever the reason
    combines: ClassVar[bool] = True  # it can do its part of a cure while other fixes do theirs

    @abstractmethod
    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        """Yield each change that may cure the finding, the smallest first."""


class TritonFix(Fix):
    """A fix for spills that is an option of Triton's, and is tried through Triton."""

    def speaks(self, language: Language) -> bool:
        return language.name == Triton.name

    @abstractmethod
    def options(self, situation: Situation) -> Iterator[Variant]:
        """Yield the options to compile with, the nearest to the user's first."""


class PtxFix(Fix):
    """A fix for spills whose setting is searched for on the PTX, which is quick and needs no source."""

    is_ladder: ClassVar[bool] = False  # each variant gives more room than the one before

    @abstractmethod
    def variants(self, situation: Situation, assembler: PtxAssembler) -> Iterator[Variant]:
        """Yield the variants to assemble, the nearest to the code as written first."""

    def attempts(self, situation: Situation, work: Worksite, proved: Trial) -> Iterator[Attempt]:
        """Yield the change to the source or the build that does what cured the PTX."""
        yield from ()

    def obstacle(self, situation: Situation, assembler: PtxAssembler) -> str | None:
        """Return why the toolchain would refuse this fix here."""
        return None

    def cures(self, after: Assembled) -> bool:
        return not after.spills
