"""The variables that a `-G` build keeps in memory, read from its DWARF: names, types, and where they were inlined."""

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from diagnose.binary.cubin import Cubin
from diagnose.model.data_type import DataType, Member
from diagnose.model.lazy import LazyModule

if TYPE_CHECKING:
    from elftools.common import exceptions
    from elftools.dwarf import dwarf_expr, dwarfinfo
    from elftools.dwarf.die import DIE
else:
    exceptions = LazyModule("elftools.common.exceptions")
    dwarf_expr = LazyModule("elftools.dwarf.dwarf_expr")
    dwarfinfo = LazyModule("elftools.dwarf.dwarfinfo")

_POINTER_BYTES = 8
_LOCAL_SPACE = 6  # DW_AT_address_class
_GENERIC_SPACE = 12
_FRAME_BASE = b"\x01\x9c"  # a block of one byte, DW_OP_call_frame_cfa
_COMPILE_UNIT_CODE = 1
_POINTER_MARKS = {"DW_TAG_pointer_type": "*", "DW_TAG_reference_type": "&", "DW_TAG_rvalue_reference_type": "&&"}
_QUALIFIERS = ("DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type")
_OTHER_SECTIONS = (
    *("debug_aranges_sec", "debug_frame_sec", "eh_frame_sec", "debug_loc_sec", "debug_ranges_sec", "debug_line_sec"),
    *("debug_pubtypes_sec", "debug_pubnames_sec", "debug_addr_sec", "debug_str_offsets_sec", "debug_line_str_sec"),
    *("debug_loclists_sec", "debug_rnglists_sec", "debug_sup_sec", "gnu_debugaltlink_sec", "debug_types_sec"),
    "debug_str_sec",
)


class Inlining(NamedTuple):
    """A stretch of a function's code that is the body of another."""

    code: range
    file: int  # of the call
    line: int


class StoredVariable(NamedTuple):
    name: str
    type: DataType
    offset: int  # among the objects of its function's frame
    file: int
    line: int
    is_parameter: bool
    depth: int  # how many inlined functions it is inside
    code: range  # of the innermost. Arrays of two inlined functions may have one offset
    referent: DataType | None = None  # the type that it refers to, if it is a reference
    register: str = ""  # of the PTX that holds its address, if it lies in no frame but among the arguments


class FunctionInfo(NamedTuple):
    variables: list[StoredVariable]
    inlinings: list[Inlining]  # each before those inside it


class DebugInfo:
    def __init__(self, info: bytes, abbreviations: bytes) -> None:
        self._info = info
        self._dwarf = dwarfinfo.DWARFInfo(
            config=dwarfinfo.DwarfConfig(little_endian=True, machine_arch="CUDA", default_address_size=_POINTER_BYTES),
            debug_info_sec=_section(info),
            debug_abbrev_sec=_section(abbreviations),
            **dict.fromkeys(_OTHER_SECTIONS),
        )
        self._types: dict[int, DataType] = {}

    @classmethod
    def of(cls, cubin: Cubin) -> "DebugInfo":
        return cls(cubin.section(".debug_info").tobytes(), cubin.section(".debug_abbrev").tobytes())

    def function(self, symbol: str) -> FunctionInfo:
        found = FunctionInfo([], [])
        try:
            if entry := self._entry_of(symbol):
                self._collect(entry, entry, 0, found)
        except (exceptions.ELFError, exceptions.DWARFError, LookupError, ValueError, TypeError, RecursionError):
            return FunctionInfo([], [])  # damaged debug info costs only the names
        return found

    def _entry_of(self, symbol: str) -> "DIE | None":
        """Go straight to a function: a file that includes Thrust has entries that would take seconds to walk.

        nvcc opens a definition with its abbreviation's code, its two addresses, its frame base and its symbol.
        """
        at = self._info.find(_FRAME_BASE + symbol.encode() + b"\0")
        if at < 0:
            return None
        start = at - 2 * _POINTER_BYTES - 1
        if self._info[start] == _COMPILE_UNIT_CODE:  # so it is the second byte of a code over 127
            start -= 1
        return self._dwarf.get_DIE_from_refaddr(start)

    def _collect(self, scope: "DIE", function: "DIE", depth: int, found: FunctionInfo) -> None:
        for entry in scope.iter_children():
            if entry.tag == "DW_TAG_lexical_block":
                self._collect(entry, function, depth, found)
            elif entry.tag == "DW_TAG_inlined_subroutine":
                found.inlinings.append(Inlining(_code(entry), _number(entry, "call_file"), _number(entry, "call_line")))
                self._collect(entry, entry, depth + 1, found)
            elif _is_in_memory(entry) and _name(declared := _origin(entry)):
                variable = StoredVariable(
                    name=_name(declared),
                    type=self._type_of(declared),
                    offset=_constant_in(entry, "location"),
                    file=_number(declared, "decl_file"),
                    line=_number(declared, "decl_line"),
                    is_parameter=entry.tag == "DW_TAG_formal_parameter",
                    depth=depth,
                    code=_code(function),
                    referent=self._referent_of(declared),
                    register=_base_register(entry) if _number(entry, "address_class") == _GENERIC_SPACE else "",
                )
                found.variables.append(variable)

    def _referent_of(self, typed: "DIE") -> DataType | None:
        while "DW_AT_type" in typed.attributes:
            typed = typed.get_DIE_from_attribute("DW_AT_type")
            if typed.tag not in _QUALIFIERS:
                return self._type_of(typed) if "&" in _POINTER_MARKS.get(str(typed.tag), "") else None
        return None

    def _type_of(self, typed: "DIE") -> DataType:
        if "DW_AT_type" not in typed.attributes:
            return DataType("void")
        entry = typed.get_DIE_from_attribute("DW_AT_type")
        if entry.offset not in self._types:
            self._types[entry.offset] = self._read_type(entry)
        return self._types[entry.offset]

    def _read_type(self, entry: "DIE") -> DataType:
        if entry.tag in _POINTER_MARKS:
            return DataType(_spelling(entry), _POINTER_BYTES)
        if entry.tag == "DW_TAG_array_type":
            return self._type_of(entry).array_of([_number(extent, "count") for extent in entry.iter_children()])
        if entry.tag == "DW_TAG_typedef" or entry.tag in _QUALIFIERS:
            plain = self._type_of(entry)
            is_volatile = plain.is_volatile or entry.tag == "DW_TAG_volatile_type"
            return DataType(_name(entry) or plain.name, plain.size, plain.members, plain.is_array, is_volatile)
        name = "unnamed" if _name(entry).startswith("_Z") else _name(entry)  # a closure, or a struct with no tag
        return DataType(name, _number(entry, "byte_size") or None, tuple(self._members(entry)))

    def _members(self, entry: "DIE") -> Iterator[Member]:
        for child in entry.iter_children():
            if child.tag in ("DW_TAG_member", "DW_TAG_inheritance") and "DW_AT_declaration" not in child.attributes:
                # nvcc writes a base class as a member `__b_NAME`.
                name = "" if _name(child).startswith("__b_") else _name(child)
                yield Member(name, _constant_in(child, "data_member_location"), self._type_of(child))


def _section(data: bytes) -> "dwarfinfo.DebugSectionDescriptor":
    return dwarfinfo.DebugSectionDescriptor(io.BytesIO(data), name="", global_offset=0, size=len(data), address=0)


def _number(entry: "DIE", attribute: str) -> int:
    found = entry.attributes.get(f"DW_AT_{attribute}")
    return int(found.value) if found else 0


def _name(entry: "DIE") -> str:
    found = entry.attributes.get("DW_AT_name")
    return str(found.value, errors="replace") if found else ""


def _code(entry: "DIE") -> range:
    return range(_number(entry, "low_pc"), _number(entry, "high_pc"))


def _origin(entry: "DIE") -> "DIE":
    """What is inlined has its name, type and line in the entry that all its copies share."""
    is_copy = "DW_AT_abstract_origin" in entry.attributes
    return entry.get_DIE_from_attribute("DW_AT_abstract_origin") if is_copy else entry


def _operations(entry: "DIE", attribute: str) -> "list[dwarf_expr.DWARFExprOp]":
    found = entry.attributes.get(f"DW_AT_{attribute}")
    if not found or isinstance(found.value, int):
        return []
    return list(dwarf_expr.DWARFExprParser(entry.cu.structs).parse_expr(found.value))


def _constant_in(entry: "DIE", attribute: str) -> int:
    """Return what a location expression adds to its base."""
    if operations := _operations(entry, attribute):
        return sum(operation.args[0] for operation in operations if operation.op_name == "DW_OP_plus_uconst")
    return _number(entry, attribute)


def _is_in_memory(entry: "DIE") -> bool:
    space = _number(entry, "address_class")
    is_argument = entry.tag == "DW_TAG_formal_parameter" and space == _GENERIC_SPACE
    return space == _LOCAL_SPACE or (is_argument and bool(_base_register(entry)))


def _base_register(entry: "DIE") -> str:
    """The number of a register of PTX is its name, read as an integer."""
    numbers = (one.args[0] for one in _operations(entry, "location") if one.op_name == "DW_OP_bregx")
    return next(numbers, 0).to_bytes(16).lstrip(b"\0").decode(errors="replace")


def _spelling(entry: "DIE") -> str:
    """Name a type without reading its members, among which a pointer may lead back to it."""
    if _name(entry) or "DW_AT_type" not in entry.attributes:
        return _name(entry) or "void"
    return _spelling(entry.get_DIE_from_attribute("DW_AT_type")) + _POINTER_MARKS.get(str(entry.tag), "")
