"""Edits to source files: as a unified diff, and as a mirrored tree to compile in. The user's files never change."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from diagnose.toolchain.compilers import Build

_BOM = "\ufeff"
_PATH_FLAG = re.compile(r"(-I|--?(?:isystem|include|include-path|system-include|pre-include)=|)(/.*)")


class Edit(NamedTuple):
    path: Path
    line: int
    start: int  # characters, from 0
    end: int
    text: str


def _lines(path: Path) -> list[str]:
    """Keep every byte, so that line endings and other encodings come back as they were."""
    return re.findall(r"[^\n]*\n|[^\n]+", path.read_bytes().decode(errors="surrogateescape"))


def _edited(edits: Iterable[Edit]) -> dict[Path, list[str]]:
    by_file: dict[Path, list[Edit]] = defaultdict(list)
    for edit in sorted(set(edits), reverse=True):
        by_file[edit.path].append(edit)
    result = {}
    for path, some in by_file.items():
        lines = _lines(path)
        for _, number, start, end, text in some:
            line = lines[number - 1]
            shift, text = line.startswith(_BOM), text.replace("\n", "\r\n") if line.endswith("\r\n") else text
            lines[number - 1] = line[: start + shift] + text + line[end + shift :]
        result[path] = re.findall(r"[^\n]*\n|[^\n]+", "".join(lines))
    return result


def root_for(paths: Iterable[Path]) -> Path:
    """Return the folder that a patch's paths start from: the repository's, else this one, else the files' own."""
    common = Path(os.path.commonpath([path.resolve().parent for path in paths]))
    here = Path.cwd()
    return next(
        (f for f in (common, *common.parents) if (f / ".git").exists()), here if common.is_relative_to(here) else common
    )


def unified_diff(edits: Iterable[Edit]) -> str:
    files, parts = _edited(edits), []
    for path, lines in sorted(files.items()):
        name = path.resolve().relative_to(root_for(files)).as_posix()
        ending = "\t" if " " in name else ""  # as git ends such a name
        old, new = f"a/{name}{ending}", f"b/{name}{ending}"
        parts.append(f"diff --git {old.strip()} {new.strip()}\n")
        for line in difflib.unified_diff(_lines(path), lines, old, new):
            parts.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(parts)


def mirrored(build: Build, edits: Iterable[Edit], mirror: Path) -> Build:
    """Return the build moved into a tree of links to the real one, in which the edited files are copies."""
    files = {path.resolve(): lines for path, lines in _edited(edits).items()}

    def moved(path: Path) -> Path:
        return mirror / path.resolve().relative_to("/")

    # Folders that an include can start from must be real, or `..` would lead out of the mirror.
    includes = [Path(build.directory, flag[2:]) for flag in build.flags if flag.startswith("-I")]
    starts = [*(path.parent for path in files), build.source.resolve().parent, build.directory.resolve()]
    starts += [folder.resolve() for folder in includes if folder.is_dir()]
    real = {folder for start in starts for folder in (start, *start.parents)}
    for folder in sorted(real):
        moved(folder).mkdir(exist_ok=True)
        for entry in folder.iterdir() if os.access(folder, os.R_OK) else ():
            if entry not in real and entry not in files:
                (moved(folder) / entry.name).symlink_to(entry)
    for path, lines in files.items():
        with moved(path).open("xb") as copy:
            copy.write("".join(lines).encode(errors="surrogateescape"))
    flags = [
        f"{m[1]}{moved(Path(m[2]))}" if (m := _PATH_FLAG.fullmatch(f)) and os.path.exists(m[2]) else f
        for f in build.flags
    ]
    return build._replace(source=moved(build.source), directory=moved(build.directory), flags=tuple(flags))
