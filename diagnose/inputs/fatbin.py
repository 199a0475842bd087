"""Read fatbins without cuobjdump, which needs gigabytes on large libraries and aborts on old ones."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from diagnose.inputs import limits
from diagnose.model.errors import InputError

MAGIC = struct.pack("<I", 0xBA55ED50)
PTX, CUBIN = 1, 2
_HEADER = struct.Struct("<4s2xHQ")
_ENTRY = struct.Struct("<H2xIQI8xIIIQ8xQ")
_ZSTD, _LZ4 = 0x8000, 0x2000
_ARCH_SPECIFIC, _FAMILY_SPECIFIC = 0x100000, 0x200000
_LZ4_BEST_RATIO = 255
_WHOLE_HEADER = re.compile(re.escape(MAGIC + struct.pack("<HH", 1, _HEADER.size)))  # version 1
_NOT_PADDING = re.compile(rb"[^\0]")


class Entry(NamedTuple):
    kind: int
    arch: str
    flags: int
    payload: memoryview
    full_size: int
    source: str  # as the compiler was given it; only builds with line info record it

    def unpack(self) -> bytes:
        if not self.flags & (_ZSTD | _LZ4):
            limits.check_size("the entry", len(self.payload), limits.CUBIN_BYTES)
            return bytes(self.payload)
        limits.check_size("the unpacked entry", self.full_size, limits.CUBIN_BYTES)
        data = self._from_zstd() if self.flags & _ZSTD else self._from_lz4()
        if len(data) != self.full_size:
            raise InputError(f"corrupt: the entry does not unpack to the {self.full_size:,} bytes in its header")
        return data

    def text(self) -> str:
        return self.unpack().decode(errors="replace").rstrip("\0")

    def _from_zstd(self) -> bytes:
        import zstandard

        try:
            # A stream stops at our size, whatever size the frame claims.
            return zstandard.ZstdDecompressor().stream_reader(bytes(self.payload)).read(self.full_size + 1)
        except zstandard.ZstdError as error:
            raise InputError(f"corrupt: {error}") from error

    def _from_lz4(self) -> bytes:
        import lz4.block

        room = min(self.full_size, _LZ4_BEST_RATIO * len(self.payload))
        try:
            return bytes(lz4.block.decompress(self.payload, uncompressed_size=room))
        except lz4.block.LZ4BlockError as error:
            raise InputError("corrupt: the entry's LZ4 data cannot be unpacked") from error


def fatbins(data: memoryview) -> Iterator[list[Entry] | InputError]:
    """Yield the entries of each fatbin in `data`. Damage is yielded as an error, and reading goes on after it."""
    at = 0
    while found := _NOT_PADDING.search(data, at):
        at, entries = found.start(), list[Entry]()
        try:
            at = _read_fatbin(data, at, entries)
        except InputError as error:
            yield entries
            yield error
            following = re.compile(re.escape(MAGIC)).search(data, at + 1)
            at = following.start() if following else len(data)
        else:
            yield entries


def embedded(data: memoryview) -> Iterator[list[Entry]]:
    """Find fatbins that a program keeps as plain data, for the driver API to load. Code may hold the magic too."""
    at = 0
    while found := _WHOLE_HEADER.search(data, at):
        entries: list[Entry] = []
        try:
            at = _read_fatbin(data, found.start(), entries)
        except InputError:
            at = found.end()
        else:
            yield entries


def _read_fatbin(data: memoryview, start: int, entries: list[Entry]) -> int:
    if start + _HEADER.size > len(data):
        raise InputError(f"truncated: the fatbin header at {start:#x} is cut short")
    magic, header_size, size = _HEADER.unpack_from(data, start)
    if magic != MAGIC or header_size < _HEADER.size:
        raise InputError(f"corrupt: no fatbin header at {start:#x}")
    at, end = start + header_size, start + header_size + size
    while at < end:
        if at + _ENTRY.size > len(data):
            raise InputError(f"truncated or corrupt: the fatbin at {start:#x} ends past the end of its file")
        kind, entry_size, padded, packed, sm, name_at, name_size, flags, full_size = _ENTRY.unpack_from(data, at)
        body = at + entry_size
        if entry_size < _ENTRY.size or packed > padded or body + padded > min(end, len(data)) or not 10 <= sm < 1000:
            raise InputError(f"truncated or corrupt: the fatbin entry at {at:#x} has an impossible header")
        suffix = "a" if flags & _ARCH_SPECIFIC else "f" if flags & _FAMILY_SPECIFIC else ""
        stored = packed if flags & (_ZSTD | _LZ4) else padded
        source = str(data[at:body][name_at : name_at + name_size], "utf-8", "replace")
        entries.append(Entry(kind, f"sm_{sm}{suffix}", flags, data[body : body + stored], full_size, source))
        at = body + padded
    return int(end)
