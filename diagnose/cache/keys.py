"""Keys of entries."""

import contextlib
import functools
import hashlib
import os
import re
import sys
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
_OUR_SUFFIXES = (".py", ".lark", ".toml")
_TOOL_SETTING = re.compile(r"(NVCC|NVDISASM|NVVM|PTXAS|CICC|CUDAFE|OCG|GCC)_\w+|INCLUDES|CPATH|\w+_INCLUDE_PATH")


def of(*parts: object) -> str:
    """A part is bytes, or else a value whose `repr` tells all of it. An entry's key must cover `installation`."""
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes | memoryview) else ascii(part).encode()
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()


def installation() -> str:
    """Return the key of this program, its libraries, and the settings that tools take from the environment."""
    return of(_program(), sorted((name, os.environ[name]) for name in os.environ if _TOOL_SETTING.fullmatch(name)))


@functools.cache
def _program() -> bytes:
    """Our files are read, because in a checkout they change while the version stays."""
    digest = hashlib.sha256(sys.version.encode())
    for root in (_PACKAGE, _PACKAGE.parent / "grammars"):
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
            for name in sorted(names):
                if name.endswith(_OUR_SUFFIXES):
                    with contextlib.suppress(OSError), open(os.path.join(folder, name), "rb") as file:
                        digest.update(os.fsencode(name) + file.read())
    digest.update(ascii(sorted(_installed_packages())).encode())
    return digest.digest()


def _installed_packages() -> set[str]:
    """The name of a package's `.dist-info` folder holds its version."""
    found: set[str] = set()
    for entry in sys.path:
        with contextlib.suppress(OSError):
            found.update(name for name in os.listdir(entry) if name.endswith(".dist-info"))
    return found
