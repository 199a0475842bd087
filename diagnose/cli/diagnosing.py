"""A run of the pipeline, as a command makes it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from diagnose.cli import console
from diagnose.engine import pipeline
from diagnose.engine.pipeline import Run
from diagnose.model.lazy import LazyModule
from diagnose.model.options import Options
from diagnose.model.report import Report
from diagnose.report import wording

if TYPE_CHECKING:
    from diagnose.engine import against_baseline
else:
    against_baseline = LazyModule("diagnose.engine.against_baseline")


def diagnosed(inputs: Sequence[pipeline.Input], options: Options) -> Run:
    with console.progress_bar() as update:
        return pipeline.diagnose(inputs, options, update)


def diagnosed_against(baseline: Report, inputs: Sequence[pipeline.Input], options: Options) -> Run:
    with console.progress_bar() as update:
        return against_baseline.diagnose(inputs, options, baseline, update)


def worded(run: Run) -> Run:
    return run._replace(report=wording.worded(run.report))
