"""What a fix is. Each subclass in catalogue/ is one: when it applies, what it says, its edits, whether it is safe."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from diagnose.fixes.assembler import Assembled, PtxAssembler, Variant
from diagnose.fixes.patches import Edit
from diagnose.model.evidence import Evidence, Pressure
from diagnose.model.finding import Finding
from diagnose.model.reasons.record import Remedy
from diagnose.model.report import Function
from diagnose.model.trial import Trial
from diagnose.source import languages
from diagnose.source.cuda.language import Cuda
from diagnose.source.language import Language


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


class Fix(ABC):
    """Advice. It states its trade and promises no speed."""

    name: ClassVar[str]
    remedy: ClassVar[Remedy]
    rank: ClassVar[int] = 0  # among the fixes of one remedy, the lowest comes first
    is_safe: ClassVar[bool] = False  # its edit keeps the program's meaning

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
    """A fix that is tried by editing a copy of the source."""

    @abstractmethod
    def edits(self, situation: Situation) -> Iterator[list[Edit]]:
        """Yield each set of edits that may cure the finding, the smallest first."""


class PtxFix(Fix):
    """A fix for spills that is tried by editing the PTX."""

    @abstractmethod
    def variants(self, situation: Situation, assembler: PtxAssembler) -> Iterator[Variant]:
        """Yield the variants to assemble, the nearest to the code as written first."""

    def obstacle(self, situation: Situation, assembler: PtxAssembler) -> str | None:
        """Return why the toolchain would refuse this fix here."""
        return None

    def cures(self, after: Assembled) -> bool:
        return not after.spills
