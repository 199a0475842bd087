"""Work that waits on compilers, for which threads are enough to fill the cores."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from diagnose.model.lazy import LazyModule
from diagnose.toolchain import tools

if TYPE_CHECKING:
    from concurrent import futures
else:
    futures = LazyModule("concurrent.futures")

Item = TypeVar("Item")
Result = TypeVar("Result")


def each(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int, step: Callable[[], None] = lambda: None
) -> list[Result]:
    pool = futures.ThreadPoolExecutor(jobs)
    results = []
    try:
        for result in pool.map(work, items):
            results.append(result)
            step()
        return results
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        with tools.stopped():
            pool.shutdown()
        raise
    finally:
        pool.shutdown()
