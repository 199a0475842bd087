"""The lark parser for grammars/sass.lark."""

import contextlib
import functools
import os
from pathlib import Path

from lark import Lark, Token, Tree, UnexpectedInput

from diagnose.toolchain import shipped


class UnreadableError(Exception):
    """A piece of a listing that the grammar does not describe."""


@functools.cache
def parser() -> Lark:
    # Lark's tables are a pickle, so they are kept in the user's own folder and not in the shared temporary one.
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "why-local")
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return Lark(
        (shipped.GRAMMARS / "sass.lark").read_text(encoding="utf-8"),
        parser="lalr",
        start=["line", "head", "operands", "ranges"],
        maybe_placeholders=False,
        cache=os.access(folder, os.W_OK) and str(folder / "sass.lalr"),
    )


def parse(text: str, start: str) -> Tree[Token]:
    try:
        return parser().parse(text, start)
    except UnexpectedInput:
        raise UnreadableError(text) from None


def tokens(tree: Tree[Token]) -> dict[str, list[str]]:
    """Return the texts of a node's own tokens, by terminal."""
    found: dict[str, list[str]] = {}
    for child in tree.children:
        if isinstance(child, Token):
            found.setdefault(child.type, []).append(str(child))
    return found


def subtrees(tree: Tree[Token]) -> list[Tree[Token]]:
    return [child for child in tree.children if isinstance(child, Tree)]
