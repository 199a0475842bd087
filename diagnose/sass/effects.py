"""What each instruction reads and writes. The tests hold this model to the marks of `nvdisasm -plr`.

An operand names only the first register of a pair or a fragment; the opcode says how many follow.
"""

import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from diagnose.sass import matrix_effects, registers
from diagnose.sass.operands import Operand


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NO_RESULT = _names(
    """ACQBULK ACQSHMINIT ARRIVES BAR BPT BRA BREAK BRX BRXU BSSY BSYNC CALL CCTL CCTLL CCTLT CGAERRBAR DEPBAR
    ENDCOLLECTIVE ERRBAR EXIT FENCE JMP JMX JMXU KILL LDGDEPBAR MEMBAR NANOSLEEP NANOTRAP NOP PMTRIG PREEXIT R2B RET RTT
    SETCTAID SETLMEMBASE UCGABAR_ARV UCGABAR_WAIT USETSHMSZ UTMACMDFLUSH UVIRTCOUNT WARPGROUP WARPGROUPSET WARPSYNC
    YIELD"""
)
_TWO_PREDICATES = _names("DSETP FSETP HSETP2 ISETP PLOP3 PSETP UFSETP UISETP UPLOP3 UPSETP")
_PREDICATE_THEN_VALUE = _names("ATOM ATOMG ELECT LD LDG LOP3 MATCH QSPC R2UR SHFL SUATOM SULD ULOP3 UTCATOMSWS")
_DOUBLES = _names("DADD DFMA DMNMX DMUL DSETP")
_CONVERSIONS = _names("F2F F2I FRND I2F I2I UF2F UF2I UFRND UI2F")
_ATOMICS = _names("ATOM ATOMG ATOMS RED REDG REDAS")
_MOVES_DATA = _ATOMICS | _names("LD LDC LDCU LDG LDGMC LDL LDS ST STAS STG STL STS ULDC")
DESCRIBED = _names("ATOM ATOMG LD LDG LDGSTS RED ST STG")  # read a memory descriptor
_TEXTURES = _names("TEX TLD TLD4 TMML TXD TXQ")
_SURFACES = _names("SUATOM SULD SURED SUST")
_PLAIN = _names(
    """B2R BMOV BMSK BREV CREDUX CS2R CS2UR F2FP F2IP FADD FADD2 FCHK FFMA FFMA2 FLO FMNMX FMNMX3 FMUL FMUL2 FSEL FSET
    FSWZADD GETLMEMBASE HADD2 HFMA2 HMNMX2 HMUL2 HSET2 I2FP I2IP IABS IADD IADD3 IDP IMAD IMNMX IMUL LDGSTS LDSM LEA
    LEPC MOV MOVM MUFU P2R POPC PRMT R2P REDUX RPCMOV S2R S2UR SEL SGXT SHF STSM SYNCS UBMSK UBREV UF2FP UFADD UFFMA
    UFLO UFMNMX UFMUL UFSEL UI2FP UIABS UIADD3 UIMAD UIMNMX ULEA ULEPC UMOV UP2UR UPOPC UPRMT UR2UP USEL USETMAXREG
    USGXT USHF USYNCS UVIADD UVIMNMX VABSDIFF VABSDIFF4 VHMNMX VIADD VIADDMNMX VIMNMX VIMNMX3 VISET VOTE
    VOTEU"""
)
KNOWN = frozenset().union(
    _NO_RESULT,
    _TWO_PREDICATES,
    _PREDICATE_THEN_VALUE,
    _DOUBLES,
    _CONVERSIONS,
    _MOVES_DATA,
    _TEXTURES,
    _SURFACES,
    _PLAIN,
) | frozenset(matrix_effects.KNOWN)

_DATA = ("R", "UR")
_PREDICATE = ("P", "UP")
_Adjustment = Callable[[str, Sequence[Operand], int, int], tuple[int, int]]


class Plan(NamedTuple):
    """The effects of every instruction with one opcode and one list of operand kinds."""

    results: int
    written: tuple[tuple[int, int], ...]  # an operand's position, and what to multiply its mask by
    read: tuple[tuple[int, int], ...]
    wide_addresses: tuple[int, ...]
    by_value: _Adjustment | None  # for the few whose effects depend on a number among the operands


@functools.cache
def access_bytes(opcode: str) -> int:
    sizes = [int(bits) for bits in re.findall(r"\.[USF]?(8|16|64|128|256)(?=\.|$)", opcode)]
    vector = re.search(r"\.(?:B?F(16|32)|E\dM\d)x(\d+)", opcode)
    return (int(vector[1] or 8) * int(vector[2]) if vector else max(sizes, default=32)) // 8


def plan(opcode: str, operands: Sequence[Operand], sm: int) -> Plan:
    name, *modifiers = opcode.split(".")
    kinds = [operand.kind for operand in operands]
    results = _result_count(name, kinds)
    widths = _widths(name, modifiers, kinds, results, sm)
    spreads = [
        (position, 1 if operand.is_pair else (1 << widths.get(position, 1)) - 1)
        for position, operand in enumerate(operands)
        if operand.kind not in ("number", "real", "symbol", "name")
    ]
    addresses = [position for position, kind in enumerate(kinds) if kind == "memory"]
    is_wide = "E" in modifiers or name in ("CCTL", "STAS", "REDAS")
    # -plr marks the predicate of an asynchronous copy as both read and written.
    updated = len(kinds) - 1 if name == "LDGSTS" and kinds[-1:] == ["P"] else -1
    return Plan(
        results,
        tuple(spread for spread in spreads if spread[0] < results or spread[0] == updated),
        tuple(spread for spread in spreads if spread[0] >= results),
        tuple(addresses[-1:]) if is_wide else (),
        _adjustment(name),
    )


def _adjustment(name: str) -> _Adjustment | None:
    if name in ("P2R", "R2P", "UP2UR", "UR2UP"):
        return _predicate_file
    if name in _TEXTURES:
        return _texture
    return None


def _result_count(name: str, kinds: list[str]) -> int:
    if name in _NO_RESULT or not kinds or kinds[0] not in _DATA + _PREDICATE:
        return 0
    if name in _TWO_PREDICATES:
        return 2
    if name in ("VOTE", "VOTEU"):
        return len(kinds) - 1
    if name in _TEXTURES:
        return 3 if kinds[0] == "P" else 2
    leading = next((i for i, kind in enumerate(kinds) if kind not in _PREDICATE), len(kinds))
    if leading:
        has_value = name in _PREDICATE_THEN_VALUE or name in ("IMNMX", "UIMNMX")
        if has_value and leading < len(kinds) and kinds[leading] in _DATA:
            return leading + 1
        return leading
    if name in ("LDG", "LD") and kinds[1:2] == ["R"]:  # a 256-bit load fills two quads
        return 2
    return next((i for i, kind in enumerate(kinds[1:], 1) if kind not in _PREDICATE), len(kinds))


def _widths(name: str, modifiers: list[str], kinds: list[str], results: int, sm: int) -> dict[int, int]:
    """Return how many registers each operand spans, where that is more than one."""
    data = [position for position, kind in enumerate(kinds) if kind in _DATA]
    values = [position for position, kind in enumerate(kinds) if kind not in _PREDICATE]
    if name in matrix_effects.KNOWN:
        return matrix_effects.widths(name, modifiers, kinds, sm)
    if name in _MOVES_DATA:
        return dict.fromkeys(data, min(4, max(1, access_bytes(".".join([name, *modifiers])) // 4)))
    if name in ("LDSM", "STSM"):
        return dict.fromkeys(data, int(modifiers[-1]) if modifiers[-1:] in (["2"], ["4"]) else 1)
    if name in _CONVERSIONS:
        return _conversion_widths(name.removeprefix("U"), modifiers, data, results)
    if name in _TEXTURES:
        return {position: 2 for position in data if kinds[position] == "UR" and sm >= 90}
    if name in _SURFACES:
        return _surface_widths(modifiers, kinds, data)
    if "WIDE" in modifiers:
        return {position: 2 for position in (*values[:1], *values[3:4]) if position in data}
    if name in ("IMAD", "UIMAD") and "HI" in modifiers:
        return {position: 2 for position in values[3:4] if position in data}
    if name in ("CS2R", "CS2UR", "LEPC", "ULEPC"):
        return dict.fromkeys(data, 1 if "32" in modifiers else 2)
    if name in ("RET", "CALL", "BRX", "BRXU", "JMX", "JMXU") or name in _DOUBLES:
        return dict.fromkeys(data, 2)
    if name == "MATCH":
        return dict.fromkeys(data[-1:], 2 if "U64" in modifiers else 1)
    if name in ("SYNCS", "USYNCS"):
        return _barrier_widths(modifiers, data, results)
    if name in ("FADD2", "FMUL2", "FFMA2"):
        return {0: 2}
    is_64_bit = "64" in modifiers or (name not in ("SHF", "USHF") and bool({"U64", "S64"}.intersection(modifiers)))
    return dict.fromkeys(data, 2 if is_64_bit else 1)


def _conversion_widths(name: str, modifiers: list[str], data: list[int], results: int) -> dict[int, int]:
    types = [modifier for modifier in modifiers if re.fullmatch(r"(B?F|[SU])(8|16|32|64)", modifier)]
    floats = [type_ for type_ in types if "F" in type_]
    integers = [type_ for type_ in types if "F" not in type_]
    to, source = {"F2I": (integers, floats), "I2F": (floats, integers)}.get(name, (types[:1], types[-1:]))
    return {position: 2 for position in data if "64" in "".join(to if position < results else source)}


def _barrier_widths(modifiers: list[str], data: list[int], results: int) -> dict[int, int]:
    """An mbarrier's state is 64 bits; counts and phases are 32."""
    if "EXCH" in modifiers:
        return dict.fromkeys(data, 2)
    return {position: 2 for position in data if position < results}


def _coordinates(dimension: str) -> int:
    axes = 3 if "CUBE" in dimension else int(re.sub(r"\D", "", dimension) or 1)
    return axes + 1 if "ARRAY" in dimension else axes


def _surface_widths(modifiers: list[str], kinds: list[str], data: list[int]) -> dict[int, int]:
    dimension = next((modifier for modifier in modifiers if re.search(r"\dD", modifier)), "1D")
    value = max(1, access_bytes("." + ".".join(modifiers)) // 4)
    widths = {position: value for position in data[:1] if kinds[position] == "R"}
    return widths | {position: _coordinates(dimension) for position, kind in enumerate(kinds) if kind == "memory"}


def _predicate_file(opcode: str, operands: Sequence[Operand], reads: int, writes: int) -> tuple[int, int]:
    """`P2R R0, PR, RZ, 0x5` reads P0 and P2; `R2P` writes them."""
    chosen = operands[-1].value & 0x7F if operands[-1].kind == "number" else 0x7F
    predicates = chosen << registers.FIRST["UP" if opcode[0] == "U" else "P"]
    return (reads, writes | predicates) if operands[0].kind == "name" else (reads | predicates, writes)


def _texture(opcode: str, operands: Sequence[Operand], reads: int, writes: int) -> tuple[int, int]:
    """Results go two to a register pair. Coordinates fill one source, and the other options the second."""
    vectors = [operand for operand in operands if operand.kind == "R"]
    if len(vectors) < 3:
        return reads, writes
    modifiers = opcode.split(".")
    shape = next((i for i, o in enumerate(operands) if o.kind == "name"), len(operands) - 1)
    wanted = next((operand.value for operand in operands[shape:] if operand.kind == "number"), 0xF)
    channels = (wanted.bit_count() + 1) // 2 if "F16" in modifiers else wanted.bit_count()
    coordinates = _coordinates(operands[shape].name)
    extras = sum(modifier in ("B", "LL", "LB", "AOFFI", "DC", "MS") for modifier in modifiers)
    if modifiers[0] == "TXD":
        axes = coordinates - 1 if "ARRAY" in operands[shape].name else coordinates
        coordinates += extras
        extras = 2 * axes  # two derivatives along each
    elif "SCR" in modifiers:
        total = coordinates + extras
        extras = total // 2
        coordinates = total - extras
    counts = (max(0, channels - 2), min(2, channels), coordinates, extras)
    masks = [vector.mask * ((1 << max(1, count)) - 1) for vector, count in zip(vectors, counts, strict=False)]
    return reads | sum(masks[2:3]) | sum(masks[3:]), writes | masks[0] | masks[1]
