"""What is known of a value that may be an address in a stack frame, and how instructions change it."""

from collections.abc import Callable
from typing import NamedTuple

from diagnose.sass.operands import Operand
from diagnose.sass.operation import Operation

Place = tuple[int, int]  # the number of the routine that owns the frame, and an offset in it
MOST_PLACES = 64
_OR, _AND = 0xFC, 0xC0  # LOP3 truth tables of the first two inputs
COPIES = frozenset({"MOV", "UMOV", "R2UR", "LDC", "ULDC", "LDCU"})
ADDITIONS = frozenset({"IADD", "IADD3", "UIADD3", "VIADD", "UVIADD"})
SELECTIONS = frozenset({"SEL", "USEL", "FSEL"})


class Pointer(NamedTuple):
    """With no places, the value is the base of the local window, or an unknown pointer converted with it."""

    places: frozenset[Place]
    varies: bool = False  # a run-time term was added
    generic: bool = False  # was converted to or from a generic address
    chosen: bool = False  # picked at run time among places, or between a place and another address
    passed: bool = False  # came into this routine as an argument
    steps: bool = False  # a loop advances it, so constants added later say nothing of where its object starts

    @property
    def is_fixed(self) -> bool:
        """Whether it is a plain local address that this routine made by adding constants."""
        return not (self.varies or self.generic or self.chosen or self.passed or self.steps)

    def moved(self, by: int) -> "Pointer":
        if not by:
            return self
        return Pointer(frozenset([(frame, offset + by) for frame, offset in self.places]), *self[1:])


WINDOW = Pointer(frozenset(), generic=True)
Lookup = Callable[[Operand], Pointer | None]
Held = Callable[[int], Pointer | None]  # by register number


def either(a: Pointer | None, b: Pointer | None, *, choice: bool = True) -> Pointer | None:
    """Return what a register holds when it has one of two values."""
    if a == b:
        return a
    if not (a and b and a.places and b.places):
        known = a if a and (a.places or not b) else b
        # A plain local address always has a local twin; only a generic one can stand beside a global one.
        return known._replace(chosen=True) if known and known.places and known.generic and choice else known
    if a.steps != b.steps:  # a loop that may not run at all
        return a if a.steps else b
    places = a.places | b.places
    varies = a.varies or b.varies
    chosen = a.chosen or b.chosen or (choice and a.places != b.places)
    if len(places) > MOST_PLACES:
        places, varies = a.places, True
    return Pointer(places, varies, a.generic or b.generic, chosen, a.passed or b.passed, a.steps or b.steps)


def total(terms: tuple[Operand, ...], value_of: Lookup, *, scaled: bool = False) -> Pointer | None:
    """Add up operands. `scaled` stands for a product that the instruction adds to them."""
    base = None
    constant = 0
    varies = scaled
    generic = False
    for term in terms:
        if term.kind == "number":
            constant += term.value
        elif term.kind not in ("P", "UP") and (term.mask or term.kind not in ("R", "UR")):
            value = value_of(term)
            if value is None:
                varies = True
            elif not value.places:
                generic = True
                varies = varies or value.varies
            elif term.negated:
                return None  # the distance between two addresses
            elif base:
                varies = True
            else:
                base = value
    if base is None:
        return Pointer(frozenset(), varies, True) if generic else None
    if (varies and not base.varies) or (generic and not base.generic):
        base = Pointer(base.places, base.varies or varies, base.generic or generic, *base[3:])
    return base if base.steps else base.moved(constant)


def result_of(operation: Operation, value_of: Lookup) -> Pointer | None:
    """Return what the instruction leaves in its first result register, if that may be an address."""
    name = operation.name
    opcode = operation.opcode
    sources = operation.sources
    if ".X" in opcode or not sources:  # the upper half of a 64-bit sum
        return None
    if name in ADDITIONS:
        return total(sources, value_of)
    if name in COPIES:
        return value_of(sources[0])
    if len(sources) < 3:
        return None
    a, b, c = sources[:3]
    if name in ("IMAD", "UIMAD"):
        if (b.kind == "number" and b.value == 1) or _is_zero(a) or _is_zero(b):
            return total((c,) if _is_zero(b) else (a, c), value_of)
        return total((c,), value_of, scaled=True)
    if name in ("LEA", "ULEA"):
        return total((b,), value_of, scaled=not _is_zero(a))
    if name in SELECTIONS:
        return either(value_of(a), value_of(b))
    if name in ("LOP3", "ULOP3") and len(sources) > 3 and _is_zero(c):
        if sources[3].value == _OR:  # an addition that cannot carry
            return total((a, b), value_of)
        if sources[3].value == _AND and b.kind == "number" and b.value < 0:  # alignment
            return value_of(a)
    if name in ("VIADDMNMX", "VIMNMX", "IMNMX"):
        return total((a, b), value_of, scaled=True)
    return None


def _is_zero(operand: Operand) -> bool:
    return operand.kind in ("R", "UR") and not operand.mask
