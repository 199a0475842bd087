"""The `why-local` command."""

import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from diagnose.cli import answers, console, endings
from diagnose.model.errors import DiagnoseError

_COMMANDS = ("annotate", "diff", "explain", "live", "run", "server", "sweep")


def run(words: Sequence[str]) -> int:
    name, rest = (words[0], words[1:]) if words and words[0] in _COMMANDS else ("check", words)
    try:
        if name == "check" and answers.repeated(words):
            return console.OK
        return int(importlib.import_module(f"diagnose.cli.{name}").run(list(rest)))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush would complain
        return endings.SIGNAL_BASE + signal.SIGPIPE
    except (DiagnoseError, OSError) as error:
        console.say(str(error))
        return console.TROUBLE


def main() -> int:
    # The analysis makes millions of small objects and frees few, so frequent collections only cost time.
    gc.set_threshold(200_000, 20, 20)
    sys.stderr = sys.stderr or io.StringIO()  # it is None if it was closed
    try:
        return endings.status_of(lambda: run(sys.argv[1:]))
    finally:
        gc.freeze()  # spares the collection at exit
