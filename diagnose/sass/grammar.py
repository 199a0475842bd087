"""The lark parser for grammars/sass.lark."""

import functools

from lark import Lark, Token, Tree, UnexpectedInput

from diagnose.toolchain import shipped

_PIECES = ("line", "head", "operands", "ranges")


class UnreadableError(Exception):
    """A piece of a listing that the grammar does not describe."""


@functools.cache
def parser(starts: tuple[str, ...] = _PIECES) -> Lark:
    # The tables are built anew, which takes less time than nvdisasm's start. Lark's cache of them is a pickle.
    text = (shipped.GRAMMARS / "sass.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", start=list(starts), maybe_placeholders=False)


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
