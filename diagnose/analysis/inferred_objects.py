"""Cut the data of a frame into objects by the code alone, where no PTX states them."""

import bisect
import itertools
from collections import defaultdict

from diagnose.analysis import calling, objects
from diagnose.analysis.addresses import NEIGHBOUR_BYTES, Escape
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Routine
from diagnose.analysis.objects import FrameObject, offsets_of
from diagnose.analysis.roles import StackAccess

_DOUBLE_REDUCTION_BYTES = 40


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
            for piece in _cut(code, frame, accesses, given, [*own, max(last, reach)]):
                piece.callee = None if user is frame else user
                found.append(piece)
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


def _starts(
    code: AnalysedCode, frame: Routine, accesses: list[StackAccess], escapes: list[Escape], end: int
) -> list[int]:
    """An object may start wherever an address is taken."""
    taken = {offset for e in escapes if not e.pointer.passed for offset in offsets_of(e.pointer, frame)}
    for access in accesses:
        pointer, address = access.pointer, access.operation.address
        if access.direct or pointer is None or pointer.passed or address is None:
            continue
        # The constant in `[R4+0x40]` picks a field of a fixed pointer; under an index, the array starts there.
        field_offset = 0 if pointer.varies else address.value
        taken.update(offset - field_offset for offset in offsets_of(pointer, frame))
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
    pieces = [FrameObject(frame, [range(a, b)]) for a, b in itertools.pairwise(edges)]

    def piece_at(offset: int) -> int:
        return max(0, bisect.bisect_right(edges, offset, hi=len(pieces)) - 1)

    together: set[tuple[int, int]] = set()
    for access in accesses:
        pieces[piece_at(access.offset)].accesses.append(access)
    walked = [bool(piece.indexed) for piece in pieces]
    for access in accesses:
        first = piece_at(access.offset)
        if access.pointer and access.pointer.chosen:
            together.update((first, piece_at(offset)) for offset in offsets_of(access.pointer, frame))
        elif access.direct and not _may_span_neighbours(pieces[first], access, all(walked[first : first + 2])):
            together.update((first, other) for other in range(first + 1, piece_at(access.end - 1) + 1))
    for escape in escapes:
        for index in {piece_at(offset) for offset in offsets_of(escape.pointer, frame)}:
            pieces[index].escapes.append(escape)
    together.update(
        (i, i + 1) for i in range(len(pieces) - 1) if _are_neighbouring_elements(code, pieces[i], pieces[i + 1])
    )
    pieces = [piece for piece in objects.merged(pieces, together) if piece.accesses or piece.escapes]
    return objects.merged(pieces, {pair for i in range(len(pieces)) if (pair := _completion(code, pieces, i))})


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
    if piece.escapes or len(ways) != 1 or objects.outgoing_call(code, piece) is not None:
        return None
    # An index counts up from its base, so the neighbour below is the likelier.
    for other in (i - 1, i + 1):
        if 0 <= other < len(pieces) and any(access.is_store not in ways for access in pieces[other].indexed):
            return i, other
    return (i, i + 1) if pieces[i + 1 :] and pieces[i + 1].indexed and not pieces[i + 1].escapes else None


def may_be_one(code: AnalysedCode, low: FrameObject, high: FrameObject) -> bool:
    """The code shows an array as several where each row has its own base, and a struct as its members."""
    if low.is_stated or high.is_stated or low.owner is not high.owner or low.spans[-1].stop != high.spans[0].start:
        return False
    if low.escapes or any(access.is_chosen for access in low.accesses):
        return False
    if objects.outgoing_call(code, low) is not None:
        return False
    if not low.indexed:
        return True
    lines = {code.position(access.at) for access in low.indexed}
    return not high.escapes and any(code.position(access.at) in lines for access in high.indexed)
