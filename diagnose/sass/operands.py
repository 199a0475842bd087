"""Operand text to operands.

`[R4+0x10]` and `[R9+0x24]` differ only in their numbers. The grammar parses each such shape once, with the
numbers replaced by their positions, and the result is filled in for every operand of that shape.
"""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from lark import Token, Tree

from diagnose.sass import grammar, registers
from diagnose.sass.registers import ZERO

_VARIABLE_PART = re.compile(
    r"""( (?<=0x)[0-9a-f]+                                   # HEX
        | (?<=[RP])\d+\b                                     # REGISTER
        | (?<=[`a-z]\()[^",;]+(?=\))                         # SYMBOL
        | (?<=\(\*")[^"]+                                    # NOTE
        | (?<![\w.{,=])\d+(?:\.\d+)?(?:e[+-]\d+)?(?![\w@.])  # DECIMAL
        )""",
    re.VERBOSE,
)


class Operand(NamedTuple):
    kind: str  # R, UR, P, UP, number, real, constant, memory, symbol, name, annotation, or a descriptor's own name
    register: int = ZERO  # the register itself, or the first one of an address
    mask: int = 0  # every register that the text shows
    value: int = 0  # a number, or the offset in an address
    negated: bool = False
    name: str = ""  # a symbol, a special register, a real number as printed, or a register's suffixes
    bank: int = -1
    second: int = ZERO  # the other register of `[R0+UR7]`
    upper: int = 0  # further registers that an address reads if the instruction makes it 64 bits wide

    @property
    def is_pair(self) -> bool:
        """Whether the text itself shows a pair of general registers, as `R2.64` does."""
        return self.kind == "R" and self.mask.bit_count() > 1

    def is_constant(self, bank: int, offset: int) -> bool:
        return self.bank == bank and self.value == offset and not self.mask


_Filler = Callable[[list[str]], Operand]


def parse(text: str) -> tuple[Operand, ...]:
    """Parse what stands between two commas: one operand as a rule, and any annotation after it."""
    parts = _VARIABLE_PART.split(text)
    values = parts[1::2]
    try:
        return tuple([fill(values) for fill in _fillers(*parts[::2])])
    except (ValueError, IndexError):
        raise grammar.UnreadableError(text) from None


@functools.cache
def _fillers(*fixed: str) -> list[_Filler]:
    shape = "".join(f"{text}{position}" for position, text in enumerate(fixed[:-1])) + fixed[-1]
    return [
        _FILLER_MAKERS.get(node.data, _address)(node) for node in grammar.subtrees(grammar.parse(shape, "operands"))
    ]


def _register_number(file: str, digits: str) -> int:
    if int(digits) >= registers.COUNT[file]:
        raise ValueError(f"there is no register {file}{digits}")
    return registers.FIRST[file] + int(digits)


def _register(node: Tree[Token]) -> _Filler:
    found = grammar.tokens(node)
    (text,) = found["REGISTER"]
    negated = "MINUS" in found or "NOT" in found
    file = text.rstrip("0123456789ZT")
    suffixes = "".join(found.get("SUFFIX", ()))
    if text[-1] in "ZT":
        zero = Operand(file, negated=negated, name=suffixes)
        return lambda _: zero
    position = int(text.removeprefix(file))
    width = 0b11 if ".64" in suffixes or "F32x2" in suffixes else 0b1

    def fill(values: list[str]) -> Operand:
        register = _register_number(file, values[position])
        return Operand(file, register, width << register, 0, negated, suffixes)

    return fill


def _number(node: Tree[Token]) -> _Filler:
    found = grammar.tokens(node)
    position = int(found["HEX"][0].removeprefix("0x"))
    sign = -1 if "MINUS" in found else 1

    def fill(values: list[str]) -> Operand:
        value = sign * int(values[position], 16)
        # `VIADD R1, R1, 0xfffffff0` subtracts 16.
        if 1 << 31 <= value < 1 << 32:
            value -= 1 << 32
        return Operand("number", value=value)

    return fill


def _as_printed(node: Tree[Token]) -> _Filler:
    kind = str(node.data)
    position = int(str(node.children[-1]))
    negated = "MINUS" in grammar.tokens(node)
    return lambda values: Operand(kind, negated=negated, name=values[position])


def _name(node: Tree[Token]) -> _Filler:
    fixed = Operand("name", name="".join(map(str, node.children)))
    return lambda _: fixed


def _address(node: Tree[Token]) -> _Filler:
    found = grammar.tokens(node)
    kind = found["DESCRIPTOR"][0].rstrip("[") if "DESCRIPTOR" in found else str(node.data)
    fillers = [_FILLER_MAKERS[child.data](child) for child in grammar.subtrees(node)]
    # `c[bank][…]` and `desc[UR4][…]` open with a part that is not added to the address.
    prefix = fillers.pop(0) if "NEXT_BRACKET" in found else None
    kind = "memory" if kind == "described" else kind
    negated = "MINUS" in found or "NOT" in found

    def fill(values: list[str]) -> Operand:
        terms = [filler(values) for filler in fillers]
        first = second = ZERO
        mask = offset = upper = 0
        name = ""
        bank = -1
        for term in terms:
            offset += term.value
            if term.kind == "symbol":
                name = term.name
            elif term.mask:
                if first == ZERO:
                    first = term.register
                else:
                    second = term.register
                mask |= term.mask
                # `[R2.U32+UR4]` has a 64-bit base in UR4; in `[R2.64+UR4]` the base is R2.
                if term.name != ".U32" and not (term.kind == "UR" and terms[0].name == ".64" and mask == term.mask):
                    upper |= 2 << term.register
        if prefix:
            opening = prefix(values)
            bank = opening.value if opening.kind == "number" else -1
            mask |= opening.mask * 0b11
        return Operand(kind, first, mask, offset, negated, name, bank, second, upper)

    return fill


_FILLER_MAKERS: dict[str, Callable[[Tree[Token]], _Filler]] = {
    "register": _register,
    "number": _number,
    "real": _as_printed,
    "symbol": _as_printed,
    "annotation": _as_printed,
    "name": _name,
}
