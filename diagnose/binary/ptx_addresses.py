"""Which object a load, a store or a call in PTX reaches."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from diagnose.binary import ptx
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.binary.line_table import LineTable
from diagnose.binary.ptx import PtxFunction

# Not `sub`: the distance between two addresses is no address. LLVM may keep a local one in 32 bits, and widen it.
_ADDRESS_ARITHMETIC = re.compile(r"\b(?:add|mad|mov|cvta?|selp|or|and)\.\S*[bsu](?:32|64)\s+(%\w+), ([^;]*);")
_REGISTER = re.compile(r"%\w+")
_OBJECT = re.compile(r"%SPL?, (\d+)")
_ACCESS = re.compile(r"\[(%\w+)")
_ARGUMENT = re.compile(r"st\.param\S*\s+\[param[^]]*\](.*)")
_CALL = re.compile(r"\s*(?:@\S+\s+)?call\b")
_STATEMENT = re.compile(r"^\s*(?:@!?%\w+\s+)?([a-z][\w.:]*)\s+([^;]*);", re.MULTILINE)
_OPERAND = re.compile(r"[%\w$]+")
_WIDTH = re.compile(r"(?:\.v(\d))?\.[bsuf](\d+)$")
WIDEST_ACCESS = 16  # bytes


class PtxAddresses:
    """A `-lineinfo` cubin has a second line table, which leads from each instruction to its line of PTX."""

    def __init__(self, cubin: Cubin) -> None:
        self._cubin = cubin

    @functools.cached_property
    def _lines(self) -> LineTable:
        return LineTable(self._cubin, ".nv_debug_line_sass")

    def objects_reached(
        self, function: PtxFunction, facts: FunctionFacts, addresses: Sequence[int]
    ) -> dict[int, list[int]]:
        """Return, by an instruction's address, the objects that it may reach, as offsets in its function's depot."""
        statements: dict[int, list[int]] = {}
        for one in (function, *ptx.called_by(function)):
            statements |= _objects_by_line(one)
        if not statements:
            return {}
        positions = zip(addresses, self._lines.positions(facts, addresses), strict=True)
        return {address: statements[lines[0][1]] for address, lines in positions if lines and lines[0][1] in statements}


def _objects_by_line(function: PtxFunction) -> dict[int, list[int]]:
    """Give each access the objects that it reaches, if there are several; and each call those that it is given."""
    depot = function.depot()
    body = function.text[function.body : function.end]
    if depot is None or (len(depot.starts) == 1 and "call" not in body):
        return {}
    reached = _objects_by_register(body)
    found = {}
    given: set[int] = set()
    for number, line in enumerate(body.split("\n"), function.text.count("\n", 0, function.body) + 1):
        if argument := _ARGUMENT.search(line):
            given.update(*(reached[register] for register in _REGISTER.findall(argument[1])))
        elif _CALL.match(line):
            found[number] = sorted(given)
            given = set()
        elif len(depot.starts) > 1 and (access := _ACCESS.search(line)) and reached[access[1]]:
            found[number] = sorted(reached[access[1]])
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
    return _spread(reached, users)


def needs_more_alignment(module: str, variable: str) -> bool:
    """Say whether an access may be wider than a function's shared variable is aligned to, as after a cast."""
    declared = re.findall(rf"\.shared \.align (\d+) \.b8 (\S*\d{variable}\S*)\[", module)
    functions = filter(None, (ptx.find_function([module], symbol) for symbol in ptx.function_symbols(module)))
    bodies = [module[function.body : function.end] for function in functions]
    is_wider = (_widest_access(body, name) > int(alignment) for alignment, name in declared for body in bodies)
    return not declared or any(is_wider)


def _widest_access(body: str, symbol: str) -> int:
    statements = _STATEMENT.findall(body) if symbol in body else []
    users: dict[str, list[str]] = defaultdict(list)
    for _, operands in statements:
        result, *sources = _OPERAND.findall(operands) or [""]
        for source in sources if "[" not in operands else ():
            users[source].append(result)
    reached = {name for name, found in _spread(defaultdict(set, {symbol: {0}}), users).items() if found}
    widest = 0
    for opcode, operands in statements:
        address, _, after = operands.partition("[")[2].partition("]")
        if opcode.startswith("st.") and reached.intersection(_OPERAND.findall(after)):
            return WIDEST_ACCESS  # its address gets out, to code that may do anything
        if reached.intersection(_OPERAND.findall(address)):
            width = _WIDTH.search(opcode)
            widest = max(widest, int(width[1] or 1) * int(width[2]) // 8 if width else WIDEST_ACCESS)
    return widest


def _spread(reached: dict[str, set[int]], users: Mapping[str, list[str]]) -> dict[str, set[int]]:
    """Give each register what those that it is made from reach."""
    pending = list(reached)
    while pending:
        source = pending.pop()
        for result in users[source]:
            if not reached[source] <= reached[result]:
                reached[result] |= reached[source]
                pending.append(result)
    return reached
