"""What the preprocessor's output tells: which files were read, and whether a compilation would come out the same."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from diagnose.toolchain.build import Build

_LINE_MARKER = re.compile(rb'\n#(?:line)? \d+ "(.*)"')
_NO_FILES = (b"<built-in>", b"<command-line>")
_ESCAPE = re.compile(rb"\\([0-7]{3}|.)")


class Preprocessed(NamedTuple):
    digest: bytes
    files: list[Path]  # the source, and every header that it includes


def summary(build: Build, text: bytes, scratch: Path) -> Preprocessed:
    """`scratch` is the compiler's own folder, which has a new name each time."""
    names = dict.fromkeys(_LINE_MARKER.findall(b"\n" + text))
    paths = [marked_path(build, name) for name in names if name not in _NO_FILES]
    files = [path for path in paths if not path.is_relative_to(scratch) and path.is_file()]
    lasting = build.mirror.hidden_in(text.replace(os.fsencode(scratch), b""))
    return Preprocessed(hashlib.sha256(lasting).digest(), files)


def marked_path(build: Build, name: bytes) -> Path:
    """Return the file that a line marker names."""
    return build.directory / os.fsdecode(_ESCAPE.sub(_unescaped, name))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 8)]) if len(escape[1]) > 1 else escape[1]
