"""How many registers the operands of tensor-core and bulk-copy instructions span."""

import re

_WARP_MMA = ("BMMA", "DMMA", "HMMA", "IMMA", "OMMA", "QMMA")
_WARPGROUP_MMA = ("BGMMA", "HGMMA", "IGMMA", "QGMMA")
_TENSOR_MEMORY_MMA = ("UTCHMMA", "UTCIMMA", "UTCOMMA", "UTCQMMA")
_TENSOR_COPY = ("UTMALDG", "UTMAPF", "UTMAREDG", "UTMASTG")
_OTHERS = ("LDTM", "STTM", "UBLKCP", "UBLKPF", "UBLKRED", "UGETNEXTWORKID", "UTCBAR", "UTCCP", "UTCSHIFT", "UTMACCTL")
KNOWN = _WARP_MMA + _WARPGROUP_MMA + _TENSOR_MEMORY_MMA + _TENSOR_COPY + _OTHERS
_WARP_BITS = 32 * 32  # one register in each of 32 threads


def widths(name: str, modifiers: list[str], kinds: list[str], sm: int) -> dict[int, int]:
    data = [position for position, kind in enumerate(kinds) if kind == "R"]
    if name in _WARP_MMA:
        return dict(zip(data, _fragments(name, modifiers, sm), strict=False))
    if name in _WARPGROUP_MMA:
        return _warpgroup_widths(modifiers, kinds, data)
    if name in ("LDTM", "STTM"):
        return dict.fromkeys(data, _tensor_memory_registers(modifiers))
    places = [position for position, kind in enumerate(kinds) if kind == "memory"]
    spans = {position: 2 for position, kind in enumerate(kinds) if kind in ("gdesc", "descriptor")}
    if name in _TENSOR_MEMORY_MMA and "idesc" in kinds:
        return spans | {
            position: 2 for position in range(kinds.index("idesc") + 1, len(kinds)) if kinds[position] == "tmem"
        }
    if name in _TENSOR_COPY:
        dimensions = next((int(modifier[0]) for modifier in modifiers if re.fullmatch(r"\dD", modifier)), 1)
        # The shared-memory address (and a load's barrier) come before the coordinates.
        return spans | dict(zip(places, (dimensions + {"UTMALDG": 2, "UTMAPF": 0}.get(name, 1), 2), strict=False))
    if name in ("UBLKRED", "UBLKCP"):
        # A shared-memory destination has its barrier beside it; a shared-memory source stands alone.
        return spans | dict(zip(places, (2, 1 if modifiers[1:2] == ["S"] else 2), strict=False))
    if name in ("UBLKPF", "UTMACCTL", "UGETNEXTWORKID"):
        return spans | dict.fromkeys(places[:1], 2)
    return spans


def _fragments(name: str, modifiers: list[str], sm: int) -> tuple[int, ...]:
    """Return the registers of D, A, B and C."""
    shape = next((match for text in modifiers if (match := re.fullmatch(r"(16|8)x?(8)x?(\d+)", text))), None)
    if not shape:
        return ()
    m, n, k = map(int, shape.groups())
    if name == "HMMA" and m == 8 and sm <= 75:  # Volta's quad-pair steps
        return 2, 2, 2, 2
    element = {"BMMA": 1, "DMMA": 64, "HMMA": 32 if "TF32" in modifiers else 16, "OMMA": 4}.get(name, 8)
    if name == "IMMA" and {"S4", "U4"}.intersection(modifiers):
        element = 4
    sum_bits = 64 if name == "DMMA" else _sum_bits(modifiers, shape[0])
    sums = m * n * sum_bits // _WARP_BITS
    a = m * k * element // _WARP_BITS // (2 if "SP" in modifiers else 1)
    return sums, max(1, a), max(1, k * n * element // _WARP_BITS), sums


def _sum_bits(modifiers: list[str], shape: str) -> int:
    """The type of the sums follows the shape."""
    return 16 if f"{shape}.F16" in ".".join(modifiers) else 32


def _warpgroup_widths(modifiers: list[str], kinds: list[str], data: list[int]) -> dict[int, int]:
    shape = next((match for text in modifiers if (match := re.fullmatch(r"64x(\d+)x\d+", text))), None)
    if not shape or "gdesc" not in kinds:
        return {}
    sums = int(shape[1]) * _sum_bits(modifiers, shape[0]) // 64
    descriptors = kinds.index("gdesc")
    spans = {0: sums, descriptors + 1: sums, descriptors: 4}
    return spans | {1: 4} if descriptors == 2 and 1 in data else spans


def _tensor_memory_registers(modifiers: list[str]) -> int:
    text = ".".join(modifiers)
    shape = re.search(r"(\d+)dp(\d+)bit", text)
    repeat = re.search(r"(?:^|\.)x(\d+)", text)
    each = max(1, int(shape[1]) * int(shape[2]) // _WARP_BITS) if shape else 1
    return each * int(repeat[1] if repeat else 1)
