"""Time a second run on the same input, beside cuxray, which also keeps a cache.

    python -m benchmarks.repeated [--cuxray PATH] [--arch sm_90] [--changed CUBIN] INPUT...

Before each run on a `.cu` file its time is renewed, as by a save. `--changed` names a cubin of the input, as reports
do, and adds a gate on a machine with no cache, against a baseline that has other hashes for that cubin's functions.
"""

import argparse
import json
import statistics
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.timing import WHY_LOCAL, Command, environment, new_cache, seconds

RUNS = 7


def _median(measure: Callable[[int], float]) -> float:
    return statistics.median(map(measure, range(RUNS)))


def _printed(command: Command, cache: Path) -> str:
    return subprocess.check_output(command, env=environment(cache), encoding="utf-8")


def _rows(path: Path, arguments: argparse.Namespace, cache: Path) -> Iterator[tuple[str, float, float | None]]:
    """Yield what was run, our time, and cuxray's."""
    ours = [WHY_LOCAL, str(path), "--no-config"]
    if arguments.arch:
        ours += ["--arch", arguments.arch]
    theirs = [arguments.cuxray, "report", "--json", str(path)] if arguments.cuxray else None

    def again(command: Command) -> float:
        if path.suffix == ".cu":
            path.touch()
        return seconds(command, cache)

    yield "first", seconds(ours, cache), seconds(theirs, cache) if theirs else None
    pairs = [(again(ours), again(theirs) if theirs else 0.0) for _ in range(RUNS)]
    our_time, their_time = map(statistics.median, zip(*pairs, strict=True))
    yield "again", our_time, their_time or None
    yield "again, with other options", _median(lambda run: again([*ours, "--top", str(11 + run)])), their_time or None
    if arguments.changed:
        baseline = cache / "baseline.tsv"
        baseline.write_text(_baseline_but_for(arguments.changed, ours, cache), encoding="utf-8")
        yield (
            "a gate with no cache, one cubin changed",
            _median(lambda _: seconds([*ours, "--baseline", baseline])),
            None,
        )


def _baseline_but_for(cubin: str, command: list[str], cache: Path) -> str:
    text = _printed([*command, "--format", "baseline"], cache)
    modules = json.loads(_printed([*command, "--format", "json"], cache))["modules"]
    functions = [function for module in modules if module["name"] == cubin for function in module["functions"]]
    hashes = [function["code_hash"] for function in functions if function["code_hash"]]
    if not hashes:
        raise SystemExit(f"no cubin named {cubin} uses local memory")
    for code_hash in hashes:
        text = text.replace(code_hash, code_hash[::-1])
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--cuxray", help="the cuxray command, installed in a venv of its own")
    parser.add_argument("--arch")
    parser.add_argument("--changed", metavar="CUBIN")
    arguments = parser.parse_args()
    print("| Input | Run | why-local | cuxray | Its time / ours |\n|---|---|--:|--:|--:|")
    for path in arguments.inputs:
        label = f"`{path.name} --arch {arguments.arch}`" if arguments.arch else f"`{path.name}`"
        with new_cache() as cache:
            for run, ours, theirs in _rows(path, arguments, cache):
                beside = f"{theirs:.2f} s | {theirs / ours:.1f}" if theirs else "|"
                print(f"| {label} | {run} | {ours:.2f} s | {beside} |", flush=True)
                label = ""


if __name__ == "__main__":
    main()
