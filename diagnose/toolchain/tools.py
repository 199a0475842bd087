"""Find NVIDIA's programs and run them so that none outlives us."""

import contextlib
import functools
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from diagnose.cache import witness
from diagnose.model.errors import ToolError

_running: set["Process"] = set()
_stopping = threading.Event()


@functools.cache
def wheel_folders(kind: str) -> list[Path]:
    """Return the `bin` or `include` folders of NVIDIA's installed wheels."""
    return [folder for entry in sys.path if (folder := Path(entry, "nvidia", "cu13", kind)).is_dir()]


def _system_folders() -> list[Path]:
    homes = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")]
    return [
        *(Path(folder) for folder in os.get_exec_path() if os.path.isabs(folder)),
        *(Path(home, "bin") for home in homes if home),
        *sorted(Path("/usr/local").glob("cuda*/bin")),
    ]


@functools.cache
def installed(name: str, *, users_first: bool = False) -> list[str]:
    """Return every copy of a program on this machine, the wheel's first unless asked otherwise."""
    wheels = wheel_folders("bin")
    system = _system_folders()
    folders = [*system, *wheels] if users_first else [*wheels, *system]
    return list(dict.fromkeys(path for folder in folders if (path := shutil.which(folder / name))))


def find(name: str, *, users_first: bool = False) -> str:
    for path in installed(name, users_first=users_first):
        return path
    wheel = "nvidia-cuda-nvdisasm" if name == "nvdisasm" else "nvidia-cuda-nvcc"
    raise ToolError(f"{name} was not found; install it with `pip install {wheel}`")


def identity(name: str, chosen: str = "") -> list[tuple[str, int, int]]:
    """Return what tells one build of a tool from another, for the copy that was chosen and for every other."""
    found = []
    for path in (shutil.which(chosen), *installed(name, users_first=True)):
        if path:
            with contextlib.suppress(OSError):
                status = os.stat(path)
                found.append((os.path.realpath(path), status.st_size, status.st_mtime_ns))
    return found


def release_in(text: str) -> str:
    """Return `13.5` from a tool's banner, or nothing."""
    match = re.search(r"release (\d+\.\d+)", text)
    return match[1] if match else ""


@functools.cache
def release(program: str) -> str:
    try:
        return release_in(Process([program, "--version"]).finish(10))
    except ToolError:
        return ""


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back the signals that end us, or a tool that has started and is not on record yet would outlive us."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Process:
    """A tool that starts at once, so that its caller can do other work before `finish`."""

    def __init__(
        self,
        command: Sequence[str | Path],
        *,
        name: str = "",
        output: Path | None = None,
        cwd: Path | None = None,
        tmp: str = "",
    ) -> None:
        self.name = name or Path(command[0]).name
        try:
            with _uninterrupted(), output.open("wb") if output else contextlib.nullcontext(subprocess.PIPE) as stdout:
                # A group of its own lets `stop` reach the programs that nvcc starts.
                self._child = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=subprocess.PIPE,
                    cwd=cwd,
                    env={**os.environ, "TMPDIR": tmp} if tmp else None,
                    encoding="utf-8",
                    errors="replace",
                    process_group=0,
                )
                _running.add(self)
        except OSError as error:
            witness.doubt()
            raise ToolError(f"cannot start {command[0]}: {error.strerror}") from error
        if _stopping.is_set():
            self.stop()

    def finish(self, seconds: float) -> str:
        """Wait, and return what the tool printed."""
        try:
            out, err = self._child.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            raise ToolError(f"{self.name} did not finish in {seconds:.3g} s") from None
        finally:
            self.stop()
            if self._child.returncode:
                witness.doubt()
        if (status := self._child.returncode) < 0:
            raise ToolError(f"{self.name} crashed: {signal.strsignal(-status)}")
        if status:
            raise ToolError(f"{self.name} failed: {complaint(err) or f'exit status {status}'}")
        return (out or "") + err

    def kill(self) -> None:
        if self._child.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)

    def stop(self) -> None:
        self.kill()
        self._child.wait()
        _running.discard(self)


def complaint(log: str) -> str:
    """Pick the line of a tool's log that says what went wrong."""
    lines = [" ".join(line.split()) for line in log.splitlines() if line.strip()]
    return next((line for line in lines if re.search(r"\b(error|fatal)\b", line)), lines[-1] if lines else "")


def kill_all() -> None:
    """Safe in a signal handler: waiting would need a lock that the interrupted code may hold."""
    _stopping.set()
    for process in list(_running):
        process.kill()


@contextlib.contextmanager
def stopped() -> Iterator[None]:
    """End every running tool, and let no thread start another until the block is left."""
    _stopping.set()
    try:
        for process in list(_running):
            process.stop()
        yield
    finally:
        _stopping.clear()
