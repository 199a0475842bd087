"""The members of an `ar` archive."""

import re
from collections.abc import Iterator

from diagnose.model.errors import InputError

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"
_LONG_NAMES = b"//"
_INDEXES = (b"/", b"/SYM64/")
_HEADER = re.compile(rb"(.{16}).{32}(\d[\d ]{9})`\n", re.DOTALL)


def members(data: memoryview) -> Iterator[tuple[str, memoryview]]:
    at = len(MAGIC)
    long_names = b""
    is_thin = data[:at] == THIN_MAGIC
    while at < len(data):
        header = _HEADER.match(data, at)
        if not header:
            raise InputError(f"truncated or corrupt: the archive member at {at:#x} is damaged")
        name = header[1].rstrip()
        size = int(header[2].split()[0])
        if is_thin and name not in (_LONG_NAMES, *_INDEXES):
            size = 0  # the contents stay in a file of their own
        if header.end() + size > len(data):
            raise InputError(f"truncated or corrupt: the archive member at {at:#x} is cut short")
        body = data[header.end() : header.end() + size]
        at = header.end() + size + size % 2

        if name == _LONG_NAMES:
            long_names = bytes(body)
        elif name not in _INDEXES:
            if in_table := re.fullmatch(rb"/(\d+)", name):
                name = re.split(rb"[\n\0]", long_names[int(in_table[1]) :], maxsplit=1)[0]
            elif in_body := re.fullmatch(rb"#1/(\d+)", name):  # BSD's way
                length = int(in_body[1])
                name = bytes(body[:length]).rstrip(b"\0")
                body = body[length:]
            yield name.removesuffix(b"/").decode(errors="replace"), body


def listed_files(thin_archive: memoryview) -> list[str]:
    """Return the paths of the members, from the archive's folder."""
    return [name for name, _ in members(thin_archive)]
