"""Time every command, format and Python entry point on cubins that were built with -lineinfo.

python -m benchmarks.interfaces CUBIN...
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import diagnose
from benchmarks.against_peers import WHY_LOCAL, run
from diagnose.toolchain import tools

RUNS = 3
FORMATS = ("json", "html", "sarif", "markdown", "gcc")


def commands(path: str, scratch: Path) -> dict[str, list[str]]:
    report, saved, listing = diagnose.diagnose(path), scratch / "saved.json", scratch / "listing.sass"
    saved.write_text(report.to_json(), encoding="utf-8")
    listing.write_bytes(subprocess.check_output([tools.find("nvdisasm"), "-c", "-gi", path]))
    other = scratch / "other.cubin"
    other.write_bytes(Path(path).read_bytes() + b"\0")  # identical cubins would be analysed once
    worst = max((f for f in report.functions if f.findings), key=lambda function: function.findings[0].weight)
    kernel, api = ["--kernel", worst.symbol], "import diagnose, sys; report = diagnose.diagnose(sys.argv[1])"
    words = {
        "`--help`": ["--help"],
        "`explain`": ["explain", "dynamic-index"],
        "Text": [path],
        **{f"`--format {form}`": [path, "--format", form] for form in FORMATS},
        "`--baseline`": [path, "--baseline", str(saved)],
        "A saved listing": [str(listing)],
        "`diff` of saved reports": ["diff", str(saved), str(saved)],
        "`diff` of cubins": ["diff", path, str(other)],
        "`annotate`": ["annotate", path],
        "`live` of the worst kernel": ["live", path, *kernel],
        "The same as DOT": ["live", path, *kernel, "--format", "dot"],
        "`sweep` of the worst kernel": ["sweep", path, *kernel, "--threads", "128"],
        "`--verify` of the worst kernel": [path, *kernel, "--verify"],
    }
    scripts = {
        "`diagnose.diagnose`": api,
        "With `live_register_graph`": f"{api}; next(f for f in report.functions if f.findings).live_register_graph()",
    }
    return {
        "`nvdisasm -c`, for scale": [tools.find("nvdisasm"), "-c", path],
        **{name: [WHY_LOCAL, *some] for name, some in words.items()},
        **{name: [sys.executable, "-P", "-c", script, path] for name, script in scripts.items()},
    }


def main() -> None:
    paths, rows = sys.argv[1:] or sys.exit(__doc__), dict[str, list[str]]()
    for path in paths:
        with tempfile.TemporaryDirectory() as scratch:
            for name, command in commands(path, Path(scratch)).items():
                seconds = statistics.median(run(command, sample=False)[0] for _ in range(RUNS))
                rows.setdefault(name, []).append(f"{seconds:.2f} s")
    print(f"| Interface | {' | '.join(f'`{Path(path).name}`' for path in paths)} |\n|---|{'--:|' * len(paths)}")
    for name, times in rows.items():
        print(f"| {name} | {' | '.join(times)} |")


if __name__ == "__main__":
    main()
