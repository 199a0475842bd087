"""Find how a project compiles a source file, in its compile_commands.json.

A database may have come with a checkout, so no program inside that checkout is run.
"""

import functools
import itertools
import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from diagnose.cache import witness
from diagnose.inputs import command_flags
from diagnose.model.errors import InputError
from diagnose.model.options import Options
from diagnose.toolchain import tools
from diagnose.toolchain.nvcc_flags import Flag

_NAME = "compile_commands.json"
_LAUNCHER = re.compile(r"(.*/)?(s?ccache|buildcache|distcc|icecc|env)|\w+=.*")
_HOST_COMPILER = re.compile(r"\+\+|cc|cxx|clang|icpx")
_AS_CUDA = re.compile(r"\s--?x[ =]?cu(da)?\b")
Entry = dict[str, Any]


class Command(NamedTuple):
    directory: Path
    flags: list[Flag]
    nvcc: str = ""
    clang: str = ""


def commands_for(source: Path, options: Options, built: Path | None = None) -> list[Command]:
    """Return each way in which the project compiles `source`.

    The database is the one named, else that of the build folder that holds `built`, else the nearest to the source.
    """
    for database in _databases(source, options.compile_commands, built):
        if entries := _entries(database).get(source.resolve()):
            try:
                return [_command(entry, database, source, options.checkout) for entry in entries]
            except (InputError, OSError, ValueError, TypeError, AttributeError) as error:
                raise InputError(f"{database}: cannot use the command for {source.name}: {error}") from error
    return []


def builds_as_cuda(source: Path, options: Options, built: Path | None = None) -> bool:
    """Say whether the project compiles a file as CUDA. One of any name may be, and may only include its kernels."""
    for database in _databases(source.absolute(), options.compile_commands, built):
        if entries := _entries(database).get(source.resolve()):
            return _is_cuda(source, entries)
    return False


def cuda_sources(near: Path, named: Path | None) -> set[Path]:
    """Return the files that are compiled as CUDA, in the databases that would be asked about the file `near`."""
    sources = set()
    for database in _databases(near, named, None):
        for source, entries in _entries(database).items():
            if _is_cuda(source, entries):
                sources.add(source)
    return sources


def _is_cuda(source: Path, entries: list[Entry]) -> bool:
    return source.suffix == ".cu" or any(map(_asks_for_cuda, entries))


def _asks_for_cuda(entry: Entry) -> bool:
    words = entry.get("arguments")
    command = " ".join(map(str, words)) if isinstance(words, list) else str(entry.get("command"))
    return bool(_AS_CUDA.search(command))


def _databases(source: Path, named: Path | None, built: Path | None) -> Iterator[Path]:
    if named is not None:
        database = named / _NAME if named.is_dir() else named
        witness.note(database)
        yield database
        return
    if built is not None:
        yield from filter(witness.is_file, (folder / _NAME for folder in _up_to_the_repository(built.absolute())))
    for folder in _up_to_the_repository(source.parent):
        builds = [*witness.search(folder, f"*build*/{_NAME}"), *witness.search(folder, f"build/*/{_NAME}")]
        yield from filter(witness.is_file, (folder / _NAME, *builds))


def _up_to_the_repository(start: Path) -> Iterator[Path]:
    for folder in (start, *start.parents):
        yield folder
        if witness.exists(folder / ".git"):
            return


@functools.cache
def _entries_as_of(database: Path, _modified: int) -> dict[Path, list[Entry]]:
    by_source = defaultdict(list)
    for entry in json.loads(database.read_bytes()):
        by_source[Path(database.parent, entry["directory"], entry["file"]).resolve()].append(entry)
    return dict(by_source)


def _entries(database: Path) -> dict[Path, list[Entry]]:
    try:
        return _entries_as_of(database.absolute(), database.stat().st_mtime_ns)
    except KeyError as error:
        raise InputError(f"{database} is not a usable compile database: an entry has no {error}") from error
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{database} is not a usable compile database: {error}") from error


def _command(entry: Entry, database: Path, source: Path, checkout: Path | None) -> Command:
    directory = Path(database.parent, entry["directory"]).absolute()
    typed = entry.get("arguments") or shlex.split(entry.get("command") or "")
    command = list(itertools.dropwhile(_LAUNCHER.fullmatch, typed))
    if not command:
        raise InputError("its entry names no compiler in `command` or `arguments`")
    compiler, *words = command
    project = _checkout(source.resolve(), database.resolve(), checkout)
    working_directory = directory if directory.is_dir() else source.parent
    name = Path(compiler).name
    is_trusted = _is_installed(compiler, project)

    if "clang" in name:
        clang = compiler if is_trusted else _clang_of_this_machine(name)
        return Command(working_directory, command_flags.for_clang(words, directory), clang=clang)
    flags = command_flags.for_nvcc(words, directory)
    flags = [flag for flag in flags if flag.name != "-ccbin" or _is_host_compiler(flag.value or "", project)]
    return Command(working_directory, flags, nvcc=compiler if is_trusted and name == "nvcc" else "")


def _checkout(source: Path, database: Path, known: Path | None) -> Path:
    """Return the widest folder that may have come with the database: their common one, or a repository around it."""
    common = next(folder for folder in source.parents if database.is_relative_to(folder))
    repositories = [folder for folder in source.parents if (folder / ".git").exists()]
    around = [folder for folder in (common, *repositories, known) if folder and folder != Path(folder.root)]
    return min(around, key=lambda folder: len(folder.parts), default=source.parent)


def _is_installed(program: str, project: Path) -> bool:
    path = Path(program)
    return path.is_absolute() and path.exists() and not path.resolve().is_relative_to(project)


def _is_host_compiler(program: str, project: Path) -> bool:
    path = Path(program)
    return _is_installed(program, project) and (path.is_dir() or bool(_HOST_COMPILER.search(path.name)))


def _clang_of_this_machine(name: str) -> str:
    for program in (*tools.installed(name, users_first=True), *tools.installed("clang++", users_first=True)):
        return program
    raise InputError("it is built with clang, which is not installed here; diagnose the file that the build made")
