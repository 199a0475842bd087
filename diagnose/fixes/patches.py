"""Edits to source files: applied in memory, as a unified diff, and by line and column. The files never change."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from diagnose.model.trial import Replacement
from diagnose.source import sources
from diagnose.source.cuda.structure.spans import Edit


def _in_files_terms(text: str, content: bytes) -> str:
    return re.sub(r"\r?\n", "\r\n", text) if b"\r\n" in content else text


def applied(edits: Iterable[Edit]) -> dict[Path, bytes]:
    by_file: dict[Path, list[Edit]] = defaultdict(list)
    for edit in sorted(set(edits), reverse=True):
        by_file[edit.path].append(edit)
    result = {}
    for path, some in by_file.items():
        original = content = path.read_bytes()
        for _, start, end, text, _ in some:
            content = content[:start] + _in_files_terms(text, original).encode(errors="surrogateescape") + content[end:]
        result[path] = content
    return result


def line_before(edits: Sequence[Edit], line: int) -> int | None:
    """Return what a line of one edited file was. A line that stands wholly in new text was none."""
    content = edits[0].path.read_bytes() if edits else b""
    added = 0
    for edit in sorted(edits):
        first = content.count(b"\n", 0, edit.start) + 1 + added
        breaks = edit.text.count("\n")
        opens_line = edit.start == 0 or content[edit.start - 1 : edit.start] == b"\n"
        if line < first or (line == first and not opens_line):
            break
        if line < first + breaks:
            return None
        added += breaks - content.count(b"\n", edit.start, edit.end)
    return line - added


def replacements(edits: Iterable[Edit]) -> list[Replacement]:
    found = []
    for path, start, end, text, _ in sorted(set(edits)):
        content = path.read_bytes()
        shown = sources.shown_path(str(path))
        found.append(Replacement(shown, *_place(content, start), *_place(content, end), _in_files_terms(text, content)))
    return found


def _place(content: bytes, offset: int) -> tuple[int, int]:
    lines = content[:offset].decode("utf-8-sig", errors="replace").split("\n")
    return len(lines), len(lines[-1]) + 1


def root_for(paths: Iterable[Path]) -> Path:
    """Return the folder that a patch's paths start from: the repository's, else this one, else the files' own."""
    common = Path(os.path.commonpath([path.parent for path in paths]))
    repositories = (folder for folder in (common, *common.parents) if (folder / ".git").exists())
    return next(repositories, Path.cwd() if common.is_relative_to(Path.cwd()) else common)


def _lines(content: bytes) -> list[str]:
    """Keep every byte, so that line endings and other encodings come back as they were."""
    return re.findall(r"[^\n]*\n|[^\n]+", content.decode(errors="surrogateescape"))


def unified_diff(edits: Iterable[Edit]) -> str:
    files = applied(edits)
    parts = []
    for path, content in sorted(files.items()):
        name = path.relative_to(root_for(files)).as_posix()
        ending = "\t" if " " in name else ""  # as git ends such a name
        parts.append(f"diff --git a/{name} b/{name}\n")
        old = _lines(path.read_bytes())
        new = _lines(content)
        for line in difflib.unified_diff(old, new, f"a/{name}{ending}", f"b/{name}{ending}"):
            parts.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(parts)
