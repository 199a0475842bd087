"""The stretches of lines that a fix's diff changes."""

from collections.abc import Iterator
from typing import NamedTuple


class Stretch(NamedTuple):
    file: str  # as the diff names it
    line: int  # of the old file, where it starts
    removed: list[str]
    added: list[str]
    following: str | None  # the unchanged line after it


def stretches(patch: str) -> Iterator[Stretch]:
    file = ""
    number = 0  # of the next line of the old file; 0 outside a hunk
    removed: list[str] = []
    added: list[str] = []
    for line in [*patch.replace("\r\n", "\n").split("\n"), ""]:
        if number and line.startswith("-"):
            removed.append(line[1:])
            number += 1
        elif number and line.startswith("+"):
            added.append(line[1:])
        elif not line.startswith("\\"):  # which says that the file does not end in a line break
            if removed or added:
                yield Stretch(file, number - len(removed), removed, added, line[1:] if line.startswith(" ") else None)
                removed = []
                added = []
            if line.startswith("@@ "):
                number = max(1, int(line.split()[1].removeprefix("-").partition(",")[0]))
            elif line.startswith(" "):
                number += 1
            else:
                number = 0
                file = line.strip().removeprefix("--- a/") if line.startswith("--- a/") else file
