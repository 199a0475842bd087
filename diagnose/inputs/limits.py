"""How much input is taken. Each limit is well above what real libraries bring; docs/inputs.md lists them."""

from diagnose.model.errors import InputError

GIB = 1 << 30
CUBIN_BYTES = 1 * GIB
TEXT_BYTES = 1 * GIB
SOURCE_BYTES = 16 << 20
MEMBER_BYTES = 4 * GIB
UNPACKED_BYTES = 16 * GIB
NESTING = 4


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{what} is {size:,} bytes, past the limit of {limit:,}")
