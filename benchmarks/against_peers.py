"""Run why-local beside the tools that people use today, on the same input, and print median ratios.

    python -m benchmarks.against_peers [--cuxray PATH] [--peers NAME,...] [--arch sm_90] [--runs N] INPUT...

Time is wall time with output discarded. Memory is the peak proportional set size of the whole process tree,
sampled in a run of its own so that sampling does not disturb the timing. No tool keeps a result cache.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

from diagnose.inputs import elf
from diagnose.toolchain import tools

WHY_LOCAL = str(Path(sys.executable).with_name("why-local"))
_SAMPLE_SECONDS = 0.02
_LONG_SECONDS = 60  # a command this slow is timed while its memory is sampled, and only once


def commands(path: Path, arguments: argparse.Namespace) -> dict[str, list[str]]:
    arch = ["--arch", arguments.arch] if arguments.arch else []
    found = {"why-local": [WHY_LOCAL, str(path), "--no-config", *arch]}
    with path.open("rb") as file:
        if elf.is_cubin(file.read(64)):
            found["nvdisasm -c"] = [tools.find("nvdisasm"), "-c", str(path)]
            found["nvdisasm -plr"] = [tools.find("nvdisasm"), "-c", "-plr", str(path)]
    found["cuobjdump"] = [tools.find("cuobjdump"), "-sass", *(["-arch", arguments.arch] if arch else []), str(path)]
    if arguments.cuxray:
        found["cuxray"] = [arguments.cuxray, "report", "--no-cache", "--json", str(path)]
    wanted = ["why-local", *arguments.peers.split(",")] if arguments.peers else list(found)
    return {name: command for name, command in found.items() if name in wanted}


def tree_bytes(root: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def run(command: list[str], *, sample: bool) -> tuple[float, int]:
    folder = str(Path(tools.find("nvdisasm")).parent)
    environment = os.environ | {"CUXRAY_NO_FETCH": "1", "CUXRAY_TOOLCHAIN": folder, "NVDISASM_PATH": folder}
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment) as child:
        while sample and child.poll() is None:
            peak = max(peak, tree_bytes(psutil.Process(child.pid)))
            time.sleep(max(_SAMPLE_SECONDS, min(0.25, (time.perf_counter() - start) / 50)))
    if child.returncode:
        raise SystemExit(f"exit status {child.returncode} from {' '.join(command)}")
    return time.perf_counter() - start, peak


def measure(named: dict[str, list[str]], runs: int) -> dict[str, tuple[list[float], int]]:
    """The first run warms the file cache. Timed runs then take turns, so that drift hits every tool alike."""
    first = {name: run(command, sample=True) for name, command in named.items()}
    times = {name: [seconds] if seconds > _LONG_SECONDS else [] for name, (seconds, _) in first.items()}
    quick = [name for name in named if not times[name]]
    for _ in range(runs):
        for name in quick:
            times[name].append(run(named[name], sample=False)[0])
    return {name: (times[name], first[name][1]) for name in named}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--cuxray", help="the cuxray command, installed in a venv of its own")
    parser.add_argument("--peers", help="some of: nvdisasm -c, nvdisasm -plr, cuobjdump, cuxray")
    parser.add_argument("--arch")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    print("| Input | Tool | Time | Memory | Its time / ours | Its memory / ours |\n|---|---|--:|--:|--:|--:|")
    for path in arguments.inputs:
        results = measure(commands(path, arguments), arguments.runs)
        our_time, our_memory = statistics.median(results["why-local"][0]), results["why-local"][1]
        for name, (times, memory) in results.items():
            seconds, label = statistics.median(times), f"`{path.name}`" * (name == "why-local")
            ratios = f"{seconds / our_time:.2f} | {memory / max(our_memory, 1):.1f}" if name != "why-local" else " | "
            print(f"| {label} | {name} | {seconds:.2f} s | {memory / 1e6:,.0f} MB | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
