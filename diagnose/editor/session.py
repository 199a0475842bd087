"""The open files, the runs that serve them, and what those have found."""

import asyncio
import contextlib
from collections.abc import Collection
from pathlib import Path
from typing import Protocol

from diagnose.editor import messages, project, watch
from diagnose.editor.messages import Inspection, Proof, Target
from diagnose.editor.processes import Worker, Workers
from diagnose.model.errors import DiagnoseError
from diagnose.model.options import Options

_RUNS_AT_ONCE = 2  # diagnoses, and as many proofs beside them


class Listener(Protocol):
    def findings_changed(self) -> None: ...

    def tell(self, problem: str) -> None: ...

    def working_on(self, task: str) -> contextlib.AbstractContextManager[None]: ...


class Session:
    def __init__(self, listener: Listener, read_settings: project.SettingsReader) -> None:
        self.inspections: dict[Target, Inspection] = {}
        self._listener = listener
        self._read_settings = read_settings
        self._targets: dict[Path, list[Target]] = {}  # of each open file
        self._runs: dict[Target, asyncio.Task[None]] = {}
        self._watches: dict[Target, asyncio.Task[None]] = {}
        self._workers = Workers()
        self._diagnosing = asyncio.Semaphore(_RUNS_AT_ONCE)
        self._proving = asyncio.Semaphore(_RUNS_AT_ONCE)

    async def refresh(self, path: Path, workspace: Collection[Path]) -> None:
        """Diagnose a file that was opened or saved, in place of any older run."""
        for target in self._targets.setdefault(path, []):
            self._stop(target)
        root = project.root_of(path, workspace)
        try:
            targets = await asyncio.to_thread(self._targets_for, path, root, set(self._targets))
        except (DiagnoseError, OSError) as error:
            unread = Target((path,), root, is_build=False, options=Options())
            targets = [unread]
            self._keep(unread, messages.failure(unread, str(error)))
        else:
            for target in targets:
                self._start(target)
        if path in self._targets:  # it may have been closed meanwhile
            self._targets[path] = targets
        self._forget_unwanted()

    def close(self, path: Path) -> None:
        self._targets.pop(path, None)
        self._forget_unwanted()

    def end(self) -> None:
        for target in list(self._runs):
            self._stop(target)
        self._workers.close()

    def runs_for(self, path: Path) -> list[asyncio.Task[None]]:
        """Return the runs that may yet add to what is known of a file."""
        runs = [self._runs[target] for target in self._targets.get(path, []) if target in self._runs]
        return [run for run in runs if not run.done()]

    def _targets_for(self, path: Path, root: Path, open_files: Collection[Path]) -> list[Target]:
        return project.targets_for(path, root, self._read_settings(path.parent), open_files)

    def _forget_unwanted(self) -> None:
        wanted = {target for targets in self._targets.values() for target in targets}
        unwanted = {*self._runs, *self.inspections} - wanted
        for target in unwanted:
            self._stop(target)
            self.inspections.pop(target, None)
        if unwanted:
            self._listener.findings_changed()

    def _stop(self, target: Target) -> None:
        for tasks in (self._runs, self._watches):
            if task := tasks.pop(target, None):
                task.cancel()

    def _start(self, target: Target) -> None:
        self._stop(target)
        self._runs[target] = asyncio.create_task(self._run(target))
        if target.is_build:
            self._watches[target] = asyncio.create_task(self._follow(target))

    async def _follow(self, target: Target) -> None:
        await watch.until_rebuilt(target.inputs)
        self._start(target)

    async def _run(self, target: Target) -> None:
        name = target.inputs[0].name
        with contextlib.ExitStack() as cleanup:
            try:
                async with self._diagnosing:
                    worker = await self._workers.take(target.root)
                    cleanup.callback(worker.end)
                    with self._listener.working_on(f"diagnosing {name}"):
                        self._keep(target, await worker.ask(target))
            except (DiagnoseError, OSError) as error:
                self._keep(target, messages.failure(target, str(error)))
                return
            await self._workers.prepare(target.root)
            await self._prove(target, worker)

    async def _prove(self, target: Target, worker: Worker) -> None:
        warned = {Path(mark.location.file) for mark in self.inspections[target].marks if mark.level == "warning"}
        files = frozenset(warned.intersection(self._targets))
        if not files:
            return
        async with self._proving:
            with self._listener.working_on(f"proving fixes for {target.inputs[0].name}"):
                try:
                    self._keep(target, await worker.ask(Proof(files)))
                except DiagnoseError as error:
                    self._listener.tell(f"no fix could be tried: {error}")

    def _keep(self, target: Target, inspection: Inspection) -> None:
        told = self.inspections.get(target, Inspection()).problems
        self.inspections[target] = inspection
        for problem in inspection.problems:
            if problem not in told:
                self._listener.tell(problem)
        self._listener.findings_changed()
