"""The process that diagnoses for the server. It answers a `Target` and then, if asked, a `Proof`."""

import contextlib
import importlib
import os
import pickle
import select
import signal
import sys
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from diagnose.editor import kernels, marks, messages
from diagnose.editor.messages import Inspection, Proof, Target
from diagnose.engine import pipeline, verification
from diagnose.engine.pipeline import Run
from diagnose.model.errors import DiagnoseError
from diagnose.model.report import Function, Module

_PROOF_NICENESS = 10


def _request() -> Any:
    header = sys.stdin.buffer.read(messages.HEADER.size)
    if not header:  # the server has gone
        sys.exit()
    return pickle.loads(sys.stdin.buffer.read(*messages.HEADER.unpack(header)))


def _answer(inspection: Inspection) -> None:
    sys.stdout.buffer.write(messages.packed(inspection))
    sys.stdout.buffer.flush()


def _proved(run: Run, target: Target, proof: Proof) -> Run:
    """Try the fixes of the functions that have a finding in the files asked for. The others stay as they are."""

    def is_asked_for(function: Function) -> bool:
        places = [finding.location for finding in function.findings if finding.location]
        return any(Path(place.file).resolve() in proof.files for place in places)

    modules = [replace(m, functions=list(filter(is_asked_for, m.functions))) for m in run.report.modules]
    asked = run._replace(report=replace(run.report, modules=modules))
    tried = verification.verified(asked, target.options).report
    by_place = {(module.number, function.symbol): function for module, function in tried.placed_functions()}

    def with_trials(module: Module, function: Function) -> Function:
        return by_place.get((module.number, function.symbol), function)

    return run._replace(report=run.report.with_each_function(with_trials))


def _leave(*_: object) -> None:
    """Leaving by an exception ends the compilers and removes scratch files. A second signal must not cut it short."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit()


def _end_with_the_server() -> None:
    """However the server ends, its side of our input closes."""
    hang_up = select.poll()
    hang_up.register(sys.stdin, select.POLLHUP)
    hang_up.poll()
    os.kill(os.getpid(), signal.SIGTERM)


def _serve() -> None:
    # While no save has come, there is time for what a diagnosis would load late.
    importlib.import_module("diagnose.engine.module_diagnosis")
    target: Target = _request()
    os.chdir(target.root)
    try:
        run = pipeline.diagnose([str(path) for path in target.inputs], target.options)
    except (DiagnoseError, OSError) as error:
        _answer(messages.failure(target, str(error)))
        return
    figures = kernels.of(run)
    _answer(marks.inspection(run, figures, target))
    proof: Proof = _request()
    os.nice(_PROOF_NICENESS)
    _answer(marks.inspection(_proved(run, target, proof), figures, target))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, _leave)
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    with contextlib.suppress(BrokenPipeError, KeyboardInterrupt):
        _serve()
