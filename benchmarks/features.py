"""Time the features that do more than read a cubin, each beside the work that it cannot avoid: first, and again.

    python -m benchmarks.features [--source FILE.cu]... [--program FILE.py]... [--library FILE]...

Run it in the folder where the inputs would be used. A source is built as its compile database says.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.interfaces import first_and_again
from benchmarks.timing import WHY_LOCAL, Command, new_cache, seconds
from diagnose.inputs import builds
from diagnose.model.options import Options


def _compiling(source: Path) -> float:
    options = Options()
    start = time.perf_counter()
    for build in builds.builds_for(source, options):
        builds.cubin_of(build, options.timeout)
    return time.perf_counter() - start


def _rows(arguments: argparse.Namespace) -> Iterator[tuple[Path, str, Command, str]]:
    """Yield the input, the feature, its command, and what to read it against."""
    for source in arguments.source:
        floor = f"compiling: {_compiling(source):.2f} s"
        yield source, "Diagnosis, with names", [WHY_LOCAL, source], floor
        yield source, "`--verify`", [WHY_LOCAL, source, "--verify"], floor
    for program in arguments.program:
        with new_cache() as empty:
            alone = seconds(["env", f"TRITON_CACHE_DIR={empty}", sys.executable, program])
        yield program, "`run`", [WHY_LOCAL, "run", "--", sys.executable, program], f"the program: {alone:.2f} s"
    for library in arguments.library:
        text = seconds([WHY_LOCAL, library])
        yield library, "The page", [WHY_LOCAL, library, "--format", "html"], f"text: {text:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option in ("--source", "--program", "--library"):
        parser.add_argument(option, action="append", type=Path, default=[])
    print("| Input | Feature | First | Again | For scale |\n|---|---|--:|--:|---|")
    for path, feature, command, scale in _rows(parser.parse_args()):
        print(f"| `{path.name}` | {feature} | {first_and_again(command, 1)} | {scale} |", flush=True)


if __name__ == "__main__":
    main()
