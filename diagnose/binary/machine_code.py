"""A function's instruction words, with what the cubin says about them: callees, relocations and jump tables."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from diagnose.binary import attributes
from diagnose.binary.cubin import INSTRUCTION_BYTES, Cubin, FunctionFacts, Relocation

_WORD = re.compile(b".{%d}" % INSTRUCTION_BYTES, re.DOTALL)
# Bits 110 to 121 name the scoreboards that an instruction sets and waits for, and bits 105 to 108 count its stall.
# No listing shows them. These tables, by byte, make them "none" and one cycle.
_UNSCHEDULED = {
    13: bytes(byte & 0b0010_0001 | 0b1100_0010 for byte in range(256)),
    14: bytes([0b0000_1111]) * 256,
    15: bytes(byte & 0b1111_1100 for byte in range(256)),
}
# How a listing writes the relocations of linked code: either half of an address, or the target of a call.
RELOCATION_FORMS = {56: "32@lo", 57: "32@hi", 58: "`", 75: "`"}


class MachineCode(NamedTuple):
    symbol: str
    code: memoryview
    functions: dict[int, str]  # by address: the section's own function, and the callees placed after it
    relocations: list[Relocation]
    jump_tables: dict[int, tuple[int, ...]]  # from the address of each indirect branch to its targets

    @property
    def needs_listing(self) -> bool:
        """Code that is not linked yet has kinds of relocation that only nvdisasm can show. It also names damage."""
        if any(relocation.kind not in RELOCATION_FORMS for relocation in self.relocations):
            return True
        addresses = [*self.jump_tables, *(relocation.offset for relocation in self.relocations)]
        return max(addresses, default=0) >= len(self.code)

    def words(self) -> list[bytes]:
        """Return the instructions without their scheduling, so that those that read the same are equal."""
        code = bytearray(self.code)
        for byte, table in _UNSCHEDULED.items():
            code[byte::INSTRUCTION_BYTES] = code[byte::INSTRUCTION_BYTES].translate(table)
        return _WORD.findall(code)


def of(cubin: Cubin, facts: FunctionFacts) -> MachineCode:
    section = f".text.{facts.symbol}"
    return MachineCode(
        facts.symbol,
        cubin.section(section),
        cubin.functions_beside(facts),
        cubin.relocations(section),
        dict(_jump_tables(cubin.section(f".nv.info.{facts.symbol}"))) if facts.has_jump_tables else {},
    )


def _jump_tables(info: memoryview) -> Iterator[tuple[int, tuple[int, ...]]]:
    """A table is the branch's address, a word of flags, a count, and that many targets."""
    for _, words in attributes.records(info, frozenset({attributes.JUMP_TABLES})):
        at = 0
        while at + 3 <= len(words):
            end = at + 3 + words[at + 2]
            yield words[at], words[at + 3 : end]
            at = end
