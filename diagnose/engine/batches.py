"""Share the work out. One start of nvdisasm serves a batch, which decodes each word of its cubins only once."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from diagnose.engine.jobs import Job, Part

# In instructions. A larger batch repeats fewer words of the others, and takes more memory.
_SMALLEST = 8_000
_LARGEST = 2_000_000
_LARGEST_LISTED = 150_000  # nvdisasm holds a whole listing in memory
_MOST_WAITING_BYTES = 512 << 20  # of cubins on disk


class Task(NamedTuple):
    """A job, and what to do with its parts. A job that is split calls `done` for each piece."""

    job: Job
    done: Callable[[Job, list[Part]], None]


def of(tasks: Iterable[Task], workers: int) -> Iterator[list[Task]]:
    """Wait until there is enough for every worker, or no more to come, and then cut it into equal batches."""
    waiting: list[Task] = []
    instructions = on_disk = 0
    for task in tasks:
        waiting.append(task)
        instructions += task.job.instructions
        on_disk += task.job.path.stat().st_size
        if instructions >= workers * _LARGEST or on_disk >= _MOST_WAITING_BYTES:
            yield from _shared_out(waiting, workers)
            waiting = []
            instructions = on_disk = 0
    yield from _shared_out(waiting, workers)


def _shared_out(tasks: Sequence[Task], workers: int) -> list[list[Task]]:
    total = sum(task.job.instructions for task in tasks)
    rounds = max(1, math.ceil(total / (workers * _LARGEST)))
    size = max(_SMALLEST, total / (workers * rounds))
    found = []
    by_arch: dict[str, list[Task]] = defaultdict(list)
    for task in tasks:
        if task.job.functions is None:
            found.append([task])
        elif task.job.needs_listing:
            found += _cut([task], min(size, _LARGEST_LISTED))
        elif task.job.build:  # it may be compiled again for its names, which takes longer than all the rest
            found += _cut([task], size)
        else:
            by_arch[task.job.arch].append(task)
    for alike in by_arch.values():
        found += _cut(alike, size)
    return sorted(found, key=lambda batch: -sum(task.job.instructions for task in batch))


def _cut(tasks: Sequence[Task], size: float) -> list[list[Task]]:
    """Keep the functions in order, because neighbours share the most words."""
    total = sum(task.job.instructions for task in tasks)
    count = max(1, round(total / size))
    found: list[list[Task]] = [[] for _ in range(count)]
    before = 0
    for job, done in tasks:
        pieces = defaultdict(list)
        for facts in job.functions or ():
            middle = before + facts.instructions // 2
            pieces[count * middle // (total + 1)].append(facts)
            before += facts.instructions
        for number, functions in pieces.items():
            found[number].append(Task(job._replace(functions=functions), done))
    return [batch for batch in found if batch]
