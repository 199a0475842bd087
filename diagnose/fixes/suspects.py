"""Does an `assert` or `printf` cause the spills beside it? Its presence proves nothing; taking it out does."""

import contextlib
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from diagnose.binary import ptx
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.causes.verdict import Verdict
from diagnose.fixes import ptx_edits
from diagnose.fixes.assembler import Deadline, PtxAssembler, Variant
from diagnose.fixes.catalogue.checks import RemoveChecks
from diagnose.model.errors import DiagnoseError
from diagnose.model.evidence import Check
from diagnose.model.trial import Change, Trial

_SECONDS = 20.0  # for one function


class _Outcome(NamedTuple):
    trials: list[Trial]
    drift: str | None


class SuspectTrials:
    """The trials for the functions of one cubin."""

    def __init__(self, cubin: Cubin, chosen_ptxas: str) -> None:
        self._cubin = cubin
        self._ptxas = chosen_ptxas
        self._done: dict[tuple[str, ...], _Outcome] = {}

    def start_early(self, functions: Sequence[FunctionFacts]) -> None:
        """Marks and PTX tell which trials will be wanted, so these can run while nvdisasm does."""
        spilling = [facts for facts in functions if facts.spill_marks]
        modules = self._cubin.embedded_ptx() if spilling else []
        for facts in spilling:
            if own := ptx.find_function(modules, facts.symbol):
                body = own.text[own.body : own.end]
                if checks := [check for check, callee in ptx_edits.CALLEE_OF.items() if callee in body]:
                    self._outcome(facts, own, checks)

    def tried(self, verdict: Verdict, facts: FunctionFacts, own: ptx.PtxFunction) -> Verdict:
        """Return the verdict with its trials, and with a culprit if the spills go with one."""
        if not verdict.evidence.suspects:
            return verdict
        trials = self._outcome(facts, own, verdict.evidence.checks).trials
        guilty = trials[-1].values.without[0] if trials[-1].cured else None
        culprit = next((suspect for suspect in verdict.evidence.suspects if suspect.kind == guilty), None)
        return replace(verdict, trials=trials, culprit=culprit)

    def notes_on(self, symbol: str) -> list[str]:
        drifts = (outcome.drift for key, outcome in self._done.items() if key[0] == symbol)
        return list(dict.fromkeys(filter(None, drifts)))

    def _outcome(self, facts: FunctionFacts, own: ptx.PtxFunction, checks: list[Check]) -> _Outcome:
        if (key := (facts.symbol, *checks)) not in self._done:
            assembler = PtxAssembler(self._cubin, facts, own, Deadline(_SECONDS), self._ptxas)
            self._done[key] = _Outcome(_trials(assembler, checks), assembler.drift())
        return self._done[key]


def _trials(assembler: PtxAssembler, checks: list[Check]) -> list[Trial]:
    """Take out each kind of check alone, then all together, until the spills go."""

    def control() -> None:
        with contextlib.suppress(DiagnoseError):  # the trial meets the same error, and reports it
            assembler.baseline()

    beside = threading.Thread(target=control)
    beside.start()
    choices = [[check] for check in checks]
    if len(checks) > 1:
        choices.append(checks)
    found = []
    for some in choices:
        variant = Variant(ptx_edits.without_calls(assembler.function, some), " and ".join(some), Change(without=some))
        found.append(assembler.first_cure(RemoveChecks.name, [variant], lambda after: not after.spills))
        if found[-1].cured:
            break
    beside.join()
    return found
