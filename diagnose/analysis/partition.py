"""One partition of a frame's data into objects: those that the PTX states, then what the code shows of the rest."""

import bisect
from collections import defaultdict

from diagnose.analysis import depots, inferred_objects, objects
from diagnose.analysis.addresses import Escape
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Routine
from diagnose.analysis.objects import FrameObject, offsets_of
from diagnose.analysis.pointers import Pointer
from diagnose.analysis.roles import StackAccess
from diagnose.binary.ptx import Depot
from diagnose.sass.registers import ZERO


def of_frame(
    code: AnalysedCode, frame: Routine, data: list[StackAccess], escapes: list[Escape], end: int
) -> list[FrameObject]:
    placed = _depots(code, frame, data, escapes, end) if code.context.ptx else {}
    if not placed:
        return _marked(inferred_objects.in_frame(code, frame, data, escapes, end), depots.has_none(code, frame))
    partition = _Partition(code, frame, placed, end)
    for access in data:
        partition.add_access(access, _stated_offsets(code, placed, access) or _offsets_reached(access, frame))
    given = _stated_arguments(code, placed)
    for escape in escapes:
        partition.add_escape(escape, None if escape.pointer.passed else given.get(escape.at))
    for at, offsets in given.items():
        partition.add_arguments(at, offsets)
    partition.join_to_holders()
    found = partition.stated_objects()
    for limit, left in partition.rest.items():
        inferred = inferred_objects.in_frame(code, frame, left.accesses, left.escapes, limit)
        found += _marked(inferred, frame in placed)
    return sorted(found, key=lambda item: item.spans[0].start)


def _marked(inferred: list[FrameObject], is_all_stated: bool) -> list[FrameObject]:
    """What a function uses beside all the objects that its PTX states, ptxas has made for a call."""
    for item in inferred:
        item.holds_arguments = is_all_stated and any(item.frame.holds(access.at) for access in item.accesses)
    return inferred


def _offsets_reached(access: StackAccess, frame: Routine) -> list[int]:
    """What a callee chooses among is in memory for its calls already, so that is no reason to take it as one."""
    pointer = access.pointer
    return offsets_of(pointer, frame) if pointer and pointer.chosen and not pointer.passed else [access.offset]


def _stated_offsets(code: AnalysedCode, placed: dict[Routine, Depot], access: StackAccess) -> list[int]:
    """The constant part of `b[i - 1]` lies in the object before `b`. The PTX says which object is meant."""
    own = code.flow.routine_at(access.at)
    if own not in placed or (access.direct and any(access.offset in span for span in placed[own].spans())):
        return []
    starts = code.context.objects_reached.get(code.section.addresses[access.at], ())
    return [placed[own].base + start for start in starts]


def _stated_arguments(code: AnalysedCode, placed: dict[Routine, Depot]) -> dict[int, list[int]]:
    """Return the objects that each call is given. Registers can hold stale addresses, and lack those on the stack."""
    reached = code.context.objects_reached
    return {
        call.at: [depot.base + start for start in reached[address]]
        for routine, depot in placed.items()
        for call in routine.calls
        if (address := code.section.addresses[call.at]) in reached
    }


def _depots(
    code: AnalysedCode, frame: Routine, data: list[StackAccess], escapes: list[Escape], end: int
) -> dict[Routine, Depot]:
    addressed: dict[Routine, set[int]] = defaultdict(set)
    used: dict[Routine, set[int]] = defaultdict(set)
    for access in data:
        if access.pointer and not access.pointer.passed:
            routine = code.flow.routine_at(access.at)
            used[routine].add(access.offset)
            if not access.direct:
                addressed[routine].add(access.offset)
    for escape in escapes:
        if not escape.pointer.passed:
            addressed[code.flow.routine_at(escape.at)].update(offsets_of(escape.pointer, frame))
    users = sorted({*addressed, *used}, key=lambda routine: routine.number)
    # Arguments for a call are stored straight from the stack pointer, so a taken address says more.
    placed = {user: depots.placed(code, user, addressed[user] or used[user], end) for user in users}
    return {user: depot for user, depot in placed.items() if depot}


class _Partition:
    def __init__(self, code: AnalysedCode, frame: Routine, placed: dict[Routine, Depot], end: int) -> None:
        self._code = code
        self._frame = frame
        self._end = end
        self._stated = [
            FrameObject(frame, [span], callee=None if user is frame else user, alignment=depot.alignment)
            for user, depot in placed.items()
            for span in depot.spans()
        ]
        self._together: set[tuple[int, int]] = set()
        self._limits = sorted({end, *(depot.base for depot in placed.values())})
        # What lies outside the stated objects, by the offset that it must end before.
        self.rest: dict[int, FrameObject] = defaultdict(lambda: FrameObject(frame, []))

    def _number(self, offset: int, at: int) -> int | None:
        """Callees that share a frame may use the same bytes, each for an object of its own."""
        offset = min(max(offset, 0), self._end - 1)
        around = [number for number, item in enumerate(self._stated) if offset in item.spans[0]]
        user = self._code.flow.routine_at(at)
        own = [number for number in around if self._stated[number].owner is user]
        callers = [number for number in around if user in self._code.call_graph.reach(self._stated[number].owner)]
        return next(iter(own or callers or around), None)

    def _holder(self, offset: int, at: int) -> FrameObject:
        number = self._number(offset, at)
        if number is not None:
            return self._stated[number]
        return self.rest[self._limits[bisect.bisect_right(self._limits, offset, hi=len(self._limits) - 1)]]

    def add_access(self, access: StackAccess, offsets: list[int]) -> None:
        self._holder(offsets[0], access.at).accesses.append(access)
        if len(offsets) > 1:
            numbers = [number for offset in offsets if (number := self._number(offset, access.at)) is not None]
            self._together.update((numbers[0], other) for other in numbers)

    def add_escape(self, escape: Escape, given: list[int] | None) -> None:
        """`given` are the objects that the PTX passes there, if it says."""
        for item in {self._holder(offset, escape.at) for offset in offsets_of(escape.pointer, self._frame)}:
            if given is None or not item.is_stated or item.spans[0].start in given:
                item.escapes.append(escape)

    def add_arguments(self, at: int, offsets: list[int]) -> None:
        for offset in offsets:
            item = self._holder(offset, at)
            if all(escape.at != at for escape in item.escapes):
                pointer = Pointer(frozenset([(self._frame.number, offset)]), generic=True)
                item.escapes.append(Escape(at, ZERO, pointer))

    def join_to_holders(self) -> None:
        """What a closure or a wrapper in the frame points to is in memory for the same reason as that is."""
        stores = {access.at: number for number, item in enumerate(self._stated) for access in item.accesses}
        for number, item in enumerate(self._stated):
            if not item.indexed:
                self._together.update((number, stores[escape.at]) for escape in item.escapes if escape.at in stores)

    def stated_objects(self) -> list[FrameObject]:
        """An access belongs to one finding, so the objects that a pointer chooses among are taken as one."""
        return objects.merged(self._stated, self._together)
