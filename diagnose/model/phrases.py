"""Small pieces of English."""

from collections.abc import Sequence

_MOST_LISTED = 6


def count(number: int, singular: str, irregular: str = "") -> str:
    if irregular and number != 1:
        return f"{number:,} {irregular}"
    return f"{number:,} {plural(singular, number)}"


def plural(word: str, number: int) -> str:
    return word if number == 1 else f"{word}s"


def listed(items: Sequence[str], joiner: str = "and") -> str:
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {joiner} {items[-1]}"


def size(number: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if number >= scale:
            return f"{number / scale:.3g} {unit}"
    return f"{number:,.0f} B"


def first_few(items: Sequence[str]) -> str:
    if len(items) <= _MOST_LISTED:
        return listed(items)
    return listed([*items[: _MOST_LISTED - 1], f"{len(items) - _MOST_LISTED + 1} more"])
