"""Run jobs: one in this process, several in worker processes that end with us."""

import itertools
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from diagnose.engine import worker
from diagnose.engine.jobs import Job, Part
from diagnose.model.lazy import LazyModule
from diagnose.toolchain import tools

if TYPE_CHECKING:
    import multiprocessing
    from concurrent import futures
else:
    multiprocessing = LazyModule("multiprocessing")
    futures = LazyModule("concurrent.futures")

_QUEUED_PER_JOB = 3  # each waiting job keeps a cubin on disk
_KILLED = [Part(problem="a worker was killed, perhaps for memory; try fewer --jobs")]


class Task(NamedTuple):
    job: Job
    done: Callable[[list[Part]], None]


def run(tasks: Iterator[Task], jobs: int) -> None:
    first = list(itertools.islice(tasks, 2))
    if jobs > 1 and len(first) > 1:
        _in_workers(itertools.chain(first, tasks), jobs)
        return
    for task in itertools.chain(first, tasks):
        try:
            task.done(worker.run(task.job))
        except BaseException:
            with tools.stopped():
                raise


def _end_worker(*_: object) -> None:
    tools.kill_all()
    os._exit(1)


def _start_worker(scratch: str) -> None:
    tempfile.tempdir = scratch  # so that the parent removes whatever an ended worker leaves
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    signal.signal(signal.SIGTERM, _end_worker)


def _in_workers(tasks: Iterator[Task], jobs: int) -> None:
    others = set(multiprocessing.active_children())
    pending: dict[futures.Future[list[Part]], Task] = {}
    pool: futures.ProcessPoolExecutor | None = None

    def collect(down_to: int) -> bool:
        """Hand over finished jobs, and say whether the pool is still usable."""
        alive = True
        while len(pending) > down_to:
            for future in futures.wait(pending, return_when=futures.FIRST_COMPLETED).done:
                try:
                    result = future.result()
                except futures.BrokenExecutor:
                    result = _KILLED
                    alive = False
                    down_to = 0
                pending.pop(future).done(result)
        return alive

    try:
        for task in tasks:
            sys.stdout.flush()
            context = multiprocessing.get_context("fork")
            pool = pool or futures.ProcessPoolExecutor(jobs, context, _start_worker, (str(task.job.path.parent),))
            try:
                pending[pool.submit(worker.run, task.job)] = task
            except futures.BrokenExecutor:
                task.done(_KILLED)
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
