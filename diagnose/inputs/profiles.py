"""Read Nsight Compute's per-instruction counts, from a report or from its source page as CSV."""

import csv
import importlib.util
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from diagnose.inputs import limits
from diagnose.model.errors import InputError
from diagnose.model.lazy import LazyModule

if TYPE_CHECKING:
    import ncu_report
else:
    ncu_report = LazyModule("ncu_report")

_REPORT_MAGIC = b"NVR\0"
_EXECUTED = "Instructions Executed"
_SAMPLES = ("# Samples", "Warp Stall Sampling (All Samples)")
_ADDRESS = re.compile(r"(0x)?[0-9a-f]{8,}")
_COLLECT = "collect it with `ncu --section SourceCounters` or `--set full`, and export with `--page source --csv`"


class Sample(NamedTuple):
    sass: str
    executed: int  # by warps
    stalls: int


class Launch(NamedTuple):
    name: str  # mangled in a report, demangled in CSV, and empty in CSV that was saved from the UI
    by_address: dict[int, Sample]


def read(path: Path) -> list[Launch]:
    try:
        with path.open("rb") as file:
            # Nsight Compute's reader knows a compressed report only by its name.
            is_report = file.read(len(_REPORT_MAGIC)) == _REPORT_MAGIC or path.suffix == ".ncu-repz"
        launches = [launch for launch in (_from_report(path) if is_report else _from_csv(path)) if launch.by_address]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except (csv.Error, ValueError, IndexError) as error:
        raise InputError(f"{path}: not a readable source page: {error}") from error
    if not launches:
        raise InputError(f"{path} is cut short or holds no counts for SASS instructions; {_COLLECT}")
    return launches


def _from_report(path: Path) -> Iterator[Launch]:
    if not importlib.util.find_spec("ncu_report"):
        raise InputError("reading a .ncu-rep needs `pip install ncu-report`; or export its source page as CSV")
    try:
        report = ncu_report.load_report(str(path))
    except (RuntimeError, OSError) as error:
        raise InputError(f"{path}: Nsight Compute's reader refuses it: {error}") from error
    for action in (action for stream in report for action in stream):
        stalls = _per_address(action.metric_by_name("smsp__pcsamp_sample_count"))
        executed = _per_address(action.metric_by_name("inst_executed"))
        samples = {at: Sample(action.sass_by_pc(at), count, stalls.get(at, 0)) for at, count in executed.items()}
        yield Launch(action.name(action.NameBase_MANGLED), samples)


def _per_address(metric: Any) -> dict[int, int]:
    if metric is None or not metric.has_correlation_ids():
        return {}
    addresses = metric.correlation_ids()
    return {addresses.as_uint64(i): metric.as_uint64(i) for i in range(metric.num_instances())}


def _count(cell: str) -> int:
    """Counts are whole, so any separator in one groups thousands."""
    return int("".join(filter(str.isdecimal, cell)) or 0)


def _from_csv(path: Path) -> Iterator[Launch]:
    limits.check_size(str(path), path.stat().st_size, limits.TEXT_BYTES)
    launch = Launch("", {})
    heading: list[str] = []
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        # Line by line, because ncu does not escape the quotes in source code.
        for row in (next(csv.reader([line]), []) for line in file):
            if row[:1] in (["Kernel Name"], ["Function Name"]):
                yield launch
                launch = Launch(row[1], {})
            elif "Address" in row and _EXECUTED in row:
                heading = row
                address = row.index("Address")
                executed = row.index(_EXECUTED)
                sass = row.index("Source", address)
                stalls = next((row.index(name) for name in _SAMPLES if name in row), None)
            elif heading and len(row) == len(heading) and _ADDRESS.fullmatch(row[address]):
                sample = Sample(row[sass], _count(row[executed]), 0 if stalls is None else _count(row[stalls]))
                launch.by_address[int(row[address], 16)] = sample
    yield launch
