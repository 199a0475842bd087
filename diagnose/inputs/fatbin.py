"""Read fatbins without cuobjdump, which needs gigabytes on large libraries and aborts on old ones."""

import re
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from diagnose.inputs import limits
from diagnose.model.errors import InputError
from diagnose.model.lazy import LazyModule

if TYPE_CHECKING:
    import lz4.block as lz4_block
    import zstandard
else:
    lz4_block = LazyModule("lz4.block")
    zstandard = LazyModule("zstandard")

MAGIC = struct.pack("<I", 0xBA55ED50)
PTX, CUBIN = 1, 2
_CONCATENATED = 0x100  # several entries, compressed as one by `nvcc --concat`
_HEADER = struct.Struct("<4s2xHQ")
_ENTRY = struct.Struct("<H2xIQI8xIIIQ8xQ")
_ZSTD, _LZ4 = 0x8000, 0x2000
_ARCH_SPECIFIC, _FAMILY_SPECIFIC = 0x100000, 0x200000
_LZ4_BEST_RATIO = 255
_WHOLE_HEADER = re.compile(re.escape(MAGIC + struct.pack("<HH", 1, _HEADER.size)))  # version 1
_NOT_PADDING = re.compile(rb"[^\0]")


class _EntryHeader(NamedTuple):
    kind: int
    size: int
    padded: int
    packed: int
    sm: int
    name_at: int
    name_size: int
    flags: int
    full_size: int


class Entry(NamedTuple):
    kind: int
    arch: str
    flags: int
    payload: memoryview
    full_size: int
    source: str  # as the compiler was given it; only builds with line info record it
    part: slice | None = None  # of the unpacked payload, which concatenated entries share

    def unpack(self) -> bytes:
        whole = self._unpack_payload()
        return whole[self.part] if self.part else whole

    def _unpack_payload(self) -> bytes:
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
        try:
            # A stream stops at our size, whatever size the frame claims.
            return zstandard.ZstdDecompressor().stream_reader(bytes(self.payload)).read(self.full_size + 1)
        except zstandard.ZstdError as error:
            raise InputError(f"corrupt: {error}") from error

    def _from_lz4(self) -> bytes:
        room = min(self.full_size, _LZ4_BEST_RATIO * len(self.payload))
        try:
            return bytes(lz4_block.decompress(self.payload, uncompressed_size=room))
        except lz4_block.LZ4BlockError as error:
            raise InputError("corrupt: the entry's LZ4 data cannot be unpacked") from error


def fatbins(data: memoryview) -> Iterator[list[Entry] | InputError]:
    """Yield the entries of each fatbin in `data`. Damage is yielded as an error, and reading goes on after it."""
    if data and not _NOT_PADDING.search(data):
        yield InputError("corrupt: the fatbin section holds only zeros")
    at = 0
    while found := _NOT_PADDING.search(data, at):
        at = found.start()
        entries: list[Entry] = []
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
    at = start + header_size
    end = start + header_size + size
    while at < end:
        if at + _ENTRY.size > len(data):
            raise InputError(f"truncated or corrupt: the fatbin at {start:#x} ends past the end of its file")
        header = _EntryHeader._make(_ENTRY.unpack_from(data, at))
        body = at + header.size
        is_inside = header.packed <= header.padded and body + header.padded <= min(end, len(data))
        if not header.kind or header.size < _ENTRY.size or not is_inside:
            raise InputError(f"truncated or corrupt: the fatbin entry at {at:#x} has an impossible header")
        payload = data[body : body + (header.packed if header.flags & (_ZSTD | _LZ4) else header.padded)]
        if header.kind == _CONCATENATED:
            entries += _parts(bytes(data[at + _ENTRY.size : body]), header, payload)
        else:
            source = _source(header, data[at:body])
            entries.append(Entry(header.kind, _arch(header), header.flags, payload, header.full_size, source))
        at = body + header.padded
    return int(end)


def _parts(table: bytes, whole: _EntryHeader, payload: memoryview) -> Iterator[Entry]:
    """The table is a count, its own size, and a header for each part, with the part's offset in place of `size`."""
    count = int.from_bytes(table[:4], "little")
    at = 8
    for _ in range(count):
        if at < 0 or at + _ENTRY.size > len(table):
            raise InputError("corrupt: a concatenated fatbin entry lists fewer parts than it counts")
        header = _EntryHeader._make(_ENTRY.unpack_from(table, at))
        part = slice(header.size, header.size + header.padded)
        if part.stop > (whole.full_size or len(payload)):
            raise InputError("corrupt: a part of a concatenated fatbin entry ends past the whole")
        source = _source(header, memoryview(table)[at:])
        yield Entry(header.kind, _arch(header), whole.flags, payload, whole.full_size, source, part)
        # Names and options of no stated length follow. The next header has the same version, and starts at our end.
        version = table[at + 2 : at + 4]
        at = table.find(version + struct.pack("<I", part.stop & 0xFFFFFFFF), at + _ENTRY.size) - 2


def _arch(header: _EntryHeader) -> str:
    if not 10 <= header.sm < 1000:
        raise InputError(f"corrupt: a fatbin entry is for the impossible architecture {header.sm}")
    if header.flags & _ARCH_SPECIFIC:
        return f"sm_{header.sm}a"
    if header.flags & _FAMILY_SPECIFIC:
        return f"sm_{header.sm}f"
    return f"sm_{header.sm}"


def _source(header: _EntryHeader, stored: memoryview) -> str:
    return str(stored[header.name_at : header.name_at + header.name_size], "utf-8", "replace")
