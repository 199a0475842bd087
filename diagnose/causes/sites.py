"""Every place that keeps an object in memory: each index, each choice of its address, and each escape."""

from collections.abc import Iterator
from typing import NamedTuple

from diagnose.analysis import calling, objects, pointers
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.definitions import ENTRY
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.binary.line_table import Position
from diagnose.causes import filling, indices
from diagnose.causes.verdict import Verdict
from diagnose.model.evidence import Location, Site
from diagnose.model.reasons.array import ADDRESS_STORED, POINTER_SELECT
from diagnose.model.reasons.call import ADDRESS_ESCAPES
from diagnose.model.reasons.record import Reason
from diagnose.source import object_lines
from diagnose.source.language import Use
from diagnose.source.source_map import SourceMap

_STEPS_TO_CHOICE = 4


class _Pin(NamedTuple):
    at: int
    guesses: list[Position]  # at the source that it came from, the likeliest first
    use: Use
    reason: Reason


class Sites(NamedTuple):
    places: list[Site]
    blamed: Position = ()  # of the first, if the variable is known to be used there


def of(stack: StackUse, source: SourceMap, verdict: Verdict) -> Sites:
    """The blamed place comes first, unless debug info says that the variable is not used there."""
    if not source.has_lines or verdict.item is None or verdict.reason.cause not in ("array", "call"):
        return Sites([])
    reasons: dict[Location, Reason] = {}
    confirmed: dict[Location, Position] = {}
    for pin in sorted(_pins(stack, source, verdict, verdict.item), key=lambda pin: pin.at != verdict.blamed):
        if pin.guesses[0]:
            place, position = object_lines.expression(source, pin.guesses, pin.use, verdict.variables)
            reasons.setdefault(place, pin.reason)
            if position:
                confirmed.setdefault(place, position)
    if not reasons:
        return Sites([])
    blamed = next(iter(reasons))
    first = blamed
    if any(variable.used_on for variable in verdict.variables):
        first = next((place for place in confirmed if reasons[place] is reasons[blamed]), blamed)
    others = sorted(reasons.keys() - {first}, key=lambda place: (place.file, place.line, place.column or 0))
    places = [Site(**vars(place), reason=reasons[place].name) for place in (first, *others)]
    return Sites(places, confirmed.get(first, ()))


def _pins(stack: StackUse, source: SourceMap, verdict: Verdict, item: FrameObject) -> Iterator[_Pin]:
    code = stack.code
    passing = {code.position(escape.at) for escape in item.escapes if escape.at in code.flow.calls}
    for escape in item.escapes:
        if escape.at not in code.flow.calls:
            if code.position(escape.at) not in passing:  # else it is stored as an argument
                yield _Pin(escape.at, [code.position(escape.at)], "chosen", ADDRESS_STORED)
        elif code.callee(escape.at) != calling.PRINTF:
            yield _Pin(escape.at, [code.position(escape.at)], "passed", ADDRESS_ESCAPES)
    for at in objects.calls_to_users(code, item):
        yield _Pin(at, [code.position(at)], "passed", ADDRESS_ESCAPES)
    copying = {access.at for access in filling.copying_loop(stack, item.indexed)}
    on_each_line: dict[Position, StackAccess] = {}
    for access in sorted(item.accesses, key=lambda access: access.at != verdict.blamed):
        if (access.is_indexed or access.is_chosen) and (access.at == verdict.blamed or access.at not in copying):
            on_each_line.setdefault(code.position(access.at), access)
    for access in on_each_line.values():
        if access.is_indexed or indices.walks_elements(access):
            own = object_lines.of_access(code, source, access)
            guesses = [_where_indexed(code, access, own), own, object_lines.of_first_use(code, access)]
            elsewhere = (variable.indexed_elsewhere(own) for variable in verdict.variables)
            if stated := next(filter(None, elsewhere), None):
                guesses = [stated]
            elif verdict.variable and not any(map(verdict.variable.is_used_on, guesses)):
                guesses.append(verdict.variable.next_use(code.position(access.at)))
            yield _Pin(access.at, guesses, "indexed", indices.reason_of(stack, item, access))
        else:
            yield _Pin(access.at, [_where_chosen(stack, access)], "chosen", POINTER_SELECT)


def _where_indexed(code: AnalysedCode, access: StackAccess, own: Position) -> Position:
    """In `f(a[i])` the load is in `f`, but the index is its caller's. The instruction that makes the address tells."""
    depths = []
    for at in code.definitions(access.at, access.address_registers & ~calling.STACK):
        made = () if at == ENTRY else code.position(at)
        is_in_a_caller = 0 < len(made) < len(own) and made[1:] == own[len(own) - len(made) + 1 :]
        depths.append(len(made) if is_in_a_caller else len(own))
    return own[len(own) - max(depths, default=len(own)) :]


def _where_chosen(stack: StackUse, access: StackAccess) -> Position:
    code = stack.code
    steps = stack.tracer.trace(access.at, access.address_registers, _STEPS_TO_CHOICE).steps
    choices = [at for at in steps if code.operations[at].name in pointers.SELECTIONS and code.position(at)]
    return code.position(max(choices)) if choices else _where_indexed(code, access, code.position(access.at))
