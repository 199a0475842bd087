"""A second, unoptimised compilation of a source file, for the sake of its debug info."""

import fcntl
from pathlib import Path
from typing import NamedTuple

from diagnose.cache import witness
from diagnose.model.errors import ToolError
from diagnose.toolchain import compilers
from diagnose.toolchain.build import Build

_OPTIMISING = ("-dopt", "--dopt")  # with which `-G` keeps no names


class DebugBuild(NamedTuple):
    """Workers that share a cubin share this, and whichever needs it first makes it."""

    build: Build
    kept_at: Path
    seconds: float

    def ptx(self) -> str:
        """Return nothing if the file does not compile that way."""
        with self.kept_at.open("a+", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            if not (text := file.read()):
                text = self._compile()
                file.write(text or "\n")
        return text.strip()

    def _compile(self) -> str:
        if self.build.clang:  # lays its debug info out in another way
            return ""
        before = ("", *self.build.flags)
        flags = [
            flag
            for flag, earlier in zip(self.build.flags, before, strict=False)
            if not flag.startswith(_OPTIMISING) and earlier not in _OPTIMISING
        ]
        try:
            return compilers.compile_to_ptx(self.build._replace(flags=tuple(flags)), self.seconds, ["-G"])
        except ToolError:
            witness.doubt()  # it may only have run out of time
            return ""
