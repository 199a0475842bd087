"""What a rule decides: why some accesses are there, and the instruction to blame."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from diagnose.analysis.flow import Routine
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.model.evidence import Evidence, Suspect
from diagnose.model.reasons.record import Reason
from diagnose.model.trial import Trial
from diagnose.source.language import Variable


@dataclass(frozen=True)
class Verdict:
    reason: Reason
    accesses: Sequence[StackAccess]
    blamed: int  # the index of an instruction
    item: FrameObject | None = None
    whole_frames: Sequence[Routine] = ()  # whose every byte it accounts for
    variables: Sequence[Variable] = ()  # several, where a pointer chooses among them
    evidence: Evidence = field(default_factory=Evidence)
    is_divergent: bool = False  # the lanes of a warp may use different indices
    blames_declaration: bool = False
    also: Sequence[Reason] = ()  # other reasons that would keep it in memory by themselves
    trials: Sequence[Trial] = ()
    culprit: Suspect | None = None  # the check without which these spills are gone

    @property
    def variable(self) -> Variable | None:
        return self.variables[0] if self.variables else None
