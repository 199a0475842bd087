"""Run why-local beside the tools that people use today, on the same input, and print median ratios.

    python -m benchmarks.against_peers [--cuxray PATH] [--earlier PATH] [--peers NAME,...] [--arch sm_90] INPUT...

Every run is a first run, with an empty cache. Time is wall time with output discarded. Memory is the peak proportional
set size of the whole process tree, sampled in a run of its own unless the command is slow.
"""

import argparse
import statistics
from pathlib import Path

from benchmarks.timing import WHY_LOCAL, Command, side_by_side
from diagnose.inputs import elf
from diagnose.toolchain import tools


def commands(path: Path, arguments: argparse.Namespace) -> dict[str, Command]:
    ours: list[str | Path] = [path, "--no-config"]
    dump: list[str | Path] = [tools.find("cuobjdump"), "-sass", path]
    if arguments.arch:
        ours += ["--arch", arguments.arch]
        dump += ["-arch", arguments.arch]
    found: dict[str, Command] = {"why-local": [WHY_LOCAL, *ours]}
    if arguments.earlier:
        found["earlier"] = [arguments.earlier, *ours]
    with path.open("rb") as file:
        if elf.is_cubin(file.read(64)):
            found["nvdisasm -c"] = [tools.find("nvdisasm"), "-c", path]
            found["nvdisasm -plr"] = [tools.find("nvdisasm"), "-c", "-plr", path]
    found["cuobjdump"] = dump
    if arguments.cuxray:
        found["cuxray"] = [arguments.cuxray, "report", "--no-cache", "--json", path]
    wanted = ["why-local", *arguments.peers.split(",")] if arguments.peers else list(found)
    return {name: command for name, command in found.items() if name in wanted}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--cuxray", help="the cuxray command, installed in a venv of its own")
    parser.add_argument("--earlier", help="the why-local command of an earlier release")
    parser.add_argument("--peers", help="some of: earlier, nvdisasm -c, nvdisasm -plr, cuobjdump, cuxray")
    parser.add_argument("--arch")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print("| Input | Tool | Time | Memory | Its time / ours | Its memory / ours |\n|---|---|--:|--:|--:|--:|")
    for path in arguments.inputs:
        results = side_by_side(commands(path, arguments), arguments.runs)
        ours = results.pop("why-local")
        our_time = statistics.median(ours.times)
        label = f"{path.name} --arch {arguments.arch}" if arguments.arch else path.name
        print(f"| `{label}` | why-local | {our_time:.2f} s | {ours.memory / 1e6:,.0f} MB | | |")
        for name, (times, memory) in results.items():
            taken = statistics.median(times)
            ratios = f"{taken / our_time:.2f} | {memory / max(ours.memory, 1):.1f}"
            print(f"| | {name} | {taken:.2f} s | {memory / 1e6:,.0f} MB | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
