"""Work out a Triton kernel's block sizes, of which its cache has no record.

`tl.arange(0, BLOCK)` in the source is a `tt.make_range` with the same line, and a number, in the IR.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from diagnose.source import files

# These are compiled at first use, since every run imports this file.
_RANGE = r"(?m)tt\.make_range \{end = (\d+) : i32, start = 0 : i32\}.* loc\((#loc\d*)\)$"
_NAMED_PLACE = r'(?m)^(#loc\d*) = loc\("\w+"\((#loc\d*)\)\)$'
_PLACE = r'(?m)^(#loc\d*) = loc\("(.*)":(\d{1,9}):\d+\)$'
_RANGE_IN_SOURCE = r"\barange\(\s*0\s*,\s*([^,()]*)"


def in_ir(ir: str, roots: Sequence[Path]) -> dict[str, str]:
    """Return the names that end a range, where the IR gives each one value."""
    behind_name = dict(re.findall(_NAMED_PLACE, ir))
    places = {label: (recorded, int(line)) for label, recorded, line in re.findall(_PLACE, ir)}
    ends: dict[tuple[str, int], list[str]] = defaultdict(list)
    for end, label in re.findall(_RANGE, ir):
        if place := places.get(behind_name.get(label, label)):
            ends[place].append(end)
    values: dict[str, set[str]] = defaultdict(set)
    for (recorded, line), numbers in ends.items():
        file = files.find(recorded, roots)
        spelled = re.findall(_RANGE_IN_SOURCE, file.line(line)) if file else []
        if len(spelled) == len(numbers):
            for name, number in zip(spelled, numbers, strict=True):
                values[name.strip()].add(number)
    return {name: numbers.pop() for name, numbers in values.items() if name.isidentifier() and len(numbers) == 1}
