"""The members of an `ar` archive."""

import re
from collections.abc import Iterator

from diagnose.model.errors import InputError

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"
_HEADER = re.compile(rb"(.{16}).{32}(\d[\d ]{9})`\n", re.DOTALL)


def members(data: memoryview) -> Iterator[tuple[str, memoryview]]:
    if data[: len(THIN_MAGIC)] == THIN_MAGIC:
        raise InputError("a thin archive holds no code; name the object files that it lists")
    at, long_names = len(MAGIC), b""
    while at < len(data):
        header = _HEADER.match(data, at)
        size = int(header[2].split()[0]) if header else 0
        if not header or header.end() + size > len(data):
            raise InputError(f"truncated or corrupt: the archive member at {at:#x} is damaged")
        name, body = header[1].rstrip(), data[header.end() : header.end() + size]
        at = header.end() + size + size % 2
        if name == b"//":
            long_names = bytes(body)
        elif name not in (b"/", b"/SYM64/"):
            if name[:1] == b"/" and name[1:].isdigit():
                name = long_names[int(name[1:]) :].partition(b"\n")[0]
            yield name.removesuffix(b"/").decode(errors="replace"), body
