"""One instruction's text, parsed. Instructions with the same text share one `Operation`."""

import functools
from typing import NamedTuple

from diagnose.sass import effects, grammar, operands
from diagnose.sass.operands import Operand

ALWAYS = 0
NEVER = -1
LOCAL = frozenset({"STL", "LDL"})
SPILL_MARK = "SpillRefill"


class Operation(NamedTuple):
    text: str
    opcode: str  # with its modifiers: LDL.LU.64
    name: str  # without them: LDL
    guard: int  # ALWAYS, NEVER, or twice the predicate's number, plus one if negated: `guard ^ 1` is its opposite
    operands: tuple[Operand, ...]
    results: int  # how many of the operands, from the first, are written
    reads: int
    writes: int
    annotation: str

    @property
    def sources(self) -> tuple[Operand, ...]:
        return self.operands[self.results :]

    @property
    def compact_text(self) -> str:
        return self.text.partition("(*")[0].rstrip() if self.annotation else self.text

    @property
    def address(self) -> Operand | None:
        for operand in self.operands:
            if operand.kind == "memory":
                return operand
        return None

    @property
    def access_bytes(self) -> int:
        return effects.access_bytes(self.opcode)

    def with_last_operand(self, text: str, operand: Operand) -> "Operation":
        """Return the same instruction with another target. `_replace` would take three times as long."""
        found = (*self.operands[:-1], operand)
        return Operation(text, self.opcode, self.name, self.guard, found, self.results, self.reads, self.writes, "")


@functools.cache
def _head(text: str) -> tuple[str, str, int, int]:
    """Return the opcode, its name, the guard, and the register that the guard reads."""
    found = grammar.tokens(grammar.parse(text, "head"))
    (opcode,) = found["OPCODE"]
    name = opcode.partition(".")[0]
    if "REGISTER" not in found:
        return opcode, name, ALWAYS, 0
    (predicate,) = operands.parse(found["REGISTER"][0])
    negated = "NOT" in found
    if not predicate.mask:  # PT
        return opcode, name, NEVER if negated else ALWAYS, 0
    return opcode, name, 2 * predicate.register + negated, predicate.mask


class Decoder:
    """Parses the instructions of one architecture, and remembers what it has seen."""

    def __init__(self, sm: int) -> None:
        self._sm = sm
        self._pieces: dict[str, tuple[tuple[Operand, ...], str, str]] = {}
        self._plans: dict[str, effects.Plan] = {}

    def decode(self, text: str) -> Operation:
        end = text.find(" ", text.find(" ") + 1 if text[0] == "@" else 0)
        opcode, name, guard, reads = _head(text[:end] if end > 0 else text)
        found: tuple[Operand, ...] = ()
        shape = opcode
        annotation = ""
        if end > 0:
            for piece in text[end + 1 :].split(", "):
                some, kinds, annotation = self._pieces.get(piece) or self._piece(piece)
                found += some
                shape += kinds
        plan = self._plans.get(shape)
        if plan is None:
            plan = self._plans[shape] = effects.plan(opcode, found, self._sm)
        results, written, read, wide, by_value = plan
        writes = 0
        for position, spread in written:
            writes |= found[position].mask * spread
        for position, spread in read:
            reads |= found[position].mask * spread
        for position in wide:
            reads |= found[position].upper
        if by_value:
            reads, writes = by_value(opcode, found, reads, writes)
        return Operation(text, opcode, name, guard, found, results, reads, writes, annotation)

    def _piece(self, piece: str) -> tuple[tuple[Operand, ...], str, str]:
        parsed = operands.parse(piece)
        some = tuple([operand for operand in parsed if operand.kind != "annotation"])
        annotation = " ".join([operand.name for operand in parsed[len(some) :]])
        kinds = "".join([" pair" if operand.is_pair else f" {operand.kind}" for operand in some])
        result = self._pieces[piece] = some, kinds, annotation
        return result
