"""The columns that `nvdisasm -plr` prints beside each instruction."""

import re

from lark import Token

from diagnose.sass import grammar, registers
from diagnose.sass.operation import Operation

_FILES = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}
# -plr leaves out a call's arguments, and the predicates behind `PR`. It has no columns from UR63 up.
_INCOMPLETE = frozenset({"CALL", "RET", "P2R", "R2P", "UP2UR", "UR2UP"})
NOT_SHOWN = registers.MASK["UR"] & -(1 << registers.FIRST["UR"] + 63)
_MARK = re.compile(r"[\^vx]")


def _columns(text: str) -> list[tuple[int, str]]:
    """Return each column's cells, with where they start in `text`."""
    cells = grammar.parse(text, "ranges").children
    return [(token.start_pos or 0, str(token)) for token in cells if isinstance(token, Token)]


class LifeRanges:
    """Learns from a table's heading which register stands in which place, then reads the marks of each row."""

    def __init__(self) -> None:
        self._files: list[str] = []
        self._upper_digits: list[str] = []
        self._register_at: dict[int, int] = {}

    def read_heading(self, text: str) -> None:
        columns = _columns(text)
        if any(cells.strip() in _FILES for _, cells in columns):
            self._files = [_FILES.get(cells.strip(), "") for _, cells in columns]
            self._upper_digits = []
            self._register_at = {}
        elif "#" not in text:
            self._upper_digits.append(text)  # a narrow table writes each number downwards
        else:
            for file, (start, cells) in zip(self._files, columns, strict=False):
                numbers = list(re.finditer(r"\d+", cells))
                is_narrow = len(numbers) == 1
                for number in re.finditer(r"\d", cells) if is_narrow else numbers:
                    at = start + number.end() - 1
                    above = "".join(row[at : at + 1].strip() for row in self._upper_digits) if is_narrow else ""
                    digits = above + number[0]
                    if file and digits.isdecimal() and int(digits) < registers.COUNT[file]:
                        self._register_at[at] = registers.FIRST[file] + int(digits)

    def apply(self, text: str, operation: Operation) -> Operation:
        """Return the operation with the effects that its row shows."""
        if operation.name in _INCOMPLETE or not (marks := self.marks(text)):
            return operation
        reads, writes = marks
        return operation._replace(
            reads=reads | operation.reads & NOT_SHOWN, writes=writes | operation.writes & NOT_SHOWN
        )

    def marks(self, text: str) -> tuple[int, int] | None:
        """Return the registers that a row reads and writes, or None if the heading does not explain it."""
        reads = writes = 0
        for mark in _MARK.finditer(text):
            if (register := self._register_at.get(mark.start())) is None:
                return None
            if mark[0] in "vx":
                reads |= 1 << register
            if mark[0] in "^x":
                writes |= 1 << register
        return (reads, writes) if self._register_at else None
