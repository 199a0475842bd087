"""One change to the source or its build that may cure a finding, with all that is known against it."""

import itertools
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from diagnose.source.cuda.structure.spans import Edit, Span


class Proviso(NamedTuple):
    """A question for the compiler. The risk is absent if the source builds to the same code with these edits."""

    risk: str
    edits: tuple[Edit, ...]
    is_needed: bool = False  # if it fails, the edit is wrong for certain
    only_has_to_build: bool = False  # nvcc's code can differ from run to run, so it is compared only where needed


class Attempt(NamedTuple):
    words: str  # for exactly this change
    edits: tuple[Edit, ...] = ()
    flags: tuple[str, ...] = ()
    risk: str | None = None  # how it may change the program's meaning or break its build
    doubt: str | None = None  # why it is likely to be slower
    provisos: tuple[Proviso, ...] = ()
    risk_in_ptx: Callable[[str], str | None] | None = None  # looks at what the edited source compiled to
    flaw_in_ptx: Callable[[str], str | None] | None = None  # likewise, but what it finds rules the edit out
    is_part: bool = False  # other places are known to need another fix as well
    block: int | None = None  # the most threads that its shared memory has room for


def holds(condition: str, at: Span, risk: str) -> Proviso:
    """Ask whether a constant condition is true in every instance of the code, where the expression `at` stands."""
    opening = at.prefixed(f"(void(sizeof(char[({condition}) ? 1 : -1])), ")
    return Proviso(risk, (opening, _closing(condition, at)), only_has_to_build=True)


def folds(condition: str, at: Span, problem: str) -> Proviso:
    """Ask whether the optimiser can prove a condition, where the expression `at` stands."""
    opening = at.prefixed(f"(({condition}) ? void() : __trap(), ")
    return Proviso(problem, (opening, _closing(condition, at)), is_needed=True)


def _closing(condition: str, at: Span) -> Edit:
    """Equal edits count once, and another condition may close here too."""
    return at.suffixed(f"/* {zlib.crc32(ascii(condition).encode())} */)")


def overlap(edits: Iterable[Edit]) -> bool:
    """Two insertions at one place count too, since either may have to come first."""
    for one, other in itertools.pairwise(sorted(set(edits))):
        is_same_place = (one.start, one.end) == (other.start, other.end)
        order_matters = is_same_place and not one.stands_alone and not other.stands_alone
        if one.path == other.path and (one.end > other.start or order_matters):
            return True
    return False


def joined(parts: Sequence[Attempt], words: str = "") -> Attempt:
    return Attempt(
        words or ", and ".join(part.words for part in parts if part.words),
        edits=tuple(sorted({edit for part in parts for edit in part.edits})),
        flags=tuple(flag for part in parts for flag in part.flags),
        risk=next((part.risk for part in parts if part.risk), None),
        doubt=next((part.doubt for part in parts if part.doubt), None),
        provisos=tuple(dict.fromkeys(proviso for part in parts for proviso in part.provisos)),
        risk_in_ptx=next((part.risk_in_ptx for part in parts if part.risk_in_ptx), None),
        flaw_in_ptx=next((part.flaw_in_ptx for part in parts if part.flaw_in_ptx), None),
        block=max((part.block for part in parts if part.block), default=None),
    )
