"""`why-local server`."""

import copy
import importlib.util
import signal
from pathlib import Path
from typing import TYPE_CHECKING

import diagnose
from diagnose.cli import console
from diagnose.cli.arguments import Parser, add_input_options, options_from
from diagnose.editor.project import Settings
from diagnose.model.errors import ToolError
from diagnose.model.lazy import LazyModule

if TYPE_CHECKING:
    from diagnose.editor import server
else:
    server = LazyModule("diagnose.editor.server")


def run(words: list[str]) -> int:
    parser = Parser("server", "Serves an editor, by the Language Server Protocol on standard input and output.")
    parser.add_argument("--stdio", action="store_true", help="does nothing; some editors always pass it")
    parser.set_defaults(build=None)
    add_input_options(parser)
    typed = parser.parse(words)
    if not importlib.util.find_spec("pygls"):
        raise ToolError('the server needs the extra `editor`; in a clone, run `pip install ".[editor]"`')

    def settings_for(folder: Path) -> Settings:
        arguments = copy.copy(typed)
        # The settings choose kernels for a gate. An editor shows all that the open file holds.
        options = options_from(arguments, folder)._replace(kernels=tuple(typed.kernel or ()))
        return Settings(options, arguments.build or ())

    # An exception could not end the thread that reads from the editor. The workers see for themselves that we are gone.
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(ending, signal.SIG_DFL)
    server.serve(diagnose.__version__, settings_for)
    return console.OK
