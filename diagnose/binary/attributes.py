"""The records of a cubin's `.nv.info` sections. `cuobjdump -elf` prints their names."""

import struct
from collections.abc import Iterator

from diagnose.model.errors import InputError

MAX_THREADS = 0x05
REQUIRED_THREADS = 0x10
FRAME_SIZE = 0x11
MIN_STACK_SIZE = 0x12
PARAMETER = 0x17
REGISTER_CAP = 0x1B
REGISTER_COUNT = 0x2F
JUMP_TABLES = 0x34
LARGE_PARAMETER = 0x45
ANNOTATIONS = 0x55
SPILL_REFILL = 1
UNBOUNDED = 0xFFFFFFFF

_RECORD = struct.Struct("<BBH")
_SIZED = 4


def records(info: memoryview, wanted: frozenset[int]) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Yield each wanted attribute with its 32-bit words, or with the one value that its header holds."""
    at = 0
    end = len(info)
    while at < end:
        if at + _RECORD.size > end:
            raise InputError("corrupt: an .nv.info record is cut short")
        form, attribute, size = _RECORD.unpack_from(info, at)
        at += _RECORD.size
        if form == _SIZED:
            if at + size > end:
                raise InputError("corrupt: an .nv.info record ends past its section")
            if attribute in wanted and size >= 4:
                yield attribute, struct.unpack_from(f"<{size // 4}I", info, at)
            at += size
        elif attribute in wanted:
            yield attribute, (size,)
