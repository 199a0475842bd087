"""Every per-architecture difference, and the occupancy arithmetic that follows from it."""

import re
from typing import NamedTuple

from diagnose.model.errors import InputError

OLDEST = 70  # earlier GPUs have another instruction encoding
OLDEST_IN_CUDA_13 = 75
_WITH_NEW_INSTRUCTIONS = ("sm_80", "sm_89", "sm_90a", "sm_100a", "sm_120a")
DEFAULT = "sm_90"
MAX_REGISTERS = 255
SMALLEST_CAP = 24  # ptxas raises lower ones to this
REGISTER_FILE = 65536
REGISTER_STEP = 8  # a warp's registers are allocated 256 at a time
SCHEDULERS = 4  # each owns a quarter of the register file
WARP = 32
LARGEST_BLOCK = 1024
STATIC_SHARED_BYTES = 48 * 1024  # the most that a block can declare


class Architecture(NamedTuple):
    max_threads: int  # resident on one SM
    max_blocks: int
    shared_kib: int
    window: int  # offset in constant bank 0 of the local window's generic address
    parameters: int  # offset in constant bank 0 of the first kernel parameter
    example_gpu: str = ""
    example_sms: int = 0
    shared_step: int = 128
    shared_reserved: int = 1024  # taken by the driver from each block
    hidden_descriptor: int | None = None  # offset in bank 0 of a memory descriptor that listings leave out


_TABLE = {
    70: Architecture(2048, 32, 96, 0x20, 0x160, "V100", 80, 256, 0),
    72: Architecture(2048, 32, 96, 0x20, 0x160, "", 0, 256, 0),
    75: Architecture(1024, 16, 64, 0x20, 0x160, "T4", 40, 256, 0),
    80: Architecture(2048, 32, 164, 0x20, 0x160, "A100", 108, hidden_descriptor=0x118),
    86: Architecture(1536, 16, 100, 0x20, 0x160, "RTX 3090", 82, hidden_descriptor=0x118),
    87: Architecture(1536, 16, 164, 0x20, 0x160, hidden_descriptor=0x118),
    88: Architecture(1536, 16, 100, 0x20, 0x160, hidden_descriptor=0x118),
    89: Architecture(1536, 24, 100, 0x20, 0x160, "RTX 4090", 128, hidden_descriptor=0x118),
    90: Architecture(2048, 32, 228, 0x20, 0x210, "H100 SXM", 132),
    100: Architecture(2048, 32, 228, 0x2F8, 0x380, "B200", 148),
    101: Architecture(1536, 24, 228, 0x2F8, 0x380),
    103: Architecture(2048, 32, 228, 0x2F8, 0x380),
    107: Architecture(1024, 16, 228, 0x2F8, 0x380),
    110: Architecture(1536, 24, 228, 0x2F8, 0x380),
    120: Architecture(1536, 24, 100, 0x2F8, 0x380, "RTX 5090", 170),
    121: Architecture(1536, 24, 100, 0x2F8, 0x380, "GB10", 48),
}
KNOWN = tuple(_TABLE)


def number(arch: str) -> int:
    """Return 90 for `sm_90a`."""
    match = re.fullmatch(r"sm_(\d{2,3})[af]?", arch)
    if not match:
        raise InputError(f"`{arch}` is not an architecture; write it like sm_90 or sm_90a")
    return int(match[1])


def selects(wanted: tuple[str, ...], arch: str) -> bool:
    """Say whether `--arch` takes this architecture. `sm_90` takes `sm_90a` too."""
    return not wanted or arch in wanted or arch.rstrip("af") in wanted


def runs_ptx(arch: str, target: str) -> bool:
    """Say whether a GPU runs PTX of this target: `a` is for one GPU alone, and `f` for the later ones of its family."""
    gpu = number(arch)
    wanted = number(target)
    if target.endswith("a"):
        return gpu == wanted
    if target.endswith("f"):
        return gpu >= wanted and gpu // 10 == wanted // 10
    return gpu >= wanted


def with_other_instructions(arch: str) -> list[str]:
    """Return the architectures that may take an instruction which `arch` refuses, the likeliest first."""
    others = [other for other in _WITH_NEW_INSTRUCTIONS if other != arch]
    newer = [other for other in others if number(other) >= number(arch)]
    return newer + [other for other in others if other not in newer and other.endswith("a")]


def too_old(arch: str) -> str | None:
    if number(arch) < OLDEST:
        return f"{arch} is older than sm_{OLDEST}, the oldest that can be read; choose newer code with --arch"
    return None


def lookup(arch: str) -> Architecture:
    """Return the row of `arch`. A GPU newer than the table gets that of the nearest older one."""
    sm = number(arch)
    return _TABLE[max((known for known in KNOWN if known <= sm), default=OLDEST)]


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def blocks_per_sm(arch: str, registers: int, threads: int, shared_bytes: int = 0) -> int:
    """Return how many blocks of this shape an SM holds at once."""
    gpu = lookup(arch)
    warps = round_up(threads, WARP) // WARP
    per_warp = round_up(max(registers, 1), REGISTER_STEP) * WARP
    limits = [
        gpu.max_blocks,
        gpu.max_threads // WARP // warps,
        REGISTER_FILE // SCHEDULERS // per_warp * SCHEDULERS // warps,
    ]
    if shared := round_up(shared_bytes + gpu.shared_reserved, gpu.shared_step):
        limits.append(gpu.shared_kib * 1024 // shared)
    return min(limits)


def _threads_with(registers: int) -> int:
    per_warp = round_up(max(registers, 1), REGISTER_STEP) * WARP
    return REGISTER_FILE // SCHEDULERS // per_warp * SCHEDULERS * WARP


def threads_per_sm(arch: str, registers: int) -> int:
    """Return how many threads with this many registers an SM holds, in blocks of the best size."""
    return min(lookup(arch).max_threads, _threads_with(registers))


def largest_block(registers: int) -> int:
    return min(LARGEST_BLOCK, _threads_with(registers))


def register_budget(threads: int, blocks: int) -> int:
    """Return the most registers a thread may have if `blocks` blocks are to fit one SM."""
    warps = round_up(round_up(threads, WARP) // WARP * blocks, SCHEDULERS)
    return min(MAX_REGISTERS, REGISTER_FILE // (warps * WARP) // REGISTER_STEP * REGISTER_STEP)


def caps_above(registers: int) -> list[int]:
    """Registers are allocated eight at a time, so the hardware tells no other caps apart."""
    if registers >= MAX_REGISTERS:
        return []
    first = registers // REGISTER_STEP * REGISTER_STEP + REGISTER_STEP
    return [*range(first, MAX_REGISTERS, REGISTER_STEP), MAX_REGISTERS]
