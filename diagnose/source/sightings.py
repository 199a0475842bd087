"""What the code shows of an object, in the terms that a variable is found by: lines, uses and size."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from diagnose.analysis import calling, objects
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.pointers import Pointer
from diagnose.analysis.roles import StackAccess
from diagnose.binary.line_table import Position
from diagnose.source import object_lines
from diagnose.source.language import Use
from diagnose.source.source_map import SourceMap

_MOST_LINES = 24  # of each kind, that are searched for one object


@dataclass(eq=False)
class Sighting:
    item: FrameObject
    span: range  # one of the item's
    pins: dict[Position, Use] = field(default_factory=dict)  # the lines that keep it in memory
    offsets: dict[Position, int] = field(default_factory=dict)  # within it, of the constant part of each index
    others: list[Position] = field(default_factory=list)  # that load or store it
    stores: set[Position] = field(default_factory=set)  # those of `others` that store it
    callees: dict[Position, str] = field(default_factory=dict)  # that its pins pass it to; empty through a pointer
    first_uses: list[Position] = field(default_factory=list)  # of what its indexed loads bring

    def fits(self, size: int | None) -> bool:
        """The optimiser can take a variable apart, so that it fills several spans."""
        padding = self.item.alignment
        if size is None or padding is None:
            return size is not None and size <= self.item.size
        return any(0 <= room - size < padding for room in (len(self.span), self.item.size))


def of(code: AnalysedCode, source: SourceMap, item: FrameObject) -> Iterator[Sighting]:
    """Only lines of the object's own function count: those of a callee that was not inlined have another chain."""
    for span in item.spans:
        sighting = Sighting(item, span)
        escapes = {at: use for at, use in _escapes(code, item, span) if item.owner.holds(at)}
        pins = {code.position(at): use for at, use in escapes.items()}
        sighting.callees = {code.position(at): callee_at(code, at) for at, use in escapes.items() if use == "passed"}
        for access in _one_a_line(code, item, span):
            if access.is_chosen:
                pins[code.position(access.at)] = "chosen"
            elif access.is_indexed:
                position = _with_callers(code, item, object_lines.of_access(code, source, access))
                pins.setdefault(position, "indexed")
                sighting.offsets[position] = access.offset - span.start
                sighting.first_uses += filter(None, [object_lines.of_first_use(code, access)])
            elif len(sighting.others) < _MOST_LINES:
                sighting.others.append(code.position(access.at))
                if access.is_store:
                    sighting.stores.add(code.position(access.at))
        pins.pop((), None)
        if not pins:
            pins = dict.fromkeys(_likeliest_lines(code, item, span), "any")
        sighting.pins = dict(itertools.islice(pins.items(), _MOST_LINES))
        yield sighting


def callee_at(code: AnalysedCode, at: int) -> str:
    callee = code.flow.calls[at].callee
    symbol = callee.defined_as if callee else code.callee(at)
    return "" if symbol == calling.UNNAMED else symbol


def _with_callers(code: AnalysedCode, item: FrameObject, position: Position) -> Position:
    """ptxas can lose the inline chain of a loop that it unrolls. Another access on that line may still have it."""
    if len(position) != 1:
        return position
    chains = {code.position(access.at) for access in item.accesses}
    longer = [chain for chain in chains if len(chain) > 1 and chain[0] == position[0]]
    return longer[0] if len(longer) == 1 else position


def _escapes(code: AnalysedCode, item: FrameObject, span: range) -> Iterator[tuple[int, Use]]:
    for escape in item.escapes:
        if len(item.spans) == 1 or _may_reach(escape.pointer, span):
            yield escape.at, "passed" if escape.at in code.flow.calls else "chosen"
    for at in objects.calls_to_users(code, item):
        yield at, "passed"


def _accesses(code: AnalysedCode, item: FrameObject, span: range) -> Iterator[tuple[Position, StackAccess]]:
    for access in item.accesses:
        position = code.position(access.at)
        if position and item.owner.holds(access.at) and (len(item.spans) == 1 or _may_reach(access.pointer, span)):
            yield position, access


def _one_a_line(code: AnalysedCode, item: FrameObject, span: range) -> list[StackAccess]:
    found: dict[object, StackAccess] = {}
    for position, access in _accesses(code, item, span):
        found.setdefault((position, access.is_indexed, access.is_chosen), access)
    return list(found.values())


def _likeliest_lines(code: AnalysedCode, item: FrameObject, span: range) -> list[Position]:
    """An access that was moved has another statement's line, but it is rare for most of them to have the same."""
    counts = Counter(position for position, _ in _accesses(code, item, span))
    most = max(counts.values(), default=0)
    return [position for position, count in counts.items() if count == most]


def _may_reach(pointer: Pointer | None, span: range) -> bool:
    return pointer is not None and any(offset in span for _, offset in pointer.places)
