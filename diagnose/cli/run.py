"""`why-local run -- COMMAND`: report on every kernel that a Python program compiles."""

import contextlib
import shlex
import shutil
import tempfile
from pathlib import Path

from diagnose.cli import check, console
from diagnose.cli.arguments import Parser
from diagnose.engine.pipeline import Found
from diagnose.inputs.capture import Capture
from diagnose.inputs.discover import Discovery
from diagnose.model.errors import DiagnoseError, InputError

_DESCRIPTION = """Runs a command with line info on and its kernel caches in a scratch folder, then reports on each
kernel that Triton, torch.compile, CuTe DSL, Numba, Warp, cuTile or CuPy compiled.

  why-local run -- python train.py"""
_EPILOG = "exit status: the command's if it failed; else as for `why-local INPUT`"


def run(words: list[str]) -> int:
    parser = Parser("run", _DESCRIPTION, _EPILOG)
    parser.usage = "%(prog)s [OPTION...] -- COMMAND [ARGUMENT...]"
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder to keep the kernels in, for later runs")
    check.add_options(parser)
    if "--" not in words[:-1] and not {"-h", "--help"}.intersection(words):
        parser.error("give the command after `--`, as in `why-local run -- python train.py`")
    arguments = parser.parse(words)
    command = arguments.compiler_flags
    arguments.compiler_flags = []
    arguments.inputs = [shlex.join(command)]
    request = check.Request(arguments)  # a mistake in the options should not cost a run of the command
    for tool in (request.options.nvdisasm, request.options.ptxas):
        if tool and not shutil.which(tool):
            raise InputError(f"cannot start {tool}: there is no such program")

    with _folder(arguments.keep) as folder:
        capture = Capture(Path(folder))
        status = capture.run(command, stdout_is_taken=arguments.format != "text" and not arguments.output)
        if status:
            console.say(f"the command ended with status {status}")
        # A diagnosis is cached under the place of its cubin, and a scratch folder never comes back.
        uses_cache = request.options.cache and arguments.keep is not None
        request.options = request.options._replace(triton_python=capture.triton_python, cache=uses_cache)
        try:
            units = list(Discovery(request.options).of_path(str(capture.kernels)))
            if not units:
                raise InputError("the command compiled no kernel")
            own_status = request.answer([Found(arguments.inputs[0], units)])
        except DiagnoseError as error:
            console.say(str(error))
            own_status = console.TROUBLE
    return status or own_status


def _folder(keep: Path | None) -> contextlib.AbstractContextManager[str]:
    if keep is None:
        return tempfile.TemporaryDirectory(prefix="why-local-", ignore_cleanup_errors=True)
    if keep.exists() and any(keep.iterdir()):
        raise InputError(f"--keep {keep} is not empty, and its kernels would be taken for this run's")
    return contextlib.nullcontext(str(keep))
