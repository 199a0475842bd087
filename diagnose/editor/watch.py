"""Notice that a build has changed. Not every editor watches files for a server."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from pathlib import Path

_SECONDS_BETWEEN_LOOKS = 1.0
_IDLE_SHARE = 20  # a large tree is looked at less often, so that looking takes a twentieth of the time at most


def _stamp(inputs: Sequence[Path]) -> set[tuple[Path, int]]:
    times = set()
    for given in inputs:
        for path in (given, *given.rglob("*")):
            with contextlib.suppress(OSError):  # a build is under way, or there is none yet
                times.add((path, path.stat().st_mtime_ns))
    return times


async def until_rebuilt(inputs: Sequence[Path]) -> None:
    """Return once the files have changed, and then stayed as they are for a moment."""
    first = await asyncio.to_thread(_stamp, inputs)
    last = first
    while True:
        started = time.monotonic()
        now = await asyncio.to_thread(_stamp, inputs)
        if now != first and now == last:
            return
        last = now
        await asyncio.sleep(max(_SECONDS_BETWEEN_LOOKS, (time.monotonic() - started) * _IDLE_SHARE))
