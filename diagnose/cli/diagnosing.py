"""A run of the pipeline, as a command makes it."""

from collections.abc import Sequence

from diagnose.cli import console
from diagnose.engine import pipeline
from diagnose.engine.pipeline import Run
from diagnose.model.options import Options
from diagnose.report import wording


def diagnosed(inputs: Sequence[pipeline.Input], options: Options) -> Run:
    with console.progress_bar() as update:
        return pipeline.diagnose(inputs, options, update)


def worded(run: Run) -> Run:
    return run._replace(report=wording.worded(run.report))
