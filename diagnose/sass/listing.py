"""A listing of nvdisasm or cuobjdump, read into sections of instructions."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from lark import Token, Tree

from diagnose.binary.line_table import Position, file_name
from diagnose.model import names
from diagnose.sass import effects, grammar, registers
from diagnose.sass.life_ranges import LifeRanges
from diagnose.sass.operation import Decoder, Operation
from diagnose.toolchain import architectures

_INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]{4,})\*/\s*([^;]*[^;\s])\s*;\s*(?:/\* 0x[0-9a-f]+ \*/\s*)?(// \|.*)?")
_LOCAL_LABEL = re.compile(r"\.L_\w+:")
_RANGES = re.compile(r"// [|+]")
_LOOKS_LIKE_CODE = re.compile(r"\s*/\*[0-9a-f]{4,}\*/\s*[^\s.]")
_UNNAMED = "(unnamed)"
LONGEST_LINE = 1 << 20


@dataclass
class Section:
    """The code of one `.text` section, as parallel lists."""

    symbol: str
    arch: str
    module: int = 0  # cuobjdump prints one cubin after another
    is_kernel: bool | None = None
    registers: int | None = None
    complete: bool = False  # whether the listing reaches the section's end
    addresses: list[int] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)
    positions: list[Position] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)  # to the index of the instruction that follows
    functions: list[str] = field(default_factory=list)  # the labels that start a function
    unparsed: list[str] = field(default_factory=list)

    @property
    def is_cut_short(self) -> bool:
        """A function ends with a branch to itself and padding. A pasted excerpt has no name, and no end to miss."""
        last = next((op.name for op in reversed(self.operations) if op.name != "NOP"), "")
        return (
            not self.complete and self.symbol != _UNNAMED and not (last == "BRA" and self.operations[-1].name == "NOP")
        )


def read(text: str, arch: str = "", *, use_marks: bool = True) -> Iterator[Section]:
    """Yield each section of a listing. `use_marks` lets the marks of `-plr` replace our model of the opcodes."""
    return _Reader(arch, use_marks).sections(text)


class _Reader:
    def __init__(self, arch: str, use_marks: bool) -> None:
        self._use_marks = use_marks
        self._module = 0
        self._section: Section | None = None
        self._finished: list[Section] = []
        self._ranges = LifeRanges()
        self._lines: dict[str, tuple[str, str] | Position] = {}
        self._position: Position = ()
        self._position_set_at = -1
        self._last_label = ""
        self._previous_ends: tuple[Position, Position] = ((), ())
        self._set_architecture(arch)

    def _set_architecture(self, arch: str) -> None:
        self._arch = arch
        self._decoder = Decoder(architectures.number(arch or architectures.DEFAULT))
        self._by_text: dict[str, Operation] = {}

    def sections(self, text: str) -> Iterator[Section]:
        match_instruction = _INSTRUCTION.fullmatch
        for line in text.splitlines():
            section = self._section
            head, _, tail = line.partition("*/")
            # Most lines repeat an earlier one but for the address.
            if section and (operation := self._by_text.get(tail)) and head[:10] == "        /*":
                try:
                    section.addresses.append(int(head[10:], 16))
                except ValueError:
                    section.unparsed.append(line.strip())
                    continue
                section.operations.append(operation)
                section.positions.append(self._position)
                continue
            try:
                if len(line) > LONGEST_LINE:
                    raise grammar.UnreadableError(line)
                if tail and (match := match_instruction(line)):
                    self._instruction(match, tail)
                else:
                    self._other_line(line)
            except grammar.UnreadableError:
                self._unreadable(line)
            if self._finished:
                yield from self._finished
                self._finished.clear()
        self._close()
        yield from self._finished

    def _unreadable(self, line: str) -> None:
        """Text between functions (a prompt, a warning, PTX, data) is not code; text inside one is reported."""
        section = self._section
        if _LOOKS_LIKE_CODE.match(line):
            (section or self._open("")).unparsed.append(" ".join(line.split())[:200])
        elif section and section.operations and not section.complete:
            section.unparsed.append(" ".join(line.split())[:200])

    def _instruction(self, match: re.Match[str], tail: str) -> None:
        address, text, ranges = match.groups()
        section = self._section or self._open("")
        operation = self._by_text.get(text) or self._decoder.decode(text)
        self._by_text[text if ranges or tail[-1] != ";" else tail] = operation
        if ranges and self._use_marks:
            operation = self._ranges.apply(ranges, operation)
        section.addresses.append(int(address, 16))
        section.operations.append(operation)
        section.positions.append(self._position)

    def _other_line(self, line: str) -> None:
        section = self._section
        text = line.strip()
        if "// " in text and (ranges := _RANGES.search(text)):
            is_heading = text.startswith("// |") and not (section and section.operations)
            if is_heading:
                with contextlib.suppress(grammar.UnreadableError):
                    self._ranges.read_heading(text)
            text = text[: ranges.start()].rstrip()
        if not text or text.startswith("/* 0x"):
            return
        if _LOCAL_LABEL.fullmatch(text):
            meaning: tuple[str, str] | Position = ("label", text[:-1])
        else:
            meaning = self._lines.get(text) or self._lines.setdefault(text, _meaning(grammar.parse(text, "line")))
        match meaning:
            case (str(kind), str(argument)):
                self._structure(kind, argument)
            case _:
                self._add_position(meaning)

    def _add_position(self, places: Position) -> None:
        """`-gi` prints one link of the inline chain a line, each starting where the last one ended."""
        count = len(self._section.operations) if self._section else 0
        continues = self._position_set_at == count and self._position[-1:] == places[:1]
        self._position = self._position + places[1:] if continues else places
        self._position_set_at = count

    def _structure(self, kind: str, argument: str) -> None:
        section = self._section
        first, _, rest = argument.partition(",")
        if kind == "label" and section:
            section.labels[argument] = len(section.operations)
            if argument in section.functions:
                self._position = ()  # a callee without line records must not inherit its neighbour's
            section.complete = section.complete or argument == self._last_label
        elif kind == ".section":
            self._close()
            if first.startswith(".text."):
                self._open(first.removeprefix(".text.")).is_kernel = False
        elif kind == "function":
            self._open(argument)
        elif kind == "end" and section:
            section.complete = True
            self._close()
        elif kind in ("architecture", ".target", ".headerflags", ".elftype"):
            self._module_header(kind, argument)
        elif kind == ".type" and section and rest.strip() == "@function" and not section.complete:
            section.functions.append(first)
        elif kind == ".size" and section and first == section.symbol:
            self._last_label = rest.strip(" (").partition(" ")[0]
        elif kind == ".other" and section and first == section.symbol:
            section.is_kernel = "STO_CUDA_ENTRY" in rest
        elif kind == ".sectioninfo" and section and (count := re.search(r"SHI_REGISTERS=(\d{1,3})\b", argument)):
            section.registers = int(count[1])

    def _module_header(self, kind: str, argument: str) -> None:
        if kind in ("architecture", ".elftype"):
            self._close()
            self._module += 1
            self._previous_ends = ((), ())
        named = re.search(r"(?:\bsm_|\bEF_CUDA_SM)(\d{2,3}[af]?)\b", argument)
        if named and not (kind == ".headerflags" and self._section):
            self._close()
            if f"sm_{named[1]}" != self._arch:
                self._set_architecture(f"sm_{named[1]}")

    def _open(self, symbol: str) -> Section:
        self._close()
        self._section = Section(symbol or _UNNAMED, self._arch, self._module)
        self._position = ()
        self._position_set_at = -1
        self._last_label = ""
        return self._section

    def _carry_position(self, section: Section) -> None:
        """nvdisasm prints a line only when it changes, even from one function to the next."""
        positions = section.positions
        first, last = self._previous_ends
        known = next((index for index, position in enumerate(positions) if position), None)
        # A function with no record at all has no line info, unless it is another instance of a one-line template.
        is_instance = first == last and not names.is_helper(section.symbol)
        if last and positions and not positions[0] and (known or is_instance):
            positions[: known or len(positions)] = [last] * (known or len(positions))
        self._previous_ends = (positions[0], positions[-1]) if positions else ((), ())

    def _close(self) -> None:
        if self._section:
            self._carry_position(self._section)
            add_descriptor_reads(self._section)
            self._finished.append(self._section)
        self._section = None


def add_descriptor_reads(section: Section) -> None:
    """From sm_80 to sm_89, a global access reads a pair of uniform registers that the text does not show."""
    offset = architectures.lookup(section.arch or architectures.DEFAULT).hidden_descriptor
    if offset is None:
        return
    operations = section.operations
    pair = 0
    for index, operation in enumerate(operations):
        if operation.name == "ULDC" and operation.operands and operation.operands[-1].is_constant(0, offset):
            pair = operation.writes
        elif (
            ".E" in operation.opcode
            and operation.name in effects.DESCRIBED
            and not operation.reads & registers.MASK["UR"]
        ):
            operations[index] = operation._replace(reads=operation.reads | pair)


def _meaning(tree: Tree[Token]) -> tuple[str, str] | Position:
    found = grammar.tokens(tree)
    if tree.data == "position":
        places = [grammar.tokens(place) for place in grammar.subtrees(tree)]
        return tuple((file_name(place["STRING"][0][1:-1]), int(place["DIGITS"][0][:9])) for place in places)
    if tree.data == "label":
        return "label", found["LABEL"][0][:-1]
    kind = "end" if "END_OF_FUNCTION" in found else found.get("DIRECTIVE", [str(tree.data)])[0]
    return kind, found.get("REST", [""])[0].strip()
