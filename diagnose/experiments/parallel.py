"""Experiments wait on compilers, so threads are enough to fill the cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from diagnose.inputs import tools

Item = TypeVar("Item")
Result = TypeVar("Result")


def each(work: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> list[Result]:
    pool = ThreadPoolExecutor(jobs)
    try:
        return list(pool.map(work, items))
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        with tools.stopped():
            pool.shutdown()
        raise
    finally:
        pool.shutdown()
