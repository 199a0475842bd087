"""The section table of a 64-bit little-endian ELF file: all that host files and cubins share."""

import struct
from typing import NamedTuple

from diagnose.model.errors import InputError

MAGIC = b"\x7fELF"
CUDA_MACHINE = 190
_HEADER = struct.Struct("<8xB7xH2xI16xQI6xHHH")
_SECTION = struct.Struct("<II16xQQII16x")
_RELOCATABLE = 1
_NO_BITS = 8
_FIRST_RESERVED_INDEX = 0xFF00
_EXTENDED_INDEX = 0xFFFF


class Section(NamedTuple):
    name: str
    kind: int
    offset: int
    size: int
    link: int
    info: int


def is_cubin(head: bytes | memoryview) -> bool:
    return head[:4] == MAGIC and int.from_bytes(head[18:20], "little") == CUDA_MACHINE


def is_readable(head: bytes | memoryview) -> bool:
    """CUDA code lives only in 64-bit little-endian files."""
    return head[:6] == MAGIC + b"\x02\x01"


def is_32_bit_or_big_endian(head: bytes) -> bool:
    return head[4:6] in (b"\x01\x01", b"\x01\x02", b"\x02\x02")


def index_in_symbols(section: int) -> int:
    """Return how a symbol names this section. Its field is too small for the highest numbers."""
    return section if section < _FIRST_RESERVED_INDEX else _EXTENDED_INDEX


def string_at(table: bytes, offset: int) -> str:
    return table[offset : table.find(b"\0", offset)].decode(errors="replace")


class Elf:
    def __init__(self, data: bytes | memoryview) -> None:
        self.data = memoryview(data)
        if len(data) < _HEADER.size:
            raise InputError("truncated: the ELF header is cut short")
        if not is_readable(data):
            raise InputError("not a 64-bit little-endian ELF file")
        self.abi, kind, self.version, table, self.flags, entry_size, count, names_index = _HEADER.unpack_from(data)
        self.is_relocatable = kind == _RELOCATABLE
        if not table or entry_size != _SECTION.size:
            raise InputError("the ELF file has no usable section table")
        # Past 65,279 sections, the count and the index of the names move into the first entry.
        first = _SECTION.unpack(self._slice(table, entry_size, "the section table"))
        count = count or first[3]
        names_index = first[4] if names_index == _EXTENDED_INDEX else names_index
        rows = list(_SECTION.iter_unpack(self._slice(table, count * entry_size, "the section table")))
        if names_index >= count:
            raise InputError("corrupt: the section names are missing")
        names = bytes(self._slice(rows[names_index][2], rows[names_index][3], "the section names"))
        self.sections = [Section(string_at(names, row[0]), *row[1:]) for row in rows]
        self.named = {section.name: section for section in self.sections}

    def contents(self, section: Section | None) -> memoryview:
        if section is None or section.kind == _NO_BITS:
            return memoryview(b"")
        return self._slice(section.offset, section.size, f"section {section.name}")

    def _slice(self, offset: int, size: int, what: str) -> memoryview:
        if offset + size > len(self.data):
            raise InputError(f"truncated or corrupt: {what} ends past the end of the file")
        return self.data[offset : offset + size]
