"""Variables whose lives do not overlap take turns at the same bytes. Debug info says which access is whose."""

from collections.abc import Sequence
from dataclasses import replace

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.source.language import Variable


def apart(
    code: AnalysedCode, item: FrameObject, variables: Sequence[Variable]
) -> list[tuple[FrameObject, list[Variable]]]:
    """Return an object for each variable, if each has its own reason to be in memory; else the shared one."""
    whole = [(item, list(variables))]
    if len(item.spans) > 1 or len(variables) < 2 or not all(variable.used_on for variable in variables):
        return whole
    parts = [replace(item, spans=[item.spans[0][: one.type.size]], accesses=[], escapes=[]) for one in variables]

    def user_of(at: int) -> FrameObject | None:
        users = [part for part, one in zip(parts, variables, strict=True) if one.is_used_on(code.position(at))]
        return users[0] if len(users) == 1 else None

    known = {access.at: part for access in item.accesses if (part := user_of(access.at)) and _fits(access, part)}
    for escape in item.escapes:
        part = user_of(escape.at)
        if part is None:
            return whole
        part.escapes.append(escape)
    for access in item.accesses:
        part = known.get(access.at) or _nearest(access, known)
        if part is None:
            return whole
        part.accesses.append(access)
    if not all(part.needs_an_address for part in parts):
        return whole
    return [(part, [variable]) for part, variable in zip(parts, variables, strict=True)]


def _fits(access: StackAccess, part: FrameObject) -> bool:
    return access.is_indexed or access.offset in part.spans[0]


def _nearest(access: StackAccess, known: dict[int, FrameObject]) -> FrameObject | None:
    """An access that was moved or merged has lost its line, but stays within the life of its variable."""
    possible = [at for at, part in known.items() if _fits(access, part)]
    return known[min(possible, key=lambda at: abs(at - access.at))] if possible else None
