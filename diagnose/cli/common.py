"""What the commands share: their input options, settings files, progress, and how they end."""

import argparse
import contextlib
import os
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from diagnose.model.errors import InputError
from diagnose.model.options import Options

if TYPE_CHECKING:
    from rich import progress

    from diagnose.engine.pipeline import Progress
    from diagnose.model import Report

OK, GATE_TRIPPED, TROUBLE = 0, 1, 2
_PROGRESS_AFTER, _PROGRESS_EVERY = 0.7, 0.1  # seconds
_MOST_PROBLEMS = 5  # told one by one


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, epilog: str | None = None) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(
            f"why-local {command}".strip(), None, description, epilog, formatter_class=formatter, allow_abbrev=False
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")

    def parse(self, words: Sequence[str]) -> argparse.Namespace:
        """Whatever follows `--` goes to the compiler."""
        end = words.index("--") if "--" in words else len(words)
        arguments = self.parse_intermixed_args(words[:end])
        arguments.compiler_flags = list(words[end + 1 :])
        return arguments


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"`{text}` is not a positive whole number")
    return int(text)


def natural(text: str) -> int:
    return 0 if text == "0" else positive(text)


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def add_input_options(parser: Parser) -> None:
    group = parser.add_argument_group("selecting and reading input")
    add = group.add_argument
    add(
        "--kernel",
        action="append",
        metavar="PATTERN",
        help="only functions whose mangled or demangled name holds this; * and ? are wildcards",
    )
    add(
        "--arch",
        action="extend",
        type=comma_list,
        metavar="sm_XX",
        help="only this architecture; also the target for .cu (default sm_90) and PTX",
    )
    add(
        "-I",
        dest="includes",
        action="append",
        default=[],
        metavar="DIR",
        help="include folder for a .cu; other compiler flags go after --",
    )
    add("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]", help="macro for a .cu")
    add(
        "--compile-commands",
        type=Path,
        metavar="PATH",
        help="compile_commands.json or its folder (default: the nearest that lists the file)",
    )
    add(
        "--source-root",
        action="append",
        type=Path,
        metavar="DIR",
        help="where sources are if they moved since the build",
    )
    add("--nvdisasm", default="", metavar="PATH", help="the nvdisasm to use; sm_70 needs version 12")
    add("-j", "--jobs", type=positive, metavar="N", help="processes to use (default: every core)")
    add(
        "--timeout",
        type=positive,
        default=600,
        metavar="SECONDS",
        help="limit for one run of a compiler or nvdisasm (default 600)",
    )
    add("--no-config", action="store_true", help="ignore why-local.toml and pyproject.toml")


def add_output_options(parser: Parser, formats: Sequence[str]) -> None:
    parser.add_argument("--format", choices=formats, default="text", help="default: text")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write here in place of standard output")


def options_from(arguments: argparse.Namespace) -> Options:
    from diagnose.cli import settings

    if not arguments.no_config:
        settings.apply(arguments)
    for root in arguments.source_root or ():
        if not root.is_dir():
            raise InputError(f"--source-root {root} is not a folder")
    flags = [*(f"-I{folder}" for folder in arguments.includes), *(f"-D{macro}" for macro in arguments.defines)]
    return Options(
        archs=tuple(dict.fromkeys(f"sm_{arch}" if arch[:1].isdigit() else arch for arch in arguments.arch or ())),
        kernels=tuple(arguments.kernel or ()),
        compiler_flags=(*flags, *arguments.compiler_flags),
        compile_commands=arguments.compile_commands,
        source_roots=tuple(arguments.source_root or ()),
        nvdisasm=arguments.nvdisasm,
        jobs=arguments.jobs or len(os.sched_getaffinity(0)),
        timeout=arguments.timeout,
    )


@contextlib.contextmanager
def _progress_bar() -> Iterator["Progress | None"]:
    """Draw on a terminal's stderr, once the work has proved to be long."""
    with contextlib.ExitStack() as stack:
        bars: list[tuple[progress.Progress, progress.TaskID]] = []
        due = time.monotonic() + _PROGRESS_AFTER

        def update(done: float, total: int) -> None:
            nonlocal due
            if time.monotonic() < due or (not bars and done >= total):
                return
            if not bars:
                from rich import console, progress

                # No refresh thread: worker processes may still have to be forked.
                bar = progress.Progress(console=console.Console(stderr=True), auto_refresh=False, transient=True)
                bars.append((stack.enter_context(bar), bar.add_task("diagnosing", total=total)))
            bar, task = bars[0]
            bar.update(task, completed=done, refresh=True)
            due = time.monotonic() + _PROGRESS_EVERY

        yield update if sys.stderr.isatty() else None


def diagnosed(inputs: Sequence[str], options: Options) -> "Report":
    from diagnose.engine import pipeline

    with _progress_bar() as update:
        return pipeline.diagnose(inputs, options, update)


def say(message: str) -> None:
    from diagnose.report.page import visible

    print(f"why-local: {visible(message)}", file=sys.stderr)


def say_problems(problems: list[str]) -> int:
    """Print what could not be analysed, and return the exit status that follows from it."""
    by_cause: dict[str, list[str]] = {}
    for problem in problems:
        by_cause.setdefault(problem.split(": ", 2)[-1] if len(problems) > _MOST_PROBLEMS else problem, []).append(
            problem
        )
    for same in by_cause.values():
        say(same[0] + (f" (and {len(same) - 1} more like it; JSON lists each)" if same[1:] else ""))
    return TROUBLE if problems else OK
