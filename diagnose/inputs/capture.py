"""Run the user's command so that every kernel that it compiles lands in one folder, with line info."""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from diagnose.inputs import capture_hooks
from diagnose.model.errors import InputError

_SIGNAL_BASE = 128


class Capture:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self.kernels = self._folder / capture_hooks.KERNELS
        self._copies = self.kernels / capture_hooks.COPIES
        self._startup = self._folder / "startup"

    def run(self, command: Sequence[str], *, stdout_is_taken: bool) -> int:
        """Return the command's exit status, as a shell gives it."""
        for folder in (self._copies, self._startup, self._folder / "cute-dumps"):
            folder.mkdir(parents=True)
        shutil.copy(capture_hooks.__file__, self._startup / "sitecustomize.py")
        try:
            child = subprocess.Popen(command, env=self._environment(), stdout=sys.stderr if stdout_is_taken else None)
        except OSError as error:
            raise InputError(f"cannot start {command[0]}: {error.strerror}") from error
        status = _wait_for(child)
        self._drop_second_copies()
        return status if status >= 0 else _SIGNAL_BASE - status

    @property
    def triton_python(self) -> str:
        """Return the interpreter in which the command used Triton, if it did."""
        record = self._folder / capture_hooks.TRITON_PYTHON
        return os.fsdecode(record.read_bytes()) if record.exists() else ""

    def _environment(self) -> dict[str, str]:
        folders = {
            capture_hooks.FOLDER_VARIABLE: self._folder,
            "TRITON_CACHE_DIR": self.kernels / "triton",
            "WARP_CACHE_PATH": self.kernels / "warp",
            "CUPY_CACHE_DIR": self.kernels / "cupy",
            "CUDA_TILE_CACHE_DIR": self.kernels / "cutile",
            # These hold no cubin that we lack, but a hit in the user's own would hide a kernel.
            "TORCHINDUCTOR_CACHE_DIR": self._folder / "inductor",
            "NUMBA_CACHE_DIR": self._folder / "numba",
            "CUTE_DSL_CACHE_DIR": self._folder / "cute",
            "CUTE_DSL_DUMP_DIR": self._folder / "cute-dumps",
        }
        return {
            # Triton 3.2 reads this one in two ways, and gives lines only if it is absent.
            **{name: value for name, value in os.environ.items() if name != "TRITON_DISABLE_LINE_INFO"},
            **{name: str(folder) for name, folder in folders.items()},
            "PYTHONPATH": _prepended(str(self._startup), "PYTHONPATH", os.pathsep),
            "CUTE_DSL_LINEINFO": "1",
            "CUTE_DSL_KEEP": _prepended("cubin", "CUTE_DSL_KEEP", ","),
            "CUPY_CACHE_IN_MEMORY": "0",
            "CUPY_CACHE_SAVE_CUDA_SOURCE": "1",
        }

    def _drop_second_copies(self) -> None:
        """Prefer the one in a framework's cache, which has the framework's records beside it."""
        cached = {_digest(path) for path in self.kernels.glob("warp/**/*") if path.suffix in (".cubin", ".ptx")}
        for copy in self._copies.iterdir():
            if _digest(copy) in cached:
                copy.unlink()


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def _prepended(item: str, variable: str, separator: str) -> str:
    present = os.environ.get(variable)
    return f"{item}{separator}{present}" if present else item


def _wait_for(child: "subprocess.Popen[bytes]") -> int:
    # Ctrl-C reaches the command by itself, and what it compiled until then is still worth a report.
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return child.wait()
    finally:
        signal.signal(signal.SIGINT, previous)
        child.terminate()  # does nothing unless we are being ended ourselves
        child.wait()
