"""Hold a profile against the code of a run."""

from pathlib import Path

from diagnose.compare import profiling
from diagnose.engine import views
from diagnose.engine.pipeline import Run
from diagnose.model.report import Report


def measured(run: Run, path: Path) -> Report:
    return profiling.measured(run.report, path, lambda module, symbols: views.analysed(run.code_of(module), symbols))
