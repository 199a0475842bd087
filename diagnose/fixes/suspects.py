"""Does an `assert` or `printf` cause the spills beside it? Its presence proves nothing; taking it out does."""

import contextlib
import threading

from diagnose.binary import ptx
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.fixes import ptx_edits
from diagnose.fixes.bench import Bench, Deadline, Variant
from diagnose.model import Finding, Function, Trial
from diagnose.model.errors import DiagnoseError

_SECONDS = 20.0  # for one function


class Tester:
    """The trials for the functions of one cubin."""

    def __init__(self, cubin: Cubin) -> None:
        self._cubin = cubin
        self._done: dict[tuple[str, ...], tuple[list[Trial], str | None]] = {}

    def start_early(self, functions: list[FunctionFacts]) -> None:
        """Marks and PTX tell which trials will be wanted, so these can run while nvdisasm does."""
        modules = self._cubin.embedded_ptx()
        for facts in functions:
            if facts.spill_marks and (own := ptx.find_function(modules, facts.symbol)):
                body = own.text[own.body : own.end]
                if kinds := [kind for kind, callee in ptx_edits.CALLEE_OF.items() if callee in body]:
                    self._outcome(facts, own, kinds)

    def test(self, facts: FunctionFacts, own: ptx.PtxFunction, function: Function) -> None:
        """Blame the call for the function's spills if they go with it."""
        spills = [finding for finding in function.findings if finding.evidence.suspects]
        done, drift = self._outcome(facts, own, sorted({suspect.kind for suspect in spills[0].evidence.suspects}))
        for finding in spills:
            finding.trials += done
            if done[-1].cured:
                _blame(finding, (done[-1].setting or "").split()[0])
        if drift:
            function.notes.append(drift)

    def _outcome(self, facts: FunctionFacts, own: ptx.PtxFunction, kinds: list[str]) -> tuple[list[Trial], str | None]:
        if (key := (facts.symbol, *kinds)) not in self._done:
            bench = Bench(self._cubin, facts, own, Deadline(_SECONDS))
            self._done[key] = _trials(bench, kinds), bench.drift()
        return self._done[key]


def _trials(bench: Bench, kinds: list[str]) -> list[Trial]:
    def control() -> None:
        with contextlib.suppress(DiagnoseError):  # the trial meets the same error, and reports it
            bench.baseline()

    beside = threading.Thread(target=control)
    beside.start()
    found: list[Trial] = []
    for some in [[kind] for kind in kinds] + [kinds] * (len(kinds) > 1):
        variant = Variant(" and ".join(some), ptx_edits.without_calls(bench.function, some))
        if not any(trial.cured for trial in found):
            found.append(bench.first_cure("remove-checks", [variant]))
            found[-1].setting = variant.setting
    beside.join()
    return found


def _blame(finding: Finding, kind: str) -> None:
    finding.cause, finding.reason = "abi", kind
    finding.location = (
        next(suspect.location for suspect in finding.evidence.suspects if suspect.kind == kind) or finding.location
    )
    finding.evidence.inline_chain = []
