"""Sections built from machine code, with each distinct instruction word disassembled and parsed once.

nvdisasm's text of a bare word knows nothing of where the word stands. So branch targets, relocations and jump
tables are filled in here, from the cubin, as its listing would show them. Only the labels have other names.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from diagnose.binary import machine_code
from diagnose.binary.cubin import INSTRUCTION_BYTES, Relocation
from diagnose.binary.machine_code import MachineCode
from diagnose.model.errors import ToolError
from diagnose.sass import grammar, listing
from diagnose.sass.listing import Section
from diagnose.sass.operands import Operand
from diagnose.sass.operation import Decoder, Operation
from diagnose.toolchain import architectures
from diagnose.toolchain.disassembler import WORDS_ADDRESS

_INSTRUCTION = re.compile(r"\*/ +([^;\n]*)")
_LAST_NUMBER = re.compile(r"-?0x[0-9a-f]+(?!.*0x)")
_NEAR_WORDS = hex(WORDS_ADDRESS)[:6]
_REACH = 1 << 31


class _Branch(NamedTuple):
    """An instruction whose last operand is an address, relative to its own."""

    operation: Operation
    text_before_target: str
    distance: int


class Words:
    """What each of some instruction words means."""

    def __init__(self, words: Sequence[bytes], text: str, arch: str) -> None:
        """`text` is what nvdisasm printed for the words. Raise `ToolError` unless all of it is understood."""
        self._arch = arch
        self._decoder = Decoder(architectures.number(arch))
        texts = list(map(str.rstrip, _INSTRUCTION.findall(text)))
        if len(texts) != len(words):
            raise ToolError(f"nvdisasm printed {len(texts)} of {len(words)} instructions")
        operations = list(map(self._decode, texts))
        self._operations = dict(zip(words, operations, strict=True))
        self._branches: dict[bytes, _Branch] = {}
        for index, operation in enumerate(operations):
            if _NEAR_WORDS in operation.text:
                distance = operation.operands[-1].value - WORDS_ADDRESS - index * INSTRUCTION_BYTES
                if abs(distance) < _REACH:
                    self._branches[words[index]] = _Branch(operation, operation.text.rpartition("0x")[0], distance)

    def section(self, code: MachineCode) -> Section:
        words = code.words()
        section = Section(
            code.symbol,
            self._arch,
            complete=True,
            addresses=list(range(0, len(code.code), INSTRUCTION_BYTES)),
            operations=list(map(self._operations.__getitem__, words)),
            positions=[()] * len(words),
            labels={name: address // INSTRUCTION_BYTES for address, name in code.functions.items()},
            functions=list(code.functions.values()),
        )
        targets = _Targets(section, code)
        operations, branches = section.operations, self._branches
        for index in [index for index, word in enumerate(words) if word in branches]:
            operation, before, distance = branches[words[index]]
            target = targets[index * INSTRUCTION_BYTES + distance]
            operations[index] = operation.with_last_operand(f"{before}`({target.name})", target)
        for address, table in code.jump_tables.items():
            index = address // INSTRUCTION_BYTES
            labels = ",".join(targets[target].name for target in dict.fromkeys(table))
            operations[index] = self._decode(f'{operations[index].text} (*"BRANCH_TARGETS {labels}"*)')
        for relocation in code.relocations:
            index = relocation.offset // INSTRUCTION_BYTES
            operations[index] = self._decode(_relocated(operations[index].text, relocation, code, targets))
        listing.add_descriptor_reads(section)
        return section

    def _decode(self, text: str) -> Operation:
        try:
            return self._decoder.decode(text)
        except grammar.UnreadableError:
            raise ToolError(f"cannot read the instruction `{text[:200]}`") from None


class _Targets(dict[int, Operand]):
    """The operand that names each address of a section. Asking for a new one gives the section a label."""

    def __init__(self, section: Section, code: MachineCode) -> None:
        super().__init__({address: Operand("symbol", name=name) for address, name in code.functions.items()})
        self._labels = section.labels

    def __missing__(self, address: int) -> Operand:
        label = f".L_{address:04x}"
        if address >= 0:
            self._labels[label] = address // INSTRUCTION_BYTES
        operand = self[address] = Operand("symbol", name=label)
        return operand


def _relocated(text: str, relocation: Relocation, code: MachineCode, targets: _Targets) -> str:
    """Put a symbol in place of the number that stands for it."""
    place = relocation.symbol.name
    if relocation.addend and place == code.symbol:
        place = f"({place} + {targets[relocation.addend].name}@srel)"
    elif relocation.addend:
        place = f"({place} + {relocation.addend:#x})"
    return _LAST_NUMBER.sub(lambda _: f"{machine_code.RELOCATION_FORMS[relocation.kind]}({place})", text)
