"""Run batches: one in this process, several in worker processes that end with us."""

import itertools
import mmap
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from diagnose.engine import worker
from diagnose.engine.batches import Task
from diagnose.engine.jobs import Job, Part
from diagnose.model.lazy import LazyModule
from diagnose.toolchain import tools

if TYPE_CHECKING:
    import multiprocessing
    from concurrent import futures
else:
    multiprocessing = LazyModule("multiprocessing")
    futures = LazyModule("concurrent.futures")

_QUEUED_PER_JOB = 2  # each waiting batch keeps its cubins on disk
_PROGRESS_SECONDS = 0.1
_GRACE_SECONDS = 2
_KILLED = [Part(problem="a worker was killed, perhaps for memory; try fewer --jobs")]


def run(batches: Iterator[list[Task]], jobs: int, advance: Callable[[float], None]) -> None:
    first = list(itertools.islice(batches, 2))
    if jobs > 1 and len(first) > 1:
        _in_workers(itertools.chain(first, batches), jobs, advance)
        return
    for batch in itertools.chain(first, batches):
        try:
            _hand_over(batch, worker.run([task.job for task in batch], advance))
        except BaseException:
            with tools.stopped():
                raise


class _Tally:
    """Progress, in memory that forked processes share. With no lock, a step may be lost, but nobody can be stuck."""

    def __init__(self) -> None:
        self._total = memoryview(mmap.mmap(-1, 8)).cast("d")
        self._taken = 0.0

    def add(self, steps: float) -> None:
        self._total[0] += steps

    def take(self) -> float:
        """Return what was added since the last call."""
        fresh = self._total[0] - self._taken
        self._taken += fresh
        return fresh


_tally: _Tally  # of this worker's run


def _hand_over(batch: list[Task], results: list[list[Part]]) -> None:
    for task, parts in zip(batch, results, strict=True):
        task.done(task.job, parts)


def _end_worker(*_: object) -> None:
    tools.kill_all()
    os._exit(1)


def _start_worker(scratch: str, tally: _Tally) -> None:
    global _tally
    _tally = tally
    tempfile.tempdir = scratch  # so that the parent removes whatever an ended worker leaves
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    signal.signal(signal.SIGTERM, _end_worker)


def _work(batch: list[Job]) -> list[list[Part]]:
    return worker.run(batch, _tally.add)


def _in_workers(batches: Iterator[list[Task]], jobs: int, advance: Callable[[float], None]) -> None:
    tally = _Tally()
    others = set(multiprocessing.active_children())
    pending: dict[futures.Future[list[list[Part]]], list[Task]] = {}
    pool: futures.ProcessPoolExecutor | None = None

    def collect(down_to: int) -> bool:
        """Hand over finished batches, and say whether the pool is still usable."""
        alive = True
        while len(pending) > down_to:
            finished = futures.wait(pending, _PROGRESS_SECONDS, futures.FIRST_COMPLETED).done
            advance(tally.take())
            for future in finished:
                batch = pending.pop(future)
                try:
                    results = future.result()
                except futures.BrokenExecutor:
                    results = [_KILLED] * len(batch)
                    alive = False
                    down_to = 0
                _hand_over(batch, results)
        return alive

    try:
        for batch in batches:
            sys.stdout.flush()
            context = multiprocessing.get_context("fork")
            scratch = str(batch[0].job.path.parent)
            pool = pool or futures.ProcessPoolExecutor(jobs, context, _start_worker, (scratch, tally))
            try:
                pending[pool.submit(_work, [task.job for task in batch])] = batch
            except futures.BrokenExecutor:
                _hand_over(batch, [_KILLED] * len(batch))
                collect(0)
                pool = None
            if not collect(_QUEUED_PER_JOB * jobs):
                pool = None
        collect(0)
    except BaseException:
        workers = set(multiprocessing.active_children()) - others
        for child in workers:
            child.terminate()
        for child in workers:
            child.join(_GRACE_SECONDS)
            child.kill()  # a worker can sleep through the first signal, and the pool would wait for it for ever
        raise
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)
