"""The source expression behind an access to an object, which the access's line record may not show.

The record is that of the innermost inlined function, and a load that the optimiser moves out of a loop has none: it
takes the line of whatever code stands before it.
"""

from collections.abc import Sequence

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.roles import StackAccess
from diagnose.binary.line_table import Position
from diagnose.model.evidence import Location
from diagnose.source.language import Use, Variable
from diagnose.source.source_map import SourceMap

_MOST_DISTANCE = 400  # instructions from a load to its first use


def of_access(code: AnalysedCode, source: SourceMap, access: StackAccess) -> Position:
    own = code.position(access.at)
    return (_is_outside_its_loop(code, source, access.at) and of_first_use(code, access)) or own


def of_first_use(code: AnalysedCode, access: StackAccess) -> Position:
    """Return the line that first reads what a load brings, if that comes soon."""
    loaded = access.operation.writes
    end = min(access.at + _MOST_DISTANCE, code.flow.routine_at(access.at).end)
    readers = (at for at in range(access.at + 1, end) if code.operations[at].reads & loaded)
    return next(map(code.position, readers), ()) if loaded else ()


def _is_outside_its_loop(code: AnalysedCode, source: SourceMap, index: int) -> bool:
    loop = code.flow.block_at(index).loop
    heading = code.position(max(latch.end for latch in loop.latches) - 1) if loop else ()
    outline = source.outline(heading[0][0]) if heading else None
    lines = outline.loop_opened_on(heading[0][1]) if outline else range(0)
    own = code.position(index)[-len(heading) :]
    return bool(lines) and (not own or own[1:] != heading[1:] or own[0][1] not in lines)


def expression(
    source: SourceMap, guesses: Sequence[Position], use: Use, variables: Sequence[Variable]
) -> tuple[Location, Position | None]:
    """Return the first guess at which the text or debug info has one of the variables, and the user's code there.

    With no such guess, the code is the first one's whole line.
    """
    known = [(position, _users_part(source, position, use)) for position in guesses if position]
    for position, users in known:
        # The optimiser can sink an index or a choice into the function that is given its result.
        for start in range(1 if use == "passed" else len(users)):
            if found := _mention(source, users[start:], use, variables):
                return found, position
    for position, users in known:
        found = _mention(source, users, "chosen", variables)
        if found or any(variable.is_used_on(position) for variable in variables):
            return found or source.expression_at(users[0]), position
    return source.expression_at(known[0][1][0]), None


def _mention(source: SourceMap, position: Position, use: Use, variables: Sequence[Variable]) -> Location | None:
    wanted = {variable.declaration for variable in variables}
    uses = source.finder.on(position, use) if wanted else []
    return next((found.use for found in uses if found.declaration in wanted), None)


def _users_part(source: SourceMap, position: Position, use: Use) -> Position:
    position = position[position.index(source.users_place(position)) :]
    while use == "indexed" and accessor_at(source, position):
        position = position[1:]
    return position


def accessor_at(source: SourceMap, position: Position) -> str | None:
    """Name the user's function, such as `operator[]`, that only passes its caller's index on."""
    if len(position) < 2 or source.is_library(position[0][0]) or source.is_library(position[1][0]):
        return None
    outline = source.outline(position[0][0])
    return outline.accessor_at(position[0][1]) if outline else None
