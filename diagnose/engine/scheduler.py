"""Run batches: one in this process, several in worker processes that end with us."""

import itertools
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING

from diagnose.engine import worker
from diagnose.engine.batches import Task
from diagnose.engine.jobs import Part
from diagnose.model.lazy import LazyModule
from diagnose.toolchain import tools

if TYPE_CHECKING:
    import multiprocessing
    from concurrent import futures
else:
    multiprocessing = LazyModule("multiprocessing")
    futures = LazyModule("concurrent.futures")

_QUEUED_PER_JOB = 2  # each waiting batch keeps its cubins on disk
_KILLED = [Part(problem="a worker was killed, perhaps for memory; try fewer --jobs")]


def run(batches: Iterator[list[Task]], jobs: int) -> None:
    first = list(itertools.islice(batches, 2))
    if jobs > 1 and len(first) > 1:
        _in_workers(itertools.chain(first, batches), jobs)
        return
    for batch in itertools.chain(first, batches):
        try:
            _hand_over(batch, worker.run([task.job for task in batch]))
        except BaseException:
            with tools.stopped():
                raise


def _hand_over(batch: list[Task], results: list[list[Part]]) -> None:
    for task, parts in zip(batch, results, strict=True):
        task.done(task.job, parts)


def _end_worker(*_: object) -> None:
    tools.kill_all()
    os._exit(1)


def _start_worker(scratch: str) -> None:
    tempfile.tempdir = scratch  # so that the parent removes whatever an ended worker leaves
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    signal.signal(signal.SIGTERM, _end_worker)


def _in_workers(batches: Iterator[list[Task]], jobs: int) -> None:
    others = set(multiprocessing.active_children())
    pending: dict[futures.Future[list[list[Part]]], list[Task]] = {}
    pool: futures.ProcessPoolExecutor | None = None

    def collect(down_to: int) -> bool:
        """Hand over finished batches, and say whether the pool is still usable."""
        alive = True
        while len(pending) > down_to:
            for future in futures.wait(pending, return_when=futures.FIRST_COMPLETED).done:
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
            pool = pool or futures.ProcessPoolExecutor(jobs, context, _start_worker, (str(batch[0].job.path.parent),))
            try:
                pending[pool.submit(worker.run, [task.job for task in batch])] = batch
            except futures.BrokenExecutor:
                _hand_over(batch, [_KILLED] * len(batch))
                collect(0)
                pool = None
            if not collect(_QUEUED_PER_JOB * jobs):
                pool = None
        collect(0)
    except BaseException:
        for child in set(multiprocessing.active_children()) - others:
            child.terminate()
        raise
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)
