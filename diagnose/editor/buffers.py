"""From the lines that were compiled to the lines in the editor, which may have been edited since."""

import difflib
import functools

from lsprotocol import types
from pygls.workspace import PositionCodec

from diagnose.model.evidence import Location

_BOM = "\ufeff"


def lines_of(text: str) -> list[str]:
    return text.removeprefix(_BOM).replace("\r\n", "\n").removesuffix("\n").split("\n")


class Buffer:
    """One file as it is now, beside the text that an inspection read."""

    def __init__(self, uri: str, text: str, compiled: str, codec: PositionCodec) -> None:
        self.uri = uri
        self.lines = lines_of(text)
        self._compiled = lines_of(compiled)
        self._codec = codec

    @functools.cached_property
    def is_as_compiled(self) -> bool:
        return self.lines == self._compiled

    @functools.cached_property
    def _moves(self) -> dict[int, int]:
        """Where each compiled line is now. One that was rewritten in place still counts; a deleted one does not."""
        moves: dict[int, int] = {}
        for _, start, end, new_start, new_end in difflib.SequenceMatcher(
            None, self._compiled, self.lines
        ).get_opcodes():
            moves.update(zip(range(start, end), range(new_start, new_end), strict=False))
        return moves

    def line_now(self, location: Location) -> int | None:
        """Return the line, from 0."""
        index = min(max(location.line, 1), len(self._compiled)) - 1
        return index if self.is_as_compiled else self._moves.get(index)

    def range_of(self, location: Location) -> types.Range | None:
        """Return the marked code, or all the code of its line when that has changed or no columns are known."""
        line = self.line_now(location)
        if line is None:
            return None
        text = self.lines[line]
        if location.column and location.end_column and text == location.text:
            return types.Range(self.position(line, location.column - 1), self.position(line, location.end_column - 1))
        return types.Range(self.position(line, len(text) - len(text.lstrip())), self.end_of(line))

    def position(self, line: int, characters: int) -> types.Position:
        """The editor may count a line's characters in UTF-8 or UTF-16 units."""
        text = self.lines[line] if line < len(self.lines) else ""
        return types.Position(line, self._codec.client_num_units(text[:characters]))

    def end_of(self, line: int) -> types.Position:
        return self.position(line, len(self.lines[line].rstrip()))
