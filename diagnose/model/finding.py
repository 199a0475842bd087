"""One root cause of local memory, with the accesses and bytes that it owns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from diagnose.model import reasons
from diagnose.model.evidence import Evidence, Location, Site
from diagnose.model.reasons.record import Cause, Reason
from diagnose.model.trial import Advice, Trial

Role = Literal["spill", "save", "data"]
Trend = Literal["new", "grew", "shrank", "same"]


@dataclass(frozen=True)
class Access:
    address: int
    opcode: str
    role: Role
    bytes: int
    offset: int | None  # in the frame; for an indexed access, its constant part
    loop_depth: int
    file: str | None
    line: int | None
    instruction: str
    executed: int | None = None  # by warps, from a profile
    stall_samples: int | None = None
    indexed_runs: float = 0.0  # if its address is computed, how often a thread is estimated to run it

    @property
    def is_store(self) -> bool:
        return not self.opcode.startswith("L")

    @property
    def is_shared(self) -> bool:
        return self.opcode.startswith(("STS", "LDS"))


@dataclass(frozen=True)
class FrameRange:
    frame: str  # the function whose frame it is
    start: int
    end: int


@dataclass(frozen=True)
class Finding:
    cause: Cause
    reason: str
    variable: str | None = None
    location: Location | None = None
    sites: Sequence[Site] = field(default_factory=list)  # `location` first
    message: str = ""  # this and `notes` are filled in last, by report/wording.py
    notes: Sequence[str] = field(default_factory=list)
    fixes: Sequence[Advice] = field(default_factory=list)
    bytes: int = 0  # of stack
    frame_ranges: Sequence[FrameRange] = field(default_factory=list)
    cost: float = 0.0  # in 4-byte stores a thread; estimated unless there is a profile
    executed: int | None = None
    stall_samples: int | None = None
    harmless: bool = False
    allowed: bool = False  # by a `why-local: allow(…)` comment
    fingerprint: str = ""
    change: Trend | None = None  # against a baseline
    consists_of: Sequence[str] = field(default_factory=list)  # other reasons that also hold, besides the headline's
    language: str = "cuda"  # its function's, which its words and lesson follow
    evidence: Evidence = field(default_factory=Evidence)
    trials: Sequence[Trial] = field(default_factory=list)
    accesses: Sequence[Access] = field(default_factory=list)

    @property
    def record(self) -> Reason:
        return reasons.BY_NAME[self.reason]

    def has_reason(self, *wanted: Reason) -> bool:
        return any(self.reason == reason.name for reason in wanted)

    def matches(self, names: tuple[str, ...]) -> bool:
        """Say whether a list of causes, reasons or `any` covers this finding's headline."""
        return reasons.ANY in names or self.cause in names or self.reason in names

    def involves(self, names: tuple[str, ...]) -> bool:
        """Say whether such a list covers anything that this finding consists of."""
        return self.matches(names) or any(part in names for part in (*self.causes, *self.consists_of))

    @property
    def causes(self) -> set[Cause]:
        # A saved report may name a reason that this release does not have.
        return {self.cause, *(reasons.BY_NAME[name].cause for name in self.consists_of if name in reasons.BY_NAME)}

    @property
    def loop_depth(self) -> int:
        stated = self.evidence.loop.depth if self.evidence.loop else 0  # all that a baseline keeps
        return max((access.loop_depth for access in self.accesses), default=stated)

    def trial_of(self, fix: str) -> Trial | None:
        """Return the trial that speaks for a fix: the first that cured, else the last."""
        tried = [trial for trial in self.trials if trial.change == fix]
        cures = [trial for trial in tried if trial.cured]
        if cures:
            return cures[0]
        return tried[-1] if tried else None

    @property
    def is_known(self) -> bool:
        """Whether a baseline holds it, at this size or larger."""
        return self.change in ("same", "shrank")

    @property
    def weight(self) -> tuple[float, ...]:
        """What findings are ranked by: measurements where there are any, then the estimate."""
        return self.stall_samples or 0, self.executed or 0, not self.harmless, self.cost, self.bytes


def worst_first(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.weight, reverse=True)
