"""What a command says beside its result: progress, problems, and its exit status."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from diagnose.model.lazy import LazyModule
from diagnose.report.page import visible

if TYPE_CHECKING:
    from rich import console, progress

    from diagnose.engine.pipeline import Progress
else:
    console = LazyModule("rich.console")
    progress = LazyModule("rich.progress")

OK = 0
GATE_TRIPPED = 1
TROUBLE = 2
_PROGRESS_AFTER, _PROGRESS_EVERY = 0.7, 0.1  # seconds
_MOST_PROBLEMS = 5  # told one by one


@contextlib.contextmanager
def progress_bar(title: str = "diagnosing") -> Iterator["Progress | None"]:
    """Draw on a terminal's stderr, once the work has proved to be long."""
    with contextlib.ExitStack() as stack:
        bar: progress.Progress | None = None
        due = time.monotonic() + _PROGRESS_AFTER

        def update(done: float, total: int) -> None:
            nonlocal bar, due
            if time.monotonic() < due or (bar is None and done >= total):
                return
            if bar is None:
                # No refresh thread: worker processes may still have to be forked.
                bar = progress.Progress(console=console.Console(stderr=True), auto_refresh=False, transient=True)
                stack.enter_context(bar).add_task(title, total=total)
            bar.update(bar.task_ids[0], completed=done, refresh=True)
            due = time.monotonic() + _PROGRESS_EVERY

        yield update if sys.stderr.isatty() else None


def say(message: str) -> None:
    print(f"why-local: {visible(message)}", file=sys.stderr)


def say_problems(problems: list[str]) -> int:
    """Print what could not be analysed, and return the exit status that follows from it."""
    by_cause: dict[str, list[str]] = {}
    for problem in problems:
        cause = problem.split(": ", 2)[-1] if len(problems) > _MOST_PROBLEMS else problem
        by_cause.setdefault(cause, []).append(problem)
    for first, *others in by_cause.values():
        say(f"{first} (and {len(others)} more like it; JSON lists each)" if others else first)
    return TROUBLE if problems else OK
