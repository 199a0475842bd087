"""A source-level object in a frame, with the accesses that reach it and the places where its address gets out."""

from dataclasses import dataclass, field

from diagnose.analysis import calling
from diagnose.analysis.addresses import NEIGHBOUR_BYTES, Escape
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Routine
from diagnose.analysis.pointers import Pointer
from diagnose.analysis.roles import StackAccess


@dataclass(eq=False)
class FrameObject:
    frame: Routine
    spans: list[range]  # several, where one access can reach any of several objects
    accesses: list[StackAccess] = field(default_factory=list)
    escapes: list[Escape] = field(default_factory=list)
    callee: Routine | None = None  # whose local it is, when that shares its caller's frame
    alignment: int | None = None  # stated by the PTX, like its bounds; fewer bytes than this are padding
    holds_arguments: bool = False  # or the result of a call

    @property
    def owner(self) -> Routine:
        return self.callee or self.frame

    @property
    def is_stated(self) -> bool:
        return self.alignment is not None

    @property
    def ranges(self) -> list[tuple[int, int]]:
        return joined([(span.start, span.stop) for span in self.spans])

    @property
    def size(self) -> int:
        return sum(map(len, self.spans))

    @property
    def indexed(self) -> list[StackAccess]:
        return [access for access in self.accesses if access.is_indexed]

    @property
    def needs_an_address(self) -> bool:
        return bool(self.escapes) or any(access.is_indexed or access.is_chosen for access in self.accesses)

    def absorb(self, other: "FrameObject") -> None:
        self.spans = sorted([*self.spans, *other.spans], key=lambda span: span.start)
        if not self.is_stated:
            self.spans = [range(start, end) for start, end in self.ranges]
        self.accesses = sorted([*self.accesses, *other.accesses], key=lambda access: access.at)
        self.escapes = sorted({*self.escapes, *other.escapes}, key=lambda escape: escape[:2])


def joined(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Sort byte ranges, and join those that touch."""
    result: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def offsets_of(pointer: Pointer, frame: Routine) -> list[int]:
    return sorted(offset for owner, offset in pointer.places if owner == frame.number)


def merged(pieces: list[FrameObject], together: set[tuple[int, int]]) -> list[FrameObject]:
    """Join the pieces with these numbers, each group into its first."""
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
    return [piece for i, piece in enumerate(pieces) if leader[i] == i]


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


def calls_to_users(code: AnalysedCode, item: FrameObject) -> list[int]:
    """Seeing both sides of a call, ptxas may let the callee work an address out for itself, and pass none."""
    if item.escapes:
        return []
    users = {code.flow.routine_at(access.at) for access in item.accesses} - {item.owner}
    return [call.at for call in item.owner.calls if call.callee in users]
