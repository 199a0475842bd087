"""Stretches of a source file, and changes to them. Offsets count the file's own bytes, whatever their encoding."""

from pathlib import Path
from typing import NamedTuple


class Edit(NamedTuple):
    path: Path
    start: int
    end: int
    text: str  # its lines end in `\n`, and take the file's line ending when it is applied
    stands_alone: bool = False  # it adds a definition, which can go before or after whatever else goes there


class Span(NamedTuple):
    path: Path
    start: int
    end: int
    line: int
    text: str
    indent: str  # of the line where it starts
    opens_line: bool  # only blanks stand before it

    def replaced(self, text: str) -> Edit:
        return Edit(self.path, self.start, self.end, text)

    def prefixed(self, text: str) -> Edit:
        return Edit(self.path, self.start, self.start, text)

    def suffixed(self, text: str) -> Edit:
        return Edit(self.path, self.end, self.end, text)

    def gap_replaced(self, following: "Span", text: str) -> Edit:
        """Replace what stands between this span and a later one."""
        return Edit(self.path, self.end, following.start, text)

    def holds(self, other: "Span") -> bool:
        return self.path == other.path and self.start <= other.start and other.end <= self.end

    def spelled_with(self, part: "Span", text: str) -> str:
        """Return this span's text with one part of it in other words."""
        before = self.text.encode(errors="surrogateescape")[: part.start - self.start].decode(errors="surrogateescape")
        return before + text + self.text[len(before) + len(part.text) :]
