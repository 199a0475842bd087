"""Time single functions of growing size, beside nvdisasm printing the same function.

python -m benchmarks.scaling CUBIN...
"""

import sys
from pathlib import Path

from benchmarks.timing import WHY_LOCAL, Command, side_by_side
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.toolchain import tools

RUNS = 1
GROWTH = 3  # the least that one function is larger than the one before


def main() -> None:
    print("| Instructions | STL/LDL | why-local | Memory | `nvdisasm -c` | Memory |\n|--:|--:|--:|--:|--:|--:|")
    for path in sys.argv[1:] or sys.exit(__doc__):
        functions = Cubin(Path(path).read_bytes()).functions
        chosen: list[FunctionFacts] = []
        for facts in sorted((facts for facts in functions if facts.local_accesses), key=lambda f: -f.instructions):
            if not chosen or facts.instructions * GROWTH <= chosen[-1].instructions:
                chosen.append(facts)
        for facts in reversed(chosen):
            commands: dict[str, Command] = {
                "why-local": [WHY_LOCAL, path, "--no-config", "--kernel", facts.symbol],
                "nvdisasm": [tools.find("nvdisasm"), "-c", "-fun", str(facts.symbol_index), path],
            }
            measured = side_by_side(commands, RUNS).values()
            cells = [f"{min(times):.2f} s | {peak / 1e6:,.0f} MB" for times, peak in measured]
            print(f"| {facts.instructions:,} | {facts.local_accesses:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
