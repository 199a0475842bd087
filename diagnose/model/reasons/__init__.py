"""Every reason, one module a cause. A record in one of those modules is thereby known everywhere."""

from collections.abc import Sequence

from diagnose.model.errors import InputError
from diagnose.model.reasons import abi, array, call, spill, unknown
from diagnose.model.reasons.record import Cause, Reason

ANY = "any"
CAUSES: dict[Cause, str] = {
    "spill": "The register allocator ran out. The reason names the limit that binds.",
    "array": "A source-level object has to live in memory. More registers will not help.",
    "call": "A call that was not inlined needs the stack.",
    "abi": "The toolchain put it there.",
    "unknown": "The analysis stopped.",
}
BY_NAME = {
    value.name: value
    for module in (spill, array, call, abi, unknown)
    for value in vars(module).values()
    if isinstance(value, Reason)
}


def of_cause(cause: str) -> list[Reason]:
    return [reason for reason in BY_NAME.values() if reason.cause == cause]


def checked_names(names: Sequence[str], option: str) -> tuple[str, ...]:
    for name in names:
        if name not in (*CAUSES, *BY_NAME, ANY):
            causes = ", ".join(CAUSES)
            raise InputError(f"{option}: `{name}` is no cause ({causes}) or reason (`why-local explain` lists them)")
    return tuple(names)
