"""Take a source file's flags from compile_commands.json.

Only flags that shape device code are kept, so the build's outputs are never touched, and a database
that came with a checkout cannot make us run a program from that checkout.
"""

import functools
import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from diagnose.model.errors import InputError
from diagnose.toolchain import ptxas

_NAME = "compile_commands.json"
_SWITCHES = re.compile(
    r"-O\d|-G|--device-debug|--?(use_fast_math|restrict|expt-[\w-]+|extended-lambda|extra-device-vectorization"
    r"|allow-unsupported-compiler)"
)
_SETTINGS = re.compile(
    r"-[IDU]|--?(isystem|include|include-path|system-include|pre-include|define-macro|undefine-macro|std|maxrregcount"
    r"|rdc|relocatable-device-code|ftz|prec-div|prec-sqrt|fmad|dopt|arch|gpu-architecture|code|gpu-code|gencode"
    r"|generate-code|Xptxas|ptxas-options|ccbin|compiler-bindir|optf|options-file)"
)
_SHELL_SYNTAX = re.compile(r"`|\$\(")


class Command(NamedTuple):
    directory: Path
    flags: list[str]
    nvcc: str


def command_for(source: Path, named: Path | None) -> Command | None:
    """Return how the project compiles `source`, from the database named or the nearest that lists it."""
    databases = _nearby(source) if named is None else [named / _NAME if named.is_dir() else named]
    for database in databases:
        if entry := _entries(database).get(source.resolve()):
            try:
                return _command(entry, database, source)
            except (OSError, ValueError, KeyError, TypeError, IndexError) as error:
                raise InputError(f"{database}: cannot read the command for {source.name}: {error}") from error
    return None


def _nearby(source: Path) -> Iterator[Path]:
    for folder in source.parents:
        builds = [*sorted(folder.glob(f"*build*/{_NAME}")), *sorted(folder.glob(f"build/*/{_NAME}"))]
        yield from (path for path in (folder / _NAME, *builds) if path.is_file())
        if (folder / ".git").exists():
            return


@functools.cache
def _entries_as_of(database: Path, _modified: int) -> dict[Path, dict[str, Any]]:
    entries = reversed(json.loads(database.read_bytes()))
    return {Path(database.parent, entry["directory"], entry["file"]).resolve(): entry for entry in entries}


def _entries(database: Path) -> dict[Path, dict[str, Any]]:
    try:
        return _entries_as_of(database, database.stat().st_mtime_ns)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{database} is not a usable compile database: {error}") from error


def _command(entry: dict[str, Any], database: Path, source: Path) -> Command:
    directory = Path(database.parent, entry["directory"]).absolute()
    words = entry.get("arguments") or shlex.split(entry["command"])
    project = next(folder for folder in source.resolve().parents if database.resolve().is_relative_to(folder))

    def is_installed(program: str) -> bool:
        path = Path(program)
        inside = project != Path(project.root) and path.resolve().is_relative_to(project)
        return path.is_absolute() and path.exists() and not inside

    flags = []
    for name, value in _options(words[1:], directory):
        if value is None:
            flags.append(name)
        elif _SHELL_SYNTAX.search(value):
            raise ValueError(f"nvcc would run {value!r} as a shell command")
        elif name.lstrip("-") in ("Xptxas", "ptxas-options"):
            flags += [f"-Xptxas={option}" for option in ptxas.code_options(re.split(r"[ ,]+", value))]
        elif name.lstrip("-") not in ("ccbin", "compiler-bindir") or is_installed(value):
            flags.append(f"{name}{value}" if len(name) == 2 else f"{name}={value}")
    nvcc = next((word for word in words[:2] if Path(word).name == "nvcc" and is_installed(word)), "")
    return Command(directory if directory.is_dir() else source.parent, flags, nvcc)


def _options(words: list[str], directory: Path, *, nested: bool = False) -> Iterator[tuple[str, str | None]]:
    remaining = iter(words)
    for word in remaining:
        name, _, value = word.partition("=")
        if word[:2] in ("-I", "-D", "-U"):
            name, value = word[:2], word[2:].removeprefix("=")
        if word in ("-dc", "--device-c"):
            yield "-rdc", "true"
        elif _SWITCHES.fullmatch(word):
            yield word, None
        elif word in ("-Xcompiler", "--compiler-options", "-Xlinker", "-Xcudafe", "-Xfatbin", "-Xnvlink"):
            next(remaining, "")
        elif _SETTINGS.fullmatch(name):
            value = value or next(remaining, "")
            if name.lstrip("-") not in ("optf", "options-file"):
                yield name, value
            elif not nested:
                yield from _options(shlex.split((directory / value).read_text("utf-8-sig")), directory, nested=True)
