"""What a cubin says of its functions, read without a disassembler."""

import functools
import hashlib
import math
import re
import struct
from collections import defaultdict
from typing import NamedTuple

from diagnose.binary import attributes
from diagnose.inputs import elf
from diagnose.model import names
from diagnose.model.errors import InputError
from diagnose.model.evidence import CalleeKind
from diagnose.toolchain import architectures, ptxas, tools

INSTRUCTION_BYTES = 16
_SYMBOL = struct.Struct("<IBBHQ8x")
_RELOCATION_LAYOUTS = {".rela": struct.Struct("<QIIq"), ".rel": struct.Struct("<QII")}
_FUNCTION = 2
_KERNEL = 0x10
_HASH_LENGTH = 16
_NEW_ABI = 8
_FILE_TYPE_AT = 16
_RELOCATABLE = 1
_OLD_ARCH_SPECIFIC = 0x800
# The low 12 bits of an instruction are its opcode: 0x387 and 0x987 are STL, 0x983 is LDL.
_LOW_BYTES = bytes({0x87: 0b01, 0x83: 0b10}.get(byte, 0) for byte in range(256))
_HIGH_NIBBLES = bytes({0x3: 0b01, 0x9: 0b11}.get(byte & 0xF, 0) for byte in range(256))
# MOV, IADD3, LEA, LOP3, IMAD, IADD and VIADD, but not from a constant. The third byte is the result's register.
_ARITHMETIC = frozenset({0x02, 0x10, 0x11, 0x12, 0x24, 0x35, 0x36})
_FROM_CONSTANT = (0x6, 0xA)
_PER_CUBIN = frozenset({attributes.FRAME_SIZE, attributes.MIN_STACK_SIZE, attributes.REGISTER_COUNT})
_PER_FUNCTION = frozenset(
    {
        attributes.MAX_THREADS,
        attributes.REQUIRED_THREADS,
        attributes.REGISTER_CAP,
        attributes.ANNOTATIONS,
        attributes.JUMP_TABLES,
    }
)


class Symbol(NamedTuple):
    name: str
    kind: int
    other: int
    section: int
    value: int


class Relocation(NamedTuple):
    """A place that the linker or the driver fills in with a symbol's address."""

    offset: int
    kind: int
    symbol: Symbol
    addend: int


class FunctionFacts(NamedTuple):
    """One `.text` section. A listing leaves most of these unknown."""

    symbol: str
    symbol_index: int = 0  # as `nvdisasm -fun` wants it
    is_kernel: bool = True
    instructions: int = 0
    local_accesses: int = 0
    registers: int | None = None
    frame_bytes: int = 0
    moves_stack: bool = False  # `alloca` does so with no frame, and may need no STL or LDL
    stack_bytes: int | None = None
    unbounded_stack: bool = False
    register_cap: int | None = None
    max_threads: int | None = None
    has_fixed_block: bool = False  # of exactly `max_threads`
    shared_bytes: int = 0
    spill_marks: frozenset[int] = frozenset()
    has_jump_tables: bool = False
    marks_are_kept: bool = False  # some function beside it has marks, so the same compiler would have marked its own
    code_hash: str | None = None  # only where it uses local memory

    @property
    def uses_local_memory(self) -> bool:
        return bool(self.local_accesses or self.frame_bytes or self.moves_stack or self.spill_marks)


class Toolchain(NamedTuple):
    release: str = ""
    options: tuple[str, ...] = ()
    debug: bool = False
    front_end: str = ""  # "triton" or "cutile", where the cubin itself shows it

    @property
    def is_separate(self) -> bool:
        return "-c" in self.options or "--compile-only" in self.options


def _moves_stack(raw: bytes) -> bool:
    starts = (found.start() * INSTRUCTION_BYTES for found in re.finditer(b"\x01", raw[2::INSTRUCTION_BYTES]))
    return any(raw[at] in _ARITHMETIC and raw[at + 1] & 0xF not in _FROM_CONSTANT for at in starts)


def _count_local_accesses(raw: bytes) -> int:
    low = int.from_bytes(raw[0::INSTRUCTION_BYTES].translate(_LOW_BYTES), "little")
    high = int.from_bytes(raw[1::INSTRUCTION_BYTES].translate(_HIGH_NIBBLES), "little")
    return (low & high).bit_count()


class Cubin:
    def __init__(self, data: bytes | memoryview) -> None:
        if not elf.is_cubin(data):
            raise InputError("truncated or corrupt: not a cubin")
        self.data = data
        self._elf = elf.Elf(data)
        note = self.section(".note.nv.tkinfo").tobytes().decode(errors="replace")
        # A linked cubin has a note from the linker, and one from ptxas for each object.
        commands = [text.split() for text in dict.fromkeys(note.split("\0")) if "-arch " in text]
        self.arch = self._architecture(commands[0] if commands else [])
        assemblies = [ptxas.code_options(words) for words in commands if "-cpu-arch" not in words] or [[]]
        old_release = f"{self._elf.version // 10}.{self._elf.version % 10}" if self._elf.abi < _NEW_ABI else ""
        options = [option for option in assemblies[0] if all(option in others for others in assemblies)]
        optimised = any(re.fullmatch(r"--?dopt=on|-O=?[1-3]", option) for option in options)
        debug = ".nv_debug_info_reg_sass" in self._elf.named and not optimised
        self.toolchain = Toolchain(tools.release_in(note) or old_release, tuple(options), debug, self._front_end(note))
        self._has_one_release = len({tools.release_in(text) for text in note.split("\0")} - {""}) == 1
        self.is_relocatable = data[_FILE_TYPE_AT] == _RELOCATABLE

    def section(self, name: str) -> memoryview:
        return self._elf.contents(self._elf.named.get(name))

    def _front_end(self, note: str) -> str:
        if ".nv.tileir.debug_line" in self._elf.named:
            return "cutile"
        return "triton" if "ptxas-blackwell" in note else ""  # its name for the copy that it ships

    def _architecture(self, tool_words: list[str]) -> str:
        flags = self._elf.flags
        is_new = self._elf.abi >= _NEW_ABI
        sm = flags >> 8 & 0xFF if is_new else flags & 0xFF
        if sm < 10:
            raise InputError("corrupt: the cubin names no architecture")
        specific = [word for word in tool_words if word in (f"sm_{sm}a", f"sm_{sm}f")]
        if specific:
            return specific[0]
        return f"sm_{sm}a" if not is_new and flags & _OLD_ARCH_SPECIFIC else f"sm_{sm}"

    @functools.cached_property
    def symbols(self) -> list[Symbol]:
        table = self.section(".symtab")
        strings = self.section(".strtab").tobytes()
        if len(table) % _SYMBOL.size:
            raise InputError("corrupt: the symbol table is cut short")
        return [Symbol(elf.string_at(strings, at), info & 0xF, *rest) for at, info, *rest in _SYMBOL.iter_unpack(table)]

    @functools.cached_property
    def functions(self) -> list[FunctionFacts]:
        if problem := architectures.too_old(self.arch):
            raise InputError(problem)
        stated: dict[int, dict[int, int]] = defaultdict(dict)
        for attribute, words in attributes.records(self.section(".nv.info"), _PER_CUBIN):
            stated[words[0]][attribute] = words[-1]
        # Linked code can hold several functions of one name.
        indices = {(s.name, s.section): index for index, s in enumerate(self.symbols) if s.kind == _FUNCTION}
        functions = []
        for number, section in enumerate(self._elf.sections):
            if section.name.startswith(".text."):
                index = indices.get((section.name.removeprefix(".text."), elf.index_in_symbols(number)))
                if index is None:
                    raise InputError(f"corrupt: section {section.name} has no symbol")
                functions.append(self._facts(section, index, stated[index]))
        self._check_holds_all(functions)
        if self._has_one_release and any(facts.spill_marks for facts in functions):
            return [facts._replace(marks_are_kept=True) if facts.local_accesses else facts for facts in functions]
        return functions

    def _check_holds_all(self, functions: list[FunctionFacts]) -> None:
        """Damage that hides a function would make the cubin look clean."""
        if ".symtab" not in self._elf.named:
            raise InputError("corrupt: the symbol table is missing")
        read = {self.symbols[facts.symbol_index].section for facts in functions if facts.instructions}
        for symbol in self.symbols:
            if symbol.kind == _FUNCTION and symbol.section and symbol.section not in read:
                raise InputError(f"corrupt: the code of {symbol.name} is missing")

    def _facts(self, section: elf.Section, index: int, stated: dict[int, int]) -> FunctionFacts:
        symbol = self.symbols[index]
        code = self._elf.contents(section).tobytes()
        if len(code) % INSTRUCTION_BYTES:
            raise InputError(f"corrupt: {section.name} does not hold whole instructions")
        marks: set[int] = set()
        limits: dict[int, int] = {}
        for attribute, words in attributes.records(self.section(f".nv.info.{symbol.name}"), _PER_FUNCTION):
            if attribute == attributes.ANNOTATIONS:
                marks.update(
                    at for kind, at in zip(words[::2], words[1::2], strict=False) if kind == attributes.SPILL_REFILL
                )
            else:
                limits[attribute] = math.prod(words[:3])  # a block has three extents
        stack = stated.get(attributes.MIN_STACK_SIZE)
        shared = self._elf.named.get(f".nv.shared.{symbol.name}")
        # Once linked, the section of a kernel's shared memory starts with the part that the driver reserves.
        holds_reserved = architectures.number(self.arch) >= 90 and not self._elf.is_relocatable
        reserved = architectures.lookup(self.arch).shared_reserved if holds_reserved else 0
        facts = FunctionFacts(
            symbol=symbol.name,
            symbol_index=index,
            is_kernel=bool(symbol.other & _KERNEL),
            instructions=len(code) // INSTRUCTION_BYTES,
            local_accesses=_count_local_accesses(code),
            registers=stated.get(attributes.REGISTER_COUNT) or section.info >> 24 or None,
            frame_bytes=stated.get(attributes.FRAME_SIZE, 0),
            moves_stack=stack != 0 and _moves_stack(code),  # code with no stack at all may use R1 for anything
            stack_bytes=None if stack == attributes.UNBOUNDED else stack,
            unbounded_stack=stack == attributes.UNBOUNDED,
            register_cap=limits.get(attributes.REGISTER_CAP),
            has_fixed_block=attributes.REQUIRED_THREADS in limits,
            max_threads=limits.get(attributes.REQUIRED_THREADS) or limits.get(attributes.MAX_THREADS),
            shared_bytes=max(0, shared.size - reserved) if shared else 0,
            spill_marks=frozenset(marks),
            has_jump_tables=attributes.JUMP_TABLES in limits,
        )
        return facts._replace(code_hash=self._code_hash(facts, code)) if facts.uses_local_memory else facts

    def _code_hash(self, facts: FunctionFacts, code: bytes) -> str:
        """It covers what the function does with its frame, and no line or path."""
        relocations = self.relocations(f".text.{facts.symbol}")
        targets = sorted((found.offset, names.stable(names.demangle(found.symbol.name))) for found in relocations)
        digest = hashlib.sha256(code)
        digest.update(ascii((architectures.number(self.arch), facts.frame_bytes, targets)).encode())
        return digest.hexdigest()[:_HASH_LENGTH]

    def parameter_offsets(self, symbol: str) -> list[int]:
        """Return where each parameter of a kernel starts, from the first."""
        wanted = frozenset({attributes.PARAMETER, attributes.LARGE_PARAMETER})
        found = attributes.records(self.section(f".nv.info.{symbol}"), wanted)
        return sorted(words[1] >> 16 for _, words in found if len(words) > 1)

    def relocations(self, section: str) -> list[Relocation]:
        found = []
        for prefix, layout in _RELOCATION_LAYOUTS.items():
            rows = self.section(prefix + section)
            for offset, kind, index, *addend in layout.iter_unpack(rows[: len(rows) - len(rows) % layout.size]):
                if index < len(self.symbols):
                    found.append(Relocation(offset, kind, self.symbols[index], sum(addend)))
        return found

    def address_table(self) -> dict[int, str]:
        """Return the symbol at each offset of constant bank 4, through which `vprintf` and the like are called."""
        return {relocation.offset: relocation.symbol.name for relocation in self.relocations(".nv.constant4")}

    @functools.cached_property
    def _functions_by_section(self) -> dict[int, dict[int, str]]:
        found: dict[int, dict[int, str]] = defaultdict(dict)
        for symbol in self.symbols:
            if symbol.kind == _FUNCTION:
                found[symbol.section][symbol.value] = symbol.name
        return found

    def functions_beside(self, facts: FunctionFacts) -> dict[int, str]:
        """Return the symbols of all the functions in the section of this one, by address."""
        return self._functions_by_section[self.symbols[facts.symbol_index].section] | {0: facts.symbol}

    @functools.cached_property
    def _callers(self) -> dict[str, set[str]]:
        """`.nv.callgraph` opens with (caller, callee) pairs of symbol indices; a negative callee starts a new part."""
        found: dict[str, set[str]] = defaultdict(set)
        rows = self.section(".nv.callgraph")
        symbols = self.symbols
        for caller, callee in struct.iter_unpack("<Ii", rows[8 : len(rows) - len(rows) % 8]):
            if callee < 0:
                break
            if max(caller, callee) < len(symbols):
                found[symbols[callee].name].add(symbols[caller].name)
        return found

    def callers_of(self, symbol: str) -> frozenset[str]:
        """Return the separately compiled functions that call this one, directly or not."""
        found: set[str] = set()
        pending = [symbol]
        while pending:
            fresh = self._callers.get(pending.pop(), set()) - found
            found |= fresh
            pending += fresh
        return frozenset(found)

    def callee_kinds(self) -> dict[str, CalleeKind]:
        """Return the functions that cannot be inlined: those in a cycle of calls, and those defined elsewhere."""
        cyclic = [name for name in self._callers if name in self.callers_of(name)]
        originals = [re.sub(r"\$\d+$", "", name) for name in cyclic]  # `f` may recurse by way of its clone `f$1`
        kinds: dict[str, CalleeKind] = dict.fromkeys([*cyclic, *originals], "recursive")
        return kinds | {s.name: "external" for s in self.symbols if s.kind == _FUNCTION and not s.section}

    @property
    def has_line_info(self) -> bool:
        return ".debug_line" in self._elf.named

    def embedded_ptx(self) -> list[str]:
        """Return the PTX that a `-lineinfo` build keeps: one text a source file, without its `.loc` lines."""
        sections = (section for section in self._elf.sections if section.name.startswith(".nv_debug_ptx_txt"))
        return [str(self._elf.contents(section), "utf-8", "replace").replace("\0", "\n") for section in sections]
