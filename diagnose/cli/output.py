"""Write a result to the terminal, a pipe or a file. A file is replaced whole or not at all."""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from diagnose.model.errors import InputError
from diagnose.report.page import Page


def is_same_file(a: Path | str | None, b: Path | str | None) -> bool:
    return a is not None and b is not None and os.path.realpath(a) == os.path.realpath(b)


def check_destination(path: Path | None, inputs: Iterable[Path | str | None]) -> None:
    """Refuse before the work starts."""
    if path is None:
        return
    if any(is_same_file(path, given) for given in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten")
    if path.is_dir() or not path.absolute().parent.is_dir():
        raise InputError(f"cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder does not exist'}")


def emit(result: Page | str, path: Path | None) -> None:
    if path is None and isinstance(result, Page) and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        result.show()
        return
    data = (result.plain() if isinstance(result, Page) else result).encode(errors="surrogateescape")
    if path is None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    try:
        if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
            path.write_bytes(data)
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".why-local-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
