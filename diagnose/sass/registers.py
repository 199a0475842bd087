"""Registers as bit numbers, so that a set of them is one integer."""

from collections.abc import Iterator

FIRST = {"R": 0, "P": 256, "UP": 264, "UR": 272}
COUNT = {"R": 256, "P": 8, "UP": 8, "UR": 256}
MASK = {file: (1 << COUNT[file]) - 1 << first for file, first in FIRST.items()}
GENERAL = MASK["R"]
PREDICATES = MASK["P"] | MASK["UP"]
ALL = sum(MASK.values())
ZERO = -1  # RZ, URZ, PT and UPT hold no value
STACK_POINTER = 1


def span(first: int, last: int) -> int:
    return (1 << last + 1) - (1 << first)


def members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def name(register: int) -> str:
    file = next(file for file, first in reversed(FIRST.items()) if register >= first)
    return f"{file}{register - FIRST[file]}"


def describe(mask: int) -> str:
    """Return `R0 R4-R9 P1`."""
    firsts = members(mask & ~(mask << 1))
    lasts = members(mask & ~(mask >> 1))
    return " ".join(name(a) if a == b else f"{name(a)}-{name(b)}" for a, b in zip(firsts, lasts, strict=True))
