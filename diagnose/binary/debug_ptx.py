"""The PTX of a `-G` build: its functions as statements, and the DWARF that it spells out byte by byte.

Reading the DWARF here saves assembling the PTX, and keeps it tied to the statements: the address of a label is its
place in the text.
"""

import functools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from diagnose.binary import ptx
from diagnose.binary.debug_info import DebugInfo, FunctionInfo, StoredVariable
from diagnose.binary.line_table import Position, file_name
from diagnose.model import keys, names
from diagnose.model.report import Function

_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"(.*?)"', re.MULTILINE)
_LABEL = re.compile(r"^(\$L__(?:tmp|func_)\w+):", re.MULTILINE)
_DATA = re.compile(r"^\s*\.b(8|16|32|64) +(\S+)", re.MULTILINE)
_PARAMETER = re.compile(r"([\w$]+_param_\d+)")
_STATEMENT = re.compile(
    r"^\s*(?:\.loc\s+(?P<file>\d+) (?P<line>\d+)|(?:@!?%?\w+\s+)?(?P<opcode>[a-z][\w.:]*)\s+(?P<operands>[^;]*);)",
    re.MULTILINE,
)
_OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|[^,\s][^,]*")


class Statement(NamedTuple):
    at: int
    name: str  # `ld`
    opcode: str  # `ld.param.u64`
    operands: list[str]
    lines: Position


class DebugFunction(NamedTuple):
    parameters: list[str]
    statements: list[Statement]
    variables: list[StoredVariable]


class DebugPtx:
    def __init__(self, text: str) -> None:
        self._text = text
        self.files = {int(number): file_name(path) for number, path in _FILE.findall(text)}
        self._functions: dict[str, DebugFunction] = {}

    @functools.cached_property
    def _debug_info(self) -> DebugInfo:
        labels = {label[1]: label.start() for label in _LABEL.finditer(self._text)}
        return DebugInfo(self._section(".debug_info", labels), self._section(".debug_abbrev", labels))

    def _section(self, name: str, labels: dict[str, int]) -> bytes:
        section = re.search(rf"\.section\s+{re.escape(name)}\s*\{{([^}}]*)", self._text)
        data = bytearray()
        for bits, values in _DATA.findall(section[1] if section else ""):
            if bits == "8":
                data.extend(map(int, values.split(",")))
            else:
                number = int(values) if values.isdigit() else labels.get(values, 0)
                data += number.to_bytes(int(bits) // 8, "little")
        return bytes(data)

    def symbol_for(self, symbol: str) -> str:
        """Return a function's symbol in this build. That of a `static` or anonymous one differs from build to build."""
        return symbol if ptx.find_function([self._text], symbol) else self._by_name.get(readable(symbol), symbol)

    @functools.cached_property
    def _by_name(self) -> dict[str, str]:
        return {readable(symbol): symbol for symbol in ptx.function_symbols(self._text)}

    def function(self, symbol: str) -> DebugFunction | None:
        if symbol not in self._functions and (found := ptx.find_function([self._text], symbol)):
            info = self._debug_info.function(symbol)
            statements = list(self._statements(found.body, found.end, info))
            parameters = _PARAMETER.findall(self._text, found.start, found.body)
            self._functions[symbol] = DebugFunction(parameters, statements, info.variables)
        return self._functions.get(symbol)

    def _statements(self, start: int, end: int, info: FunctionInfo) -> Iterator[Statement]:
        waiting = sorted(info.inlinings, key=lambda inlining: inlining.code.start)[::-1]
        open_calls: list[tuple[int, Position]] = [(end, ())]  # where each ends, and the lines of the calls up to it
        line = ("", 0)
        for match in _STATEMENT.finditer(self._text, start, end):
            if match["file"]:
                line = self.files.get(int(match["file"]), ""), int(match["line"])
                continue
            at = match.start("opcode")
            while True:
                while at >= open_calls[-1][0]:
                    open_calls.pop()
                if not waiting or waiting[-1].code.start > at:
                    break
                call = waiting.pop()
                open_calls.append((call.code.stop, ((self.files.get(call.file, ""), call.line), *open_calls[-1][1])))
            operands = [operand.strip() for operand in _OPERAND.findall(match["operands"])]
            opcode = match["opcode"]
            yield Statement(at, opcode.partition(".")[0], opcode, operands, comparable((line, *open_calls[-1][1])))


@functools.lru_cache(maxsize=4096)
def readable(symbol: str) -> str:
    """Spell a function as both builds do."""
    return keys.of_function(Function(symbol, names.demangle(symbol.partition("$")[0])))


@functools.lru_cache(maxsize=4096)
def comparable(position: Position) -> Position:
    """Spell a position as both builds do. Line 0 stands for code that the compiler wrote, such as a copy's."""
    return tuple((os.path.normpath(file), line) for file, line in position if line)
