"""Styled text for a terminal, a pipe or a notebook. Whatever is put on a page stays text."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from diagnose.model.lazy import LazyModule

if TYPE_CHECKING:
    import html

    from rich import console as rich_console
    from rich import text as rich_text
else:
    html = LazyModule("html")
    rich_console = LazyModule("rich.console")
    rich_text = LazyModule("rich.text")

# Control characters could drive the terminal, and direction overrides could disguise source code.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
CAUSE_STYLES = {"spill": "red", "array": "yellow", "call": "magenta", "abi": "cyan", "unknown": "blue"}
CAUSE_LETTERS = {"spill": "S", "array": "A", "call": "C", "abi": "T", "unknown": "?"}
_CSS = {"red": "#d33", "yellow": "#b8860b", "magenta": "#b5b", "cyan": "#299", "blue": "#58d", "green": "#3a4"}

Piece = str | tuple[str, str]  # text, or text and a rich style


def visible(text: str) -> str:
    return text if text.isprintable() else _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


class Page:
    def __init__(self) -> None:
        self._lines: list[tuple[list[tuple[str, str]], int]] = []

    def line(self, *pieces: Piece, hang: int = 0) -> None:
        """Add a line. With `hang`, a terminal wraps it at word ends under that indent."""
        styled = [(piece, "") if isinstance(piece, str) else piece for piece in pieces]
        self._lines.append(([(visible(text), style) for text, style in styled], hang))

    def gap(self) -> None:
        if self._lines and self._lines[-1][0]:
            self.line()

    def trim(self) -> None:
        while self._lines and not self._lines[-1][0]:
            self._lines.pop()

    def table(self, heading: list[str], rows: Iterable[list[Piece]], left: Iterable[int] = (0,)) -> None:
        """Add columns, aligned right except for those in `left`."""
        cells = [
            [(title, "bold") for title in heading],
            *([(c, "") if isinstance(c, str) else c for c in row] for row in rows),
        ]
        widths = [max(len(row[i][0]) for row in cells) for i in range(len(heading))]
        left = set(left)
        for row in cells:
            padded = [
                (text.ljust(w) if i in left else text.rjust(w), style)
                for i, ((text, style), w) in enumerate(zip(row, widths, strict=True))
            ]
            self.line(*(piece for cell in padded for piece in ("  ", cell)))

    def plain(self) -> str:
        return "".join("".join([text for text, _ in pieces]).rstrip() + "\n" for pieces, _ in self._lines)

    def html(self) -> str:
        def span(text: str, style: str) -> str:
            rules = [
                f"color:{_CSS[word]}" if word in _CSS else "font-weight:bold" if word == "bold" else "opacity:.7"
                for word in style.split()
            ]
            return f'<span style="{";".join(rules)}">{html.escape(text)}</span>' if rules else html.escape(text)

        body = "\n".join("".join(span(*piece) for piece in pieces) for pieces, _ in self._lines)
        return f'<pre class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap">{body}</pre>'

    def show(self) -> None:
        """Print to a terminal, in colour."""
        console = rich_console.Console(highlight=False)
        lines = []
        for pieces, hang in self._lines:
            text = rich_text.Text.assemble(*pieces)
            if hang and len(text) > console.width > 2 * hang:
                first, *rest = text[hang:].wrap(console, console.width - hang)
                lines += [text[:hang] + first, *(rich_text.Text(" " * hang) + part for part in rest)]
            else:
                lines.append(text)
        console.print(rich_text.Text("\n").join(lines), soft_wrap=True)
