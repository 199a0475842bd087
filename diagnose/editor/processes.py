"""Run each diagnosis in a process of its own, so that the server never waits for one and can end it at any time."""

import asyncio
import contextlib
import os
import pickle
import sys
from asyncio.subprocess import PIPE, Process
from pathlib import Path

from diagnose.editor import messages
from diagnose.editor.messages import Inspection, Proof, Target
from diagnose.model.errors import ToolError

# -P keeps the working folder off Python's path, where a checkout could put a module in the place of ours.
_WORKER = (sys.executable, "-P", "-m", "diagnose.editor.worker")
_PROGRAM_PATHS = ("PATH", "LD_LIBRARY_PATH", "COMPILER_PATH")


def environment_for(root: Path) -> dict[str, str]:
    """Return our environment, less the search folders that lead into a checkout.

    A relative or empty entry does so too, since the compiler runs in the checkout.
    """

    def is_outside(folder: str) -> bool:
        real = Path(folder).resolve()
        is_our_own = real.is_relative_to(Path(sys.prefix).resolve())  # a virtual environment often lies inside
        return is_our_own or not real.is_relative_to(root)

    environment = dict(os.environ)
    for name in (*_PROGRAM_PATHS, "PYTHONPATH"):
        folders = [folder for folder in environment.pop(name, "").split(os.pathsep) if os.path.isabs(folder)]
        if name in _PROGRAM_PATHS:
            folders = [folder for folder in folders if is_outside(folder)]
        if folders:
            environment[name] = os.pathsep.join(folders)
    return environment


class Worker:
    """One process, which diagnoses one target and may then prove fixes for it."""

    def __init__(self, process: Process, root: Path) -> None:
        self._process = process
        self._root = root

    def can_read(self, root: Path) -> bool:
        return self._root == root and self._process.returncode is None

    async def ask(self, request: Target | Proof) -> Inspection:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(messages.packed(request))
        try:
            (length,) = messages.HEADER.unpack(await self._process.stdout.readexactly(messages.HEADER.size))
            answer: Inspection = pickle.loads(await self._process.stdout.readexactly(length))
        except asyncio.IncompleteReadError:
            raise ToolError("the diagnosis ended without an answer; the server's log may say why") from None
        return answer

    def end(self) -> None:
        """The process ends its compilers and removes its scratch files as it goes."""
        with contextlib.suppress(ProcessLookupError):
            self._process.terminate()


class Workers:
    """Keeps one worker ready with its imports done, which a save then does not wait for."""

    def __init__(self) -> None:
        self._spare: Worker | None = None

    async def take(self, root: Path) -> Worker:
        if self._spare and self._spare.can_read(root):
            worker = self._spare
            self._spare = None
            return worker
        process = await asyncio.create_subprocess_exec(*_WORKER, stdin=PIPE, stdout=PIPE, env=environment_for(root))
        return Worker(process, root)

    async def prepare(self, root: Path) -> None:
        worker = await self.take(root)
        self.close()
        self._spare = worker

    def close(self) -> None:
        if self._spare:
            self._spare.end()
        self._spare = None
