"""Cut the data part of a frame into source-level objects, as far as the code tells them apart."""

import bisect
import itertools
from collections import defaultdict
from dataclasses import dataclass, field

from diagnose.analysis import calling
from diagnose.analysis.addresses import NEIGHBOUR_BYTES, Escape
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Routine
from diagnose.analysis.pointers import Pointer
from diagnose.analysis.roles import StackAccess

_DOUBLE_REDUCTION_BYTES = 40


@dataclass(eq=False)
class FrameObject:
    frame: Routine
    ranges: list[tuple[int, int]]
    accesses: list[StackAccess] = field(default_factory=list)
    escapes: list[Escape] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(end - start for start, end in self.ranges)

    @property
    def indexed(self) -> list[StackAccess]:
        return [access for access in self.accesses if access.pointer and access.pointer.varies]

    def absorb(self, other: "FrameObject") -> None:
        self.ranges = joined([*self.ranges, *other.ranges])
        self.accesses = sorted([*self.accesses, *other.accesses], key=lambda access: access.at)
        self.escapes += other.escapes


def joined(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Sort byte ranges, and join those that touch."""
    result: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def in_frame(
    code: AnalysedCode, frame: Routine, data: list[StackAccess], escapes: list[Escape], end: int
) -> list[FrameObject]:
    """Callees that share a frame may reuse the same bytes for arrays of their own, so each is cut on its own."""
    private = _private_to_callees(code, frame, data)
    taken = {access.at for accesses in private.values() for access in accesses}
    users = [
        (frame, [access for access in data if access.at not in taken], escapes),
        *((r, t, []) for r, t in private.items()),
    ]
    starts = [_starts(code, frame, accesses, given, end) for _, accesses, given in users]
    every = sorted({start for some in starts for start in some})
    found = []
    for (user, accesses, given), own in zip(users, starts, strict=True):
        if own:
            reach = max([own[-1] + 1, *(access.end for access in accesses if access.direct)])
            last = next((start for start in every if start >= reach), end)
            if "trig_reduction" in user.symbol:
                last = min(last, own[0] + _DOUBLE_REDUCTION_BYTES)
            found += _cut(code, frame, accesses, given, [*own, max(last, reach)])
    return found


def _private_to_callees(
    code: AnalysedCode, frame: Routine, data: list[StackAccess]
) -> dict[Routine, list[StackAccess]]:
    groups: dict[Routine, list[StackAccess]] = defaultdict(list)
    for access in data if code.flow.routines[1:] else ():
        if access.pointer and not (access.pointer.passed or access.pointer.generic):
            groups[code.flow.routine_at(access.at)].append(access)
    return {
        routine: accesses
        for routine, accesses in groups.items()
        if routine is not frame
        and any(t.is_store for t in accesses)
        and any(t.pointer and t.pointer.varies for t in accesses)
    }


def _offsets(pointer: Pointer, frame: Routine) -> list[int]:
    return sorted(offset for owner, offset in pointer.places if owner == frame.number)


def _starts(
    code: AnalysedCode, frame: Routine, accesses: list[StackAccess], escapes: list[Escape], end: int
) -> list[int]:
    """An object may start wherever an address is taken."""
    taken = {offset for e in escapes if not e.pointer.passed for offset in _offsets(e.pointer, frame)}
    for access in accesses:
        if not access.direct and access.pointer and not access.pointer.passed and (address := access.operation.address):
            # The constant in `[R4+0x40]` picks a field of a fixed pointer; under an index, the array starts there.
            field_offset = 0 if access.pointer.varies else address.value
            taken.update(offset - field_offset for offset in _offsets(access.pointer, frame))
    loads = sorted(access.offset for access in accesses if access.direct and not access.is_store)
    for buffer in {e.pointer for e in escapes if e.at in code.flow.calls and code.callee(e.at) == calling.PRINTF}:
        start = min(buffer.places)[1]  # nothing reads a printf buffer back, so what is read lies beyond it
        following = min((offset for offset in taken if offset > start), default=end)
        taken.update([offset for offset in loads if start <= offset < following][:1])
    taken.update(sorted([*taken, *(access.offset for access in accesses)])[:1])
    return sorted({min(max(offset, 0), end - 1) for offset in taken})


def _cut(
    code: AnalysedCode, frame: Routine, accesses: list[StackAccess], escapes: list[Escape], edges: list[int]
) -> list[FrameObject]:
    """Cut at every edge, then join the pieces that cannot stand alone."""
    pieces = [FrameObject(frame, [(a, b)]) for a, b in itertools.pairwise(edges)]

    def piece_at(offset: int) -> int:
        return max(0, bisect.bisect_right(edges, offset, hi=len(pieces)) - 1)

    together: set[tuple[int, int]] = set()
    for access in accesses:
        pieces[piece_at(access.offset)].accesses.append(access)
    walked = [bool(piece.indexed) for piece in pieces]
    for access in accesses:
        first = piece_at(access.offset)
        if access.pointer and access.pointer.chosen:
            together.update((first, piece_at(offset)) for offset in _offsets(access.pointer, frame))
        elif access.direct and not _may_span_neighbours(pieces[first], access, all(walked[first : first + 2])):
            together.update((first, other) for other in range(first + 1, piece_at(access.end - 1) + 1))
    for escape in escapes:
        for index in {piece_at(offset) for offset in _offsets(escape.pointer, frame)}:
            pieces[index].escapes.append(escape)
    together.update(
        (i, i + 1) for i in range(len(pieces) - 1) if _are_neighbouring_elements(code, pieces[i], pieces[i + 1])
    )
    pieces = _merged(pieces, together)
    return _merged(pieces, {pair for i in range(len(pieces)) if (pair := _completion(code, pieces, i))})


def _may_span_neighbours(piece: FrameObject, access: StackAccess, both_indexed: bool) -> bool:
    """One wide store may write two small objects, or the end of one array and the start of the next."""
    start, end = piece.ranges[0]
    is_small_object = access.offset == start and end - start >= 8
    return access.is_store and (is_small_object or (both_indexed and end - start > NEIGHBOUR_BYTES))


def _are_neighbouring_elements(code: AnalysedCode, low: FrameObject, high: FrameObject) -> bool:
    def bases(accesses: list[StackAccess]) -> set[tuple[int, int]]:
        return {(code.flow.block_at(t.at).start, address.mask) for t in accesses if (address := t.operation.address)}

    indexed = low.indexed
    if high.escapes or not indexed:
        return not (high.escapes or low.escapes or low.accesses)
    is_one_element = low.size < 2 * max(access.size for access in indexed)
    return is_one_element or (low.size <= NEIGHBOUR_BYTES and bool(bases(indexed) & bases(high.indexed)))


def _completion(code: AnalysedCode, pieces: list[FrameObject], i: int) -> tuple[int, int] | None:
    """A piece that is only read, or only written, is part of a neighbour whose index does the rest."""
    piece = pieces[i]
    ways = {access.is_store for access in piece.accesses}
    if piece.escapes or len(ways) != 1 or outgoing_call(code, piece) is not None:
        return None
    # An index counts up from its base, so the neighbour below is the likelier.
    for other in (i - 1, i + 1):
        if 0 <= other < len(pieces) and any(access.is_store not in ways for access in pieces[other].indexed):
            return i, other
    return (i, i + 1) if pieces[i + 1 :] and pieces[i + 1].indexed and not pieces[i + 1].escapes else None


def _merged(pieces: list[FrameObject], together: set[tuple[int, int]]) -> list[FrameObject]:
    leader = list(range(len(pieces)))

    def find(i: int) -> int:
        while leader[i] != i:
            i = leader[i]
        return i

    for pair in sorted(together):
        first, second = sorted(map(find, pair))
        leader[second] = first
    for i, piece in enumerate(pieces):
        if find(i) != i:
            pieces[find(i)].absorb(piece)
    return [piece for i, piece in enumerate(pieces) if leader[i] == i and (piece.accesses or piece.escapes)]


def outgoing_call(code: AnalysedCode, item: FrameObject) -> int | None:
    """Return the call that takes this object as its stack arguments or result: the bottom of the frame, by value."""
    if item.escapes or item.ranges[0][0] >= NEIGHBOUR_BYTES:
        return None
    own = [access for access in item.accesses if code.flow.routine_at(access.at) is item.frame]
    if not own or not all(access.direct for access in own):
        return None
    stored, loaded = (
        {byte for t in own if t.is_store == way for byte in range(t.offset, t.end)} for way in (True, False)
    )
    if stored & loaded and len(own) == len(item.accesses):
        return None
    calls = [call.at for call in item.frame.calls if not calling.is_builtin(code.callee(call.at))]
    return next((at for at in calls if at > own[0].at), calls[-1] if calls else None)
