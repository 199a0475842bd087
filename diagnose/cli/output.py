"""Write a result to the terminal, a pipe or a file. A file is replaced whole or not at all."""

import os
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from diagnose.model.errors import InputError
from diagnose.model.lazy import LazyModule
from diagnose.report.page import Page
from diagnose.source import files

if TYPE_CHECKING:
    from diagnose.report import baseline
else:
    baseline = LazyModule("diagnose.report.baseline")

_NEVER_AN_OUTPUT = re.compile(
    r".*\.(cubin|fatbin|ptx|sass|o|obj|a|so|dll|whl|ncu-repz?"
    r"|cuf|[fF](90|03|08)?|hip|cl|rs|jl|pyx|ipynb|sh"
    r"|cmake|make|mk|ninja|rsp|toml|bazel|bzl)"
    r"|CMake(Lists\.txt|Cache\.txt|(User)?Presets\.json)|compile_commands\.json|(GNUm|[Mm])akefile|meson\.build|BUILD"
)
# Our own formats quote code only behind a gutter, a label or markup.
_CODE = re.compile(
    rb"\0|\A(!<(arch|thin)>|#!)|^(#[ \t]*(include|define|pragma)\b|\.version |__(global|device)__ )"
    rb"|^\t\.(headerflags|elftype)\s",
    re.M,
)
_DIFF = re.compile(rb"^(diff --git |@@ -\d)", re.M)
_HEAD_BYTES = 1 << 16


def is_same_file(a: Path | str | None, b: Path | str | None) -> bool:
    return a is not None and b is not None and os.path.realpath(a) == os.path.realpath(b)


def check_destination(
    path: Path | None, inputs: Iterable[Path | str | None], *, is_patch: bool = False, is_baseline: bool = False
) -> None:
    """Refuse before the work starts. `--patch *.cu` and a slip after `-o` must not cost anyone a file."""
    if path is None:
        return
    if any(is_same_file(path, given) for given in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten")
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not path.absolute().parent.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist")
    if not path.is_file():
        return
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    real = path.resolve()
    if real.suffix in files.SOURCE_SUFFIXES or _NEVER_AN_OUTPUT.fullmatch(real.name) or _CODE.search(head):
        raise InputError(f"{path} is a source, a binary or part of a build, and would be overwritten")
    if not is_baseline and baseline.is_table(path):
        raise InputError(f"{path} is a baseline, and would be overwritten; `--format baseline` saves a new one")
    if is_patch and head and not _DIFF.search(head) and real.suffix not in (".patch", ".diff"):
        raise InputError(f"{path} is not a patch, and would be overwritten")


def as_bytes(result: Page | str) -> bytes:
    return (result.plain() if isinstance(result, Page) else result).encode(errors="surrogateescape")


def emit(result: Page | str, path: Path | None) -> None:
    if path is None and sys.stdout is None:
        raise InputError("standard output is closed; name a file with -o")
    if path is None and isinstance(result, Page) and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        result.show()
        return
    data = as_bytes(result)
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
