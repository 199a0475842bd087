"""Tell spills and saved registers from data, by the code alone; the compiler's marks then overrule.

ptxas lays a frame out from the bottom: outgoing arguments, source-level objects, spill slots, saved registers.
Spills and saves are always `[R1+constant]`, but so are many accesses to objects. What has to be found is
the one offset where the objects end and the spill slots begin.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from diagnose.analysis import calling, depots
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.definitions import ENTRY
from diagnose.analysis.flow import Routine
from diagnose.analysis.pointers import Pointer
from diagnose.model.finding import Role
from diagnose.sass.operation import LOCAL, Operation
from diagnose.sass.registers import STACK_POINTER, ZERO
from diagnose.toolchain import architectures

SPILL: Role = "spill"
SAVE: Role = "save"
DATA: Role = "data"
_WIDEST_SPILL = 8  # bytes
_LEAST_FILL = 0.75  # of its registers, live at the peak of a function that spills


class StackAccess(NamedTuple):
    """One instruction that reads or writes the stack."""

    at: int
    operation: Operation
    pointer: Pointer | None
    frame: int  # -1 when the address is not known to be in a frame
    offset: int
    size: int
    direct: bool  # addressed from the stack pointer by a constant

    @property
    def is_store(self) -> bool:
        return self.operation.name[0] != "L"

    @property
    def is_indexed(self) -> bool:
        return self.pointer is not None and self.pointer.varies

    @property
    def is_chosen(self) -> bool:
        return self.pointer is not None and self.pointer.chosen

    @property
    def address_registers(self) -> int:
        return self.operation.address.mask if self.operation.address else 0

    @property
    def end(self) -> int:
        return self.offset + self.size


def accesses(code: AnalysedCode) -> list[StackAccess]:
    found = []
    has_frame_pointer = bool(code.addresses.moves_stack)
    for at, pointer in sorted(code.addresses.accesses.items()):
        operation = code.operations[at]
        frame = -1
        offset = 0
        direct = False
        if pointer and pointer.places and (address := operation.address):
            frame, offset = min(pointer.places)
            from_stack = address.register == STACK_POINTER or (has_frame_pointer and pointer.is_fixed)
            direct = from_stack and address.second == ZERO and operation.name in LOCAL
        found.append(StackAccess(at, operation, pointer, frame, offset, operation.access_bytes, direct))
    return found


def marked_spills(code: AnalysedCode) -> set[int]:
    """Return the instructions that the compiler marks, in the cubin or in the listing."""
    indices = map(code.flow.index_of, code.facts.spill_marks)
    return {index for index in indices if index is not None}


def assign(code: AnalysedCode, frame: Routine, in_frame: list[StackAccess], marks: set[int]) -> dict[int, Role]:
    """Return the role of each access to one frame that is not data."""
    size = code.frame_bytes(frame)
    direct = [access for access in in_frame if access.direct and 0 <= access.offset < size]
    saves = _saves(code, frame, [access for access in direct if access.at not in marks])
    direct = [access for access in direct if access.at not in saves]
    if marks or code.facts.marks_are_kept:
        start = min((access.offset for access in direct if access.at in marks), default=size)
    else:
        addressed = _addressed(code, frame, in_frame)
        stated = _end_of_depot(code, frame, direct, addressed)
        start = _inferred_start(code, frame, direct, addressed) if stated is None else stated
    slots = [access for access in direct if access.offset >= start]
    marked_words = _words(access for access in slots if access.at in marks)
    spills = [access.at for access in slots if not marks or access.offset // 4 in marked_words]
    return dict.fromkeys(saves, SAVE) | dict.fromkeys(spills, SPILL)


def _words(some: Iterable[StackAccess]) -> set[int]:
    return {word for access in some for word in range(access.offset // 4, (access.end + 3) // 4)}


def _saves(code: AnalysedCode, frame: Routine, direct: list[StackAccess]) -> set[int]:
    """From the top of a callee's frame, each slot keeps one register as the caller left it, and gives it back."""
    if frame.is_kernel:
        return set()
    by_offset: dict[int, list[StackAccess]] = defaultdict(list)
    for access in direct:
        by_offset[access.offset].append(access)
    saves: set[int] = set()
    for offset in sorted(by_offset, reverse=True):
        slot = by_offset[offset]
        moved = {access.operation.operands[-1 if access.is_store else 0].mask for access in slot}
        stores = [access.at for access in slot if access.is_store]
        register = moved.pop()
        if moved or not stores or not register or register & calling.ARGUMENTS:
            break
        if any(code.definitions(at, register).keys() != {ENTRY} for at in stores):
            break
        saves.update(access.at for access in slot)
    return saves


def _addressed(code: AnalysedCode, frame: Routine, in_frame: list[StackAccess]) -> set[int]:
    """Return the offsets whose address is taken, which no spill slot's ever is."""
    pointers = {access.pointer for access in in_frame if not access.direct and access.pointer}
    pointers.update(escape.pointer for escape in code.escapes)
    size = code.frame_bytes(frame)
    return {
        offset for pointer in pointers for owner, offset in pointer.places if owner == frame.number and offset < size
    }


def _end_of_depot(code: AnalysedCode, frame: Routine, direct: list[StackAccess], addressed: set[int]) -> int | None:
    """Return where the spill slots begin, if the PTX states all that lies below them."""
    size = depots.size_at_bottom(code, frame)
    if size is None or architectures.round_up(size, 8) >= code.frame_bytes(frame) >= size:
        return size
    is_kept = size == 0 or bool(addressed)  # ptxas can turn a small depot into registers
    is_alone = all(offset < size for offset in addressed) and all(frame.holds(access.at) for access in direct)
    return size if is_kept and is_alone else None


def _inferred_start(code: AnalysedCode, frame: Routine, direct: list[StackAccess], addressed: set[int]) -> int:
    variables_end = max((access.end for access in _updated_in_place(code, direct)), default=0)
    above = [access for access in direct if access.offset >= variables_end]
    return max(variables_end, _first_spill_slot(code, frame, above, {at for at in addressed if at >= variables_end}))


def _updated_in_place(code: AnalysedCode, direct: list[StackAccess]) -> Iterator[StackAccess]:
    """A refill whose slot is written next is that slot's last use, and ptxas says so with .LU.

    A plain load before such a store is therefore of a variable that stays in memory, as a `volatile` one does.
    """
    by_offset: dict[int, list[StackAccess]] = defaultdict(list)
    for access in direct:
        by_offset[access.offset].append(access)
    lowest_refill = min((access.offset for access in direct if ".LU" in access.operation.opcode), default=math.inf)
    for offset, slot in by_offset.items():
        for load, store in itertools.pairwise(slot if offset < lowest_refill else ()):
            is_update = store.is_store and not load.is_store and store.size >= load.size
            is_certain = not load.operation.guard and not store.operation.guard
            if is_update and is_certain and code.flow.block_at(load.at) is code.flow.block_at(store.at):
                yield store


def _first_spill_slot(code: AnalysedCode, frame: Routine, direct: list[StackAccess], addressed: set[int]) -> int:
    none = code.frame_bytes(frame)
    # Only the allocator knows a load to be the slot's last (.LU), and only it stores with a sign (.S16).
    proven = [t.offset for t in direct if ".LU" in t.operation.opcode or t.operation.opcode == "STL.S16"]
    ceiling = min(proven, default=none)
    below = [access for access in direct if access.offset < ceiling]
    certain_data = [*(offset + 1 for offset in addressed if offset < ceiling), *_unlike_spills(code, direct, ceiling)]
    floor = max(certain_data, default=0)
    doubtful = [access for access in below if access.offset >= floor]
    if not doubtful or not (proven or (bool(addressed) == bool(certain_data) and _could_spill(code))):
        return ceiling
    return min(ceiling, _end_of_last_object(code, below, floor, ceiling, none)) if certain_data else 0


def _unlike_spills(code: AnalysedCode, direct: list[StackAccess], ceiling: int) -> Iterable[int]:
    """A spill slot is written and read back by one routine, and never by the byte or by four registers at once."""
    by_routine: dict[Routine, list[StackAccess]] = defaultdict(list)
    only = code.flow.routines[0] if len(code.flow.routines) == 1 else None
    for access in direct:
        if access.offset < ceiling:
            by_routine[only or code.flow.routine_at(access.at)].append(access)
    for some in by_routine.values():
        stored = _words(t for t in some if t.is_store)
        loaded = _words(t for t in some if not t.is_store)
        for access in some:
            is_narrow = access.size < 4 and "S16" not in access.operation.opcode
            is_one_way = (loaded if access.is_store else stored).isdisjoint(_words([access]))
            if is_narrow or is_one_way or access.size > _WIDEST_SPILL:
                yield min(access.end, ceiling)


def _could_spill(code: AnalysedCode) -> bool:
    """ptxas spills only to stay at a register count that occupancy or a cap makes worth it, and fills that count."""
    if code.where("USETMAXREG"):
        return True
    count = code.registers
    cap = code.facts.register_cap or architectures.MAX_REGISTERS
    if count >= cap - 2:
        return True
    at_step = not code.facts.is_kernel or count % architectures.REGISTER_STEP in (0, architectures.REGISTER_STEP - 1)
    return at_step and (code.peak >= count * _LEAST_FILL or any(not call.callee for call in code.flow.calls.values()))


def _end_of_last_object(
    code: AnalysedCode, direct: list[StackAccess], floor: int, ceiling: int, frame_bytes: int
) -> int:
    """An object goes on while each next element is stored as the one before it is: by the same code, or as wide."""
    stores: dict[int, list[StackAccess]] = defaultdict(list)
    for access in direct:
        if access.is_store:
            stores[access.offset].append(access)
    last = [access for access in direct if access.is_store and access.offset < floor <= access.end]
    end = max([floor, *(access.end for access in direct if access.offset < floor)])
    while last and (following := stores.get(end)):
        blocks = {code.flow.block_at(access.at) for access in last}
        sizes = {access.size for access in last}
        alike = sizes == {t.size for t in following} or any(code.flow.block_at(t.at) in blocks for t in following)
        # The objects are padded to 8 bytes as a whole, so a hole before further slots marks their end.
        padded = end % 8 == 0 and end + 4 not in stores and end + 8 in (ceiling, *stores) and ceiling < frame_bytes
        if not alike and not (padded and all(access.size == 4 for access in following)):
            break
        last = following
        end = max(access.end for access in following)
    return end
