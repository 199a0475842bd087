"""The source position of each instruction, from a cubin's `.debug_line` (DWARF 2 to 4, section 6.2).

pyelftools does not do: it skips NVIDIA's opcode for inlining, and reads every function where we want a few.
Nor does `nvdisasm -gi`, which repeats an inline chain until its innermost line changes, and so gives two calls of
one helper the line of the first.
"""

import bisect
import codecs
import contextlib
import functools
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from diagnose.binary.cubin import Cubin, FunctionFacts, Relocation
from diagnose.model.errors import InputError

# Source lines from the innermost inlined function out to the one that was compiled.
Position = tuple[tuple[str, int], ...]

_HEADER = struct.Struct("<4xH4xBxbBB")
_EXTENDED = 0
_COPY = 1
_ADVANCE_ADDRESS = 2
_ADVANCE_LINE = 3
_SET_FILE = 4
_CONSTANT_ADVANCE = 8
_FIXED_ADVANCE = 9
_END_SEQUENCE = 1
_SET_ADDRESS = 2
_INLINED_AT = 0x90  # takes the number of the row that made the call, counted from 1 in its sequence
_ADDRESS_BYTES = 8
_NEWEST_VERSION = 4
_SPLIT_ESCAPE = re.compile(r"(\\[23][0-7]{2})/(2[0-7]{2}[^/]*)$")
_OTHER_BACKSLASH = re.compile(r"""^(?:[^\\]|\\[\\"']|\\[0-3][0-7]{2})*+\\""")  # as in a Windows path


def file_name(escaped: str) -> str:
    """File names are written as in C, with octal escapes for the bytes of other alphabets."""
    # ptxas takes the last backslash of a name for the end of its folder, and leaves a slash in its place.
    for spelling in (escaped, _SPLIT_ESCAPE.sub(r"\1\\\2", escaped)):
        if not _OTHER_BACKSLASH.search(spelling):
            with contextlib.suppress(ValueError):
                return codecs.escape_decode(spelling.encode())[0].decode()
    return escaped


class _Bytes:
    def __init__(self, data: bytes, at: int) -> None:
        self._data = data
        self._at = at

    def take(self, count: int) -> bytes:
        self._at += count
        return self._data[self._at - count : self._at]

    def byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def number(self, *, signed: bool = False) -> int:
        """Read a LEB128 number."""
        value = shift = 0
        while True:
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value - (1 << shift) if signed and byte & 0x40 else value

    def text(self) -> str:
        return self.take(self._data.index(0, self._at) + 1 - self._at)[:-1].decode(errors="replace")


class _Header(NamedTuple):
    address_step: int
    line_base: int
    line_range: int
    operand_counts: bytes  # of the standard opcodes, from 1
    files: list[str]  # from 1


class LineTable:
    def __init__(self, cubin: Cubin, section: str = ".debug_line") -> None:
        self._cubin = cubin
        self._data = cubin.section(section).tobytes()
        self._header = functools.cache(self._read_header)
        self._units: list[int] = []
        at = 0
        while at < len(self._data):
            self._units.append(at)
            at += 4 + int.from_bytes(self._data[at : at + 4], "little")
        # A sequence of rows opens with its function's address, so the relocations are an index of them.
        self._sequences: dict[int, list[Relocation]] = defaultdict(list)
        for relocation in cubin.relocations(section):
            self._sequences[relocation.symbol.section].append(relocation)

    def files(self) -> set[str]:
        try:
            return {file for start in self._units for file in self._header(start).files}
        except (IndexError, ValueError, struct.error):
            raise InputError("the line table cannot be read") from None

    def positions(self, facts: FunctionFacts, addresses: Sequence[int]) -> list[Position]:
        # A callee without line records must not inherit its neighbour's.
        changes: dict[int, Position] = dict.fromkeys(self._cubin.functions_beside(facts), ()) | self._rows(facts)
        found = []
        position: Position = ()
        for address in addresses:
            position = changes.get(address, position)
            found.append(position)
        return found

    def _rows(self, facts: FunctionFacts) -> dict[int, Position]:
        """Return the addresses at which the position changes. It is empty where a sequence ends."""
        found: dict[int, Position] = {}
        for relocation in self._sequences[self._cubin.symbols[facts.symbol_index].section]:
            try:
                for address, position in self._sequence(relocation.offset):
                    address += relocation.symbol.value + relocation.addend
                    if position or address not in found:
                        found[address] = position
            except (IndexError, ValueError, ZeroDivisionError, struct.error):
                raise InputError(f"the line table of {facts.symbol} cannot be read") from None
        return found

    def _read_header(self, start: int) -> _Header:
        version, address_step, line_base, line_range, first_special = _HEADER.unpack_from(self._data, start)
        if version > _NEWEST_VERSION:
            raise ValueError(f"DWARF {version}")
        data = _Bytes(self._data, start + _HEADER.size)
        operand_counts = data.take(first_special - 1)
        folders = list(iter(data.text, ""))
        files = []
        for name in iter(data.text, ""):
            folder = data.number()
            data.number()  # the file's time
            data.number()  # and its size
            files.append(file_name(f"{folders[folder - 1]}/{name}" if folder else name))
        return _Header(address_step, line_base, line_range, operand_counts, files or [""])  # the PTX has no name

    def _sequence(self, start: int) -> Iterator[tuple[int, Position]]:
        header = self._header(self._units[bisect.bisect_right(self._units, start) - 1])
        first_special = len(header.operand_counts) + 1
        data = _Bytes(self._data, start)
        address = int.from_bytes(data.take(_ADDRESS_BYTES), "little")
        file = line = 1
        caller = 0
        rows: list[Position] = [()]
        while True:
            opcode = data.byte()
            if opcode >= first_special or opcode == _COPY:
                if opcode != _COPY:
                    steps, lines = divmod(opcode - first_special, header.line_range)
                    address += steps * header.address_step
                    line += header.line_base + lines
                rows.append(((header.files[file - 1], line), *rows[caller]))
                yield address, rows[-1]
            elif opcode == _ADVANCE_ADDRESS:
                address += data.number() * header.address_step
            elif opcode == _ADVANCE_LINE:
                line += data.number(signed=True)
            elif opcode == _SET_FILE:
                file = data.number()
            elif opcode == _CONSTANT_ADVANCE:
                address += (255 - first_special) // header.line_range * header.address_step
            elif opcode == _FIXED_ADVANCE:
                address += int.from_bytes(data.take(2), "little")
            elif opcode == _EXTENDED:
                extended = _Bytes(data.take(data.number()), 0)
                kind = extended.byte()
                if kind in (_END_SEQUENCE, _SET_ADDRESS):
                    yield address, ()
                    return
                if kind == _INLINED_AT:
                    caller = extended.number()
            else:
                for _ in range(header.operand_counts[opcode - 1]):
                    data.number()
