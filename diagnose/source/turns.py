"""Variables whose lives do not overlap take turns at the same bytes. Debug info says which access is whose."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.source.language import Variable


@dataclass(eq=False)
class _Turn:
    item: FrameObject
    variables: list[Variable]  # one, or none if it is only known to be another
    known: list[int] = field(default_factory=list)  # the instructions that are its own for certain
    is_pinned: bool = False

    def can_make(self, access: StackAccess) -> bool:
        if not self.item.owner.holds(access.at):  # a callee has only what it is given
            return bool(self.item.escapes)
        return access.is_indexed or access.offset in self.item.spans[0]

    def distance_to(self, at: int) -> int:
        following = bisect.bisect_left(self.known, at)
        return min(abs(other - at) for other in self.known[max(0, following - 1) : following + 1])


def apart(
    code: AnalysedCode, item: FrameObject, variables: Sequence[Variable]
) -> list[tuple[FrameObject, list[Variable]]]:
    """Return an object for each variable, if there is more than one reason for these bytes to be in memory."""
    whole = [(item, list(variables))]
    if len(item.spans) > 1 or not variables or not all(variable.used_on for variable in variables):
        return whole
    named = [
        _Turn(replace(item, spans=[item.spans[0][: one.type.size]], accesses=[], escapes=[]), [one])
        for one in variables
    ]
    unknown = _Turn(replace(item, accesses=[], escapes=[]), [])
    _note_known(code, item, named, unknown)
    if not unknown.is_pinned and sum(turn.is_pinned for turn in named) < 2:
        return whole
    turns = [turn for turn in (*named, unknown) if turn.known]
    _share_out(item, turns)
    return [(turn.item, turn.variables) for turn in turns]


def _note_known(code: AnalysedCode, item: FrameObject, named: list[_Turn], unknown: _Turn) -> None:
    def users_of(at: int) -> list[_Turn]:
        return [turn for turn in named if turn.variables[0].is_used_on(code.position(at))]

    for escape in item.escapes:
        users = users_of(escape.at)
        if not users and escape.at in code.flow.calls:  # a call always has its own line
            users = [unknown]
        if len(users) == 1 and item.owner.holds(escape.at):
            bisect.insort(users[0].known, escape.at)
            users[0].is_pinned = True
    for access in item.accesses:
        users = users_of(access.at)
        if len(users) == 1 and users[0].can_make(access):
            bisect.insort(users[0].known, access.at)
            users[0].is_pinned |= access.is_indexed or access.is_chosen


def _share_out(item: FrameObject, turns: list[_Turn]) -> None:
    """An instruction that was moved or merged has lost its line, but stays within the life of its variable."""

    def nearest(at: int, possible: list[_Turn]) -> FrameObject:
        return min(possible or turns, key=lambda turn: turn.distance_to(at)).item

    for escape in item.escapes:
        if item.owner.holds(escape.at):
            nearest(escape.at, turns).escapes.append(escape)
    passed = [turn for turn in turns if turn.item.escapes]
    for escape in item.escapes:
        if not item.owner.holds(escape.at):  # a callee passes on what it was given
            nearest(escape.at, passed).escapes.append(escape)
    for access in item.accesses:
        nearest(access.at, [turn for turn in turns if turn.can_make(access)]).accesses.append(access)
