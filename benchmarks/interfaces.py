"""Time every command, format and Python entry point on cubins that were built with -lineinfo: first, and again.

python -m benchmarks.interfaces [--runs N] CUBIN...
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import diagnose
from benchmarks.timing import WHY_LOCAL, Command, new_cache, seconds
from diagnose.toolchain import tools

FORMATS = ("json", "html", "sarif", "markdown", "gcc", "baseline")
_API = "import diagnose, sys; report = diagnose.diagnose(sys.argv[1])"
_GRAPH = "next(f for f in report.functions if f.findings).live_register_graph()"


def commands(path: str, scratch: Path) -> dict[str, Command]:
    report = diagnose.diagnose(path, cache=False)
    saved = scratch / "saved.json"
    saved.write_text(report.to_json(), encoding="utf-8")
    listing = scratch / "listing.sass"
    listing.write_bytes(subprocess.check_output([tools.find("nvdisasm"), "-c", "-gi", path]))
    other = scratch / "other.cubin"
    other.write_bytes(Path(path).read_bytes() + b"\0")  # identical cubins would be analysed once
    worst = max((f for f in report.functions if f.findings), key=lambda function: function.findings[0].weight)
    kernel = ["--kernel", worst.symbol]
    words: dict[str, Command] = {
        "`--help`": ["--help"],
        "`explain`": ["explain", "dynamic-index"],
        "Text": [path],
        **{f"`--format {form}`": [path, "--format", form] for form in FORMATS},
        "`--baseline`, nothing changed": [path, "--baseline", saved],
        "A saved listing": [listing],
        "`diff` of saved reports": ["diff", saved, saved],
        "`diff` of cubins": ["diff", path, other],
        "`annotate`": ["annotate", path],
        "`live` of the worst kernel": ["live", path, *kernel],
        "The same as DOT": ["live", path, *kernel, "--format", "dot"],
        "`sweep` of the worst kernel": ["sweep", path, *kernel, "--threads", "128"],
        "`--verify` of the worst kernel": [path, *kernel, "--verify"],
    }
    scripts = {"`diagnose.diagnose`": _API, "With `live_register_graph`": f"{_API}; {_GRAPH}"}
    return {
        "`nvdisasm -c`, for scale": [tools.find("nvdisasm"), "-c", path],
        **{name: [WHY_LOCAL, *some] for name, some in words.items()},
        **{name: [sys.executable, "-P", "-c", script, path] for name, script in scripts.items()},
    }


def first_and_again(command: Command, runs: int) -> str:
    """Return two cells of a table."""
    pairs = []
    for _ in range(runs):
        with new_cache() as cache:
            pairs.append((seconds(command, cache), seconds(command, cache)))
    return " | ".join(f"{statistics.median(times):.2f} s" for times in zip(*pairs, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cubins", nargs="+")
    parser.add_argument("--runs", type=int, default=1)
    arguments = parser.parse_args()
    rows: dict[str, list[str]] = {}
    for path in arguments.cubins:
        with tempfile.TemporaryDirectory() as scratch:
            for name, command in commands(path, Path(scratch)).items():
                rows.setdefault(name, []).append(first_and_again(command, arguments.runs))
    columns = "".join(f" `{Path(path).name}` | Again |" for path in arguments.cubins)
    print(f"| Interface |{columns}\n|---|{'--:|--:|' * len(arguments.cubins)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
