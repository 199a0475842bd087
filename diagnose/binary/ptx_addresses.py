"""Which object of the depot a load or a store in PTX reaches."""

import re
from collections import defaultdict
from collections.abc import Iterable

from diagnose.binary.ptx import PtxFunction

# Not `sub`: the distance between two addresses is no address.
_ADDRESS_ARITHMETIC = re.compile(r"\b(?:add|mov|cvta|selp|or|and)\.\S*64\s+(%\w+), ([^;]*);")
_REGISTER = re.compile(r"%\w+")
_OBJECT = re.compile(r"%SPL?, (\d+)")
_ACCESS = re.compile(r"\[(%\w+)")


def objects_on_lines(function: PtxFunction, lines: Iterable[int]) -> dict[int, list[int]]:
    """Return, for lines of the module's text, the depot offsets of the objects that their address may be in."""
    body = function.text[function.body : function.end]
    first = function.text.count("\n", 0, function.body) + 1
    statements = body.split("\n")
    reached = _objects_by_register(body)
    found = {}
    for line in lines:
        access = _ACCESS.search(statements[line - first]) if 0 <= line - first < len(statements) else None
        if access and reached[access[1]]:
            found[line] = sorted(reached[access[1]])
    return found


def _objects_by_register(body: str) -> dict[str, set[int]]:
    reached: dict[str, set[int]] = defaultdict(set)
    users: dict[str, list[str]] = defaultdict(list)
    for result, operands in _ADDRESS_ARITHMETIC.findall(body):
        if start := _OBJECT.fullmatch(operands):
            reached[result].add(int(start[1]))
        else:
            for source in _REGISTER.findall(operands):
                users[source].append(result)
    pending = list(reached)
    while pending:
        source = pending.pop()
        for result in users[source]:
            if not reached[source] <= reached[result]:
                reached[result] |= reached[source]
                pending.append(result)
    return reached
