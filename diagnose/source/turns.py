"""Variables whose lives do not overlap take turns at the same bytes. Debug info says which access is whose."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.source.language import Variable


def apart(
    code: AnalysedCode, item: FrameObject, variables: Sequence[Variable]
) -> list[tuple[FrameObject, list[Variable]]]:
    """Return an object for each variable, that has its own reason to be in memory, if several have."""
    whole = [(item, list(variables))]
    if len(item.spans) > 1 or not variables or not all(variable.used_on for variable in variables):
        return whole
    parts = [replace(item, spans=[item.spans[0][: one.type.size]], accesses=[], escapes=[]) for one in variables]
    unknown = replace(item, accesses=[], escapes=[])

    def users_of(at: int) -> list[FrameObject]:
        return [part for part, one in zip(parts, variables, strict=True) if one.is_used_on(code.position(at))]

    known: dict[int, FrameObject] = {}
    own_escapes = [escape for escape in item.escapes if item.owner.holds(escape.at)]
    for escape in own_escapes:
        users = users_of(escape.at)
        if len(users) == 1 or (not users and escape.at in code.flow.calls):  # a call always has its own line
            known[escape.at] = users[0] if users else unknown
    for access in item.accesses:
        if len(users := users_of(access.at)) == 1 and _fits(access, users[0]):
            known[access.at] = users[0]
    pins = {escape.at for escape in own_escapes} | {one.at for one in item.accesses if one.is_indexed or one.is_chosen}
    pinned = {part for at, part in known.items() if at in pins}
    if not pinned or (len(pinned) == 1 and unknown not in pinned):
        return whole
    known = {at: part for at, part in known.items() if part in pinned}
    for escape in own_escapes:
        _nearest(escape.at, known, lambda _: True).escapes.append(escape)
    for escape in item.escapes:
        if not item.owner.holds(escape.at):  # a callee passes on what it was given
            _nearest(escape.at, known, lambda part: bool(part.escapes)).escapes.append(escape)
    for access in item.accesses:
        _nearest(access.at, known, functools.partial(_fits, access)).accesses.append(access)
    named = [(part, [variable]) for part, variable in zip(parts, variables, strict=True)]
    return [(part, some) for part, some in (*named, (unknown, [])) if part in pinned]


def _fits(access: StackAccess, part: FrameObject) -> bool:
    if not part.owner.holds(access.at):  # a callee has only what it is given
        return bool(part.escapes)
    return access.is_indexed or access.offset in part.spans[0]


def _nearest(at: int, known: dict[int, FrameObject], can_be: Callable[[FrameObject], bool]) -> FrameObject:
    """An instruction that was moved or merged has lost its line, but stays within the life of its variable."""
    if at in known:
        return known[at]
    return known[min(known, key=lambda other: (not can_be(known[other]), abs(other - at)))]
