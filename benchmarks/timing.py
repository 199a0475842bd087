"""Run commands for the benchmarks, each with a cache of its own choosing and never the user's."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from diagnose.toolchain import tools

WHY_LOCAL = str(Path(sys.executable).with_name("why-local"))
_SAMPLE_SECONDS = 0.02
_LONG_SECONDS = 10  # a command this slow is timed while its memory is sampled, and only once

Command = Sequence[str | Path]


class Measured(NamedTuple):
    times: list[float]
    memory: int


@contextlib.contextmanager
def new_cache() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="why-local-benchmark-") as folder:
        yield Path(folder)


def environment(cache: Path) -> dict[str, str]:
    """Every tool gets the same nvdisasm, and Python keeps its bytecode as it would for a user."""
    folder = str(Path(tools.find("nvdisasm")).parent)
    kept = {name: value for name, value in os.environ.items() if name not in ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH")}
    for_cuxray = {"CUXRAY_NO_FETCH": "1", "CUXRAY_TOOLCHAIN": folder, "NVDISASM_PATH": folder}
    return kept | for_cuxray | {"XDG_CACHE_HOME": str(cache)}


def seconds(command: Command, cache: Path | None = None) -> float:
    """Return the wall time, with output discarded. Without `cache` it is a first run."""
    return _run(command, cache, sample=False)[0]


def side_by_side(named: dict[str, Command], runs: int) -> dict[str, Measured]:
    """Time first runs. One round samples memory and warms the file cache. Then the tools take turns."""
    measured = {}
    for name, command in named.items():
        taken, memory = _run(command, None, sample=True)
        measured[name] = Measured([taken] if taken > _LONG_SECONDS else [], memory)
    quick = [name for name in named if not measured[name].times]
    for _ in range(runs):
        for name in quick:
            measured[name].times.append(seconds(named[name]))
    return measured


def _run(command: Command, cache: Path | None, *, sample: bool) -> tuple[float, int]:
    peak = 0
    with new_cache() as empty:
        variables = environment(cache or empty)
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=variables) as child:
            while sample and child.poll() is None:
                peak = max(peak, _tree_bytes(psutil.Process(child.pid)))
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(max(_SAMPLE_SECONDS, min(0.25, (time.perf_counter() - start) / 50)))
        taken = time.perf_counter() - start
    if child.returncode:
        raise SystemExit(f"exit status {child.returncode} from {' '.join(map(str, command))}")
    return taken, peak


def _tree_bytes(root: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total
