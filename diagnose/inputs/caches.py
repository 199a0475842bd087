"""The cache files of CuPy and cuTile, which wrap their cubins."""

import contextlib
import re
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING

from diagnose.inputs import elf
from diagnose.model.errors import InputError
from diagnose.model.lazy import LazyModule

if TYPE_CHECKING:
    import sqlite3
else:
    sqlite3 = LazyModule("sqlite3")

_SQLITE = b"SQLite format 3\0"
_CUPY_HASH_BYTES = 40
_CUPY_NAMES = b"\x93CUPYNE\0"  # a count and that many counted strings follow, one for each name expression
_CUPY_HEAD = re.compile(b"[0-9a-f]{%d}(%b|%b|//)" % (_CUPY_HASH_BYTES, elf.MAGIC, _CUPY_NAMES))
_COUNT = struct.Struct("<I")


def is_cupy_file(head: bytes) -> bool:
    return bool(_CUPY_HEAD.match(head))


def cupy_code(data: memoryview) -> bytes:
    """Return the cubin, or PTX, in a file of CuPy's cache."""
    start = _CUPY_HASH_BYTES
    if data[start : start + len(_CUPY_NAMES)] == _CUPY_NAMES:
        start += len(_CUPY_NAMES)
        try:
            (names,) = _COUNT.unpack_from(data, start)
            start += _COUNT.size
            for _ in range(names):
                start += _COUNT.size + _COUNT.unpack_from(data, start)[0]
        except struct.error as error:
            raise InputError("truncated or corrupt: the names in CuPy's cache file are cut short") from error
    return restored_nvrtc_output(bytes(data[start:]))


def restored_nvrtc_output(code: bytes) -> bytes:
    """CuPy takes a cubin's last byte for the end of a string, and drops it."""
    return code + b"\0" if code.startswith(elf.MAGIC) else code


def is_cutile_database(head: bytes) -> bool:
    """The first page of an SQLite file holds its schema."""
    return head.startswith(_SQLITE) and b"CREATE TABLE cache" in head and b"blob_size" in head


def cutile_cubins(data: memoryview) -> Iterator[tuple[str, bytes]]:
    """Yield the key and cubin of each row of cuTile's `cache.db`."""
    # A copy in memory leaves the user's file, and its locks, alone.
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        try:
            database.deserialize(data)
            yield from database.execute("SELECT CAST(key AS TEXT), CAST(blob AS BLOB) FROM cache WHERE length(blob)")
        except sqlite3.Error as error:
            raise InputError(f"cannot read cuTile's cache: {error}") from error
