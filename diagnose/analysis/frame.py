"""Lay each frame out into objects, spill slots and saves, and sort every access into one of them."""

import bisect
from collections import defaultdict
from dataclasses import dataclass, field

from diagnose.analysis import roles
from diagnose.analysis.addresses import RUN_TIME_AREA, Escape
from diagnose.analysis.code import Code
from diagnose.analysis.flow import Routine
from diagnose.analysis.roles import Touch

_NEIGHBOUR_BYTES = 16  # `a[i]` and `a[i + 1]`, or two fields of one element


@dataclass(eq=False)
class FrameObject:
    """Bytes of a frame that hold one source-level object, as far as the code tells objects apart."""

    frame: Routine
    ranges: list[tuple[int, int]]
    touches: list[Touch] = field(default_factory=list)
    escapes: list[Escape] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(end - start for start, end in self.ranges)

    @property
    def indexed(self) -> list[Touch]:
        return [touch for touch in self.touches if touch.pointer and touch.pointer.varies]

    def absorb(self, other: "FrameObject") -> None:
        self.ranges = joined([*self.ranges, *other.ranges])
        self.touches = sorted([*self.touches, *other.touches], key=lambda touch: touch.at)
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


class Layout:
    def __init__(self, code: Code) -> None:
        self._code = code
        self.roles: dict[int, str] = {}
        self.objects: list[FrameObject] = []
        self.spills: list[Touch] = []
        self.saves: list[Touch] = []
        self.incoming: list[Touch] = []  # above a callee's own frame: arguments and results of its caller
        self.run_time: list[Touch] = []  # in what `alloca` took
        self.foreign: list[Touch] = []  # through a pointer that was not made from a stack pointer here
        self.marks = roles.marked_spills(code)
        self.touches = roles.touches(code)
        by_frame: dict[int, list[Touch]] = defaultdict(list)
        for touch in self.touches:
            by_frame[touch.frame].append(touch)
        self.foreign = by_frame.pop(-1, [])
        for routine in code.flow.routines:
            if routine.number in by_frame or code.frame_bytes(routine):
                self._lay_out(routine, by_frame[routine.number])
        self._apply_marks()

    def _lay_out(self, frame: Routine, in_frame: list[Touch]) -> None:
        size, data = self._code.frame_bytes(frame), []
        self.roles |= roles.assign(self._code, frame, in_frame, self.marks)
        objects_end = size
        for touch in in_frame:
            if role := self.roles.get(touch.at):
                (self.spills if role == roles.SPILL else self.saves).append(touch)
                objects_end = min(objects_end, touch.offset)
            elif touch.at in self.marks:
                self.foreign.append(touch)
            elif touch.offset < RUN_TIME_AREA // 2:
                self.run_time.append(touch)
            elif not size or (touch.offset >= size and self._is_callee(frame) and not self._may_overshoot(touch, size)):
                self.incoming.append(touch)
            else:
                data.append(touch)
        # Keeping an address in a spill slot does not give it away.
        escapes = [
            e
            for e in self._code.addresses.escapes
            if e.at not in self.roles and min(e.pointer.places)[0] == frame.number
        ]
        escapes = [escape for escape in escapes if RUN_TIME_AREA // 2 < min(escape.pointer.places)[1] < size]
        if data or escapes:
            end = max([objects_end, *(touch.end for touch in data if touch.direct)]) or size
            self.objects += self._objects(frame, data, escapes, end)

    def _is_callee(self, frame: Routine) -> bool:
        return bool(frame.number) or not self._code.facts.is_kernel

    @staticmethod
    def _may_overshoot(touch: Touch, size: int) -> bool:
        """`a[n - i]` can have a constant part past the end of the frame."""
        return bool(touch.pointer and touch.pointer.varies and touch.offset < size + touch.size)

    def _apply_marks(self) -> None:
        """A mark overrules whatever the addresses suggested, and is all that shows a spill to shared memory."""
        self.spills += [touch for touch in self.foreign if touch.at in self.marks]
        self.foreign = [touch for touch in self.foreign if touch.at not in self.marks]
        for at in sorted(self.marks):
            operation = self._code.operations[at]
            if operation.name in ("STS", "LDS"):
                self.spills.append(Touch(at, operation, None, -1, 0, operation.access_bytes, False))
        self.roles |= {touch.at: roles.SPILL for touch in self.spills}

    def _objects(self, frame: Routine, data: list[Touch], escapes: list[Escape], end: int) -> list[FrameObject]:
        """Cut the frame wherever an address is taken, then join the pieces that cannot stand alone."""
        taken = {offset for touch in data for offset in _starts_shown_by(touch, frame)}
        taken |= {
            offset
            for e in escapes
            if not e.pointer.passed
            for owner, offset in e.pointer.places
            if owner == frame.number
        }
        lowest = min([*taken, *(touch.offset for touch in data)], default=0)
        starts = sorted({min(max(offset, 0), end - 1) for offset in (lowest, *taken)})
        pieces = [FrameObject(frame, [(a, b)]) for a, b in zip(starts, [*starts[1:], end], strict=True)]

        def piece_at(offset: int) -> int:
            return max(0, bisect.bisect_right(starts, offset) - 1)

        together: list[tuple[int, int]] = []
        for touch in data:
            first = piece_at(touch.offset)
            pieces[first].touches.append(touch)
            if touch.pointer and touch.pointer.chosen:
                together += [(first, piece_at(at)) for owner, at in touch.pointer.places if owner == frame.number]
            elif touch.direct and first != (last := piece_at(touch.end - 1)) and not _is_whole(pieces[first], touch):
                together += [(first, other) for other in range(first + 1, last + 1)]
        for escape in escapes:
            for offset in sorted({offset for owner, offset in escape.pointer.places if owner == frame.number}):
                pieces[piece_at(offset)].escapes.append(escape)
        together += [(i, i + 1) for i in range(len(pieces) - 1) if self._are_one(pieces[i], pieces[i + 1])]
        return _merged(pieces, together)

    def _are_one(self, low: FrameObject, high: FrameObject) -> bool:
        if high.escapes:
            return False
        low_indexed, high_indexed = low.indexed, high.indexed
        if not low.escapes and not low.touches:
            return True
        if low_indexed and low.size < 2 * max(touch.size for touch in low_indexed):
            return True
        if low.size <= _NEIGHBOUR_BYTES and self._bases(low_indexed) & self._bases(high_indexed):
            return True
        if low_indexed and all(not touch.is_store for touch in high.touches):  # what it reads was written by index
            return True
        only_written = not low.escapes and all(touch.is_store for touch in low.touches)
        return only_written and bool(high_indexed) and not outgoing_call(self._code, low)

    def _bases(self, touches: list[Touch]) -> set[tuple[int, int]]:
        block_at = self._code.flow.block_at
        return {(block_at(t.at).start, address.mask) for t in touches if (address := t.operation.address)}


def _is_whole(piece: FrameObject, touch: Touch) -> bool:
    """Two small neighbours may be written by one wide store."""
    return touch.offset == piece.ranges[0][0] and touch.is_store and piece.size >= 8


def _starts_shown_by(touch: Touch, frame: Routine) -> list[int]:
    pointer, address = touch.pointer, touch.operation.address
    if touch.direct or not pointer or not address or pointer.passed:
        return []
    # The constant in `[R4+0x40]` picks a field of a fixed pointer, but is where the array starts under an index.
    field_offset = 0 if pointer.varies else address.value
    return [offset - field_offset for owner, offset in pointer.places if owner == frame.number]


def _merged(pieces: list[FrameObject], together: list[tuple[int, int]]) -> list[FrameObject]:
    leader = list(range(len(pieces)))

    def find(i: int) -> int:
        while leader[i] != i:
            i = leader[i]
        return i

    for pair in set(together):
        first, second = sorted(map(find, pair))
        leader[second] = first
    for i, piece in enumerate(pieces):
        if find(i) != i:
            pieces[find(i)].absorb(piece)
    return [piece for i, piece in enumerate(pieces) if leader[i] == i and (piece.touches or piece.escapes)]


def outgoing_call(code: Code, item: FrameObject) -> int | None:
    """Return the call that takes this object as its stack arguments or result: the bottom of the frame, by value."""
    if item.escapes or item.ranges[0][0] >= _NEIGHBOUR_BYTES:
        return None
    own = [touch for touch in item.touches if code.flow.routine_at(touch.at) is item.frame]
    if not own or not all(touch.direct for touch in own):
        return None
    stored = {word for t in own if t.is_store for word in range(t.offset, t.end)}
    loaded = {word for t in own if not t.is_store for word in range(t.offset, t.end)}
    if stored == loaded and len(own) == len(item.touches):
        return None
    calls = [call.at for call in item.frame.calls if not is_builtin(code.callee(call.at))]
    return next((at for at in calls if at > own[0].at), calls[-1] if calls else None)


def is_builtin(symbol: str) -> bool:
    """The toolchain's own routines take their arguments in registers."""
    return symbol in ("?", "vprintf", "__assertfail") or "__cuda_sm" in symbol or "__internal_" in symbol
