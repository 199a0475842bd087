"""Work out a Triton kernel's block sizes, of which its cache has no record.

`tl.arange(0, BLOCK)` in the source is a `tt.make_range` with the same line, and a number, in the IR.
"""

import ast
import re
from collections import defaultdict

from diagnose.source.python import syntax
from diagnose.source.sources import Sources

_RANGE = re.compile(r"tt\.make_range \{end = (\d+) : i32, start = 0 : i32\}.* loc\((#loc\d*)\)$", re.MULTILINE)
_NAMED_PLACE = re.compile(r'^(#loc\d*) = loc\("\w+"\((#loc\d*)\)\)$', re.MULTILINE)
_PLACE = re.compile(r'^(#loc\d*) = loc\("(.*)":(\d{1,9}):\d+\)$', re.MULTILINE)


def in_ir(ir: str, kernel: str, sources: Sources) -> dict[str, str]:
    """Return the kernel's parameters that end a range, where the IR gives each one value."""
    behind_name = dict(_NAMED_PLACE.findall(ir))
    places = {label: (recorded, int(line)) for label, recorded, line in _PLACE.findall(ir)}
    ends: dict[tuple[str, int], list[str]] = defaultdict(list)
    for end, label in _RANGE.findall(ir):
        if place := places.get(behind_name.get(label, label)):
            ends[place].append(end)
    values: dict[str, set[str]] = defaultdict(set)
    parameters: dict[str, None] = {}
    for (recorded, line), numbers in ends.items():
        if file := sources.file(recorded):
            tree = syntax.of(file)
            for function in tree.functions.get(kernel, ()):
                parameters |= dict.fromkeys(parameter.arg for parameter in syntax.parameters_of(function))
            spelled = _range_ends(tree, line)
            if len(spelled) == len(numbers):
                for name, number in zip(spelled, numbers, strict=True):
                    values[name].add(number)
    return {name: values[name].pop() for name in parameters if len(values[name]) == 1}


def _range_ends(tree: syntax.Syntax, line: int) -> list[str]:
    statement = tree.statement_at(line)
    calls = [
        node
        for node in (syntax.expressions_in(statement) if statement else ())
        if isinstance(node, ast.Call) and syntax.called_name(node) == "arange"
    ]
    calls.sort(key=lambda call: (call.lineno, call.col_offset))
    return [ast.unparse(end) for call in calls if (end := syntax.argument_of(call, 1, "end"))]
