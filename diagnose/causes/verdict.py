"""What a rule decides: why some accesses are there, and the instruction to blame."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.model.evidence import Evidence, Suspect
from diagnose.model.reasons.array import POINTER_SELECT
from diagnose.model.reasons.record import Reason
from diagnose.model.trial import Trial
from diagnose.source.language import Variable


@dataclass(frozen=True)
class Verdict:
    reason: Reason
    accesses: Sequence[StackAccess]
    blamed: int  # the index of an instruction
    item: FrameObject | None = None
    variables: Sequence[Variable] = ()  # what the object can be
    evidence: Evidence = field(default_factory=Evidence)
    is_divergent: bool = False  # the lanes of a warp may use different indices
    blames_declaration: bool = False
    also: Sequence[Reason] = ()  # other reasons that would keep it in memory by themselves
    trials: Sequence[Trial] = ()
    culprit: Suspect | None = None  # the check without which these spills are gone

    @property
    def variable(self) -> Variable | None:
        """Several equally likely names are listed, not chosen among, unless the object has room for them all."""
        if not self.variables:
            return None
        size = self.item.size if self.item else 0
        holds_all = sum(variable.size or size for variable in self.variables) <= size
        if len(self.variables) == 1 or holds_all or self.reason is POINTER_SELECT:
            return self.variables[0]
        return None
