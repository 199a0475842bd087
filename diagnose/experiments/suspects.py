"""Does an `assert` or `printf` cause the spills beside it? Its presence proves nothing; taking it out does."""

import contextlib
import threading

from diagnose.errors import DiagnoseError
from diagnose.experiments import ptx_edits
from diagnose.experiments.bench import Bench, Variant
from diagnose.model import Finding, Function, Trial

SECONDS = 20.0  # for one function


def trials(bench: Bench, kinds: list[str]) -> list[Trial]:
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


def test(bench: Bench, function: Function) -> None:
    """Blame the call for the function's spills if they go with it."""
    spills = [finding for finding in function.findings if finding.evidence.suspects]
    done = trials(bench, sorted({suspect.kind for suspect in spills[0].evidence.suspects}))
    for finding in spills:
        finding.trials += done
        if done[-1].cured:
            _blame(finding, (done[-1].setting or "").split()[0])
    if drift := bench.drift():
        function.notes.append(drift)


def _blame(finding: Finding, kind: str) -> None:
    finding.cause, finding.reason = "abi", kind
    finding.location = (
        next(suspect.location for suspect in finding.evidence.suspects if suspect.kind == kind) or finding.location
    )
    finding.evidence.inline_chain = []
