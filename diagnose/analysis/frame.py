"""Lay each frame out into objects, spill slots and saves, and sort every access into one of them."""

from collections import defaultdict

from diagnose.analysis import objects, partition, roles
from diagnose.analysis.addresses import RUN_TIME_AREA
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Routine
from diagnose.analysis.roles import StackAccess
from diagnose.model.finding import Role


class Layout:
    def __init__(self, code: AnalysedCode) -> None:
        self._code = code
        self.roles: dict[int, Role] = {}
        self.objects: list[objects.FrameObject] = []
        self.spills: list[StackAccess] = []
        self.saves: list[StackAccess] = []
        self.incoming: list[StackAccess] = []  # above a callee's own frame: arguments and results of its caller
        self.run_time: list[StackAccess] = []  # in what `alloca` took
        self.foreign: list[StackAccess] = []  # through a pointer that was not made from a stack pointer here
        self.marks = roles.marked_spills(code)
        self.accesses = roles.accesses(code)
        by_frame: dict[int, list[StackAccess]] = defaultdict(list)
        for access in self.accesses:
            by_frame[access.frame].append(access)
        self.foreign = by_frame.pop(-1, [])
        for routine in code.flow.routines:
            if routine.number in by_frame or code.frame_bytes(routine):
                self._lay_out(routine, by_frame[routine.number])
        self._apply_marks()
        self.unreachable = [access for access in self.accesses if not self._can_run(access)]
        self._leave_out_unreachable()

    def _lay_out(self, frame: Routine, in_frame: list[StackAccess]) -> None:
        size = self._code.frame_bytes(frame)
        data = []
        self.roles |= roles.assign(self._code, frame, in_frame, self.marks)
        objects_end = size
        for access in in_frame:
            if role := self.roles.get(access.at):
                (self.spills if role == roles.SPILL else self.saves).append(access)
                objects_end = min(objects_end, access.offset)
            elif access.at in self.marks:
                self.foreign.append(access)
            elif access.offset < RUN_TIME_AREA // 2:
                self.run_time.append(access)
            elif not size or (access.offset >= size and not frame.is_kernel and not self._may_overshoot(access, size)):
                self.incoming.append(access)
            else:
                data.append(access)
        escapes = [
            escape
            for escape in self._code.escapes
            if escape.at not in self.roles  # keeping an address in a spill slot does not give it away
            and (frame.number, RUN_TIME_AREA // 2) < min(escape.pointer.places) < (frame.number, size)
        ]
        if data or escapes:
            end = max([objects_end, *(access.end for access in data if access.direct)]) or size
            self.objects += partition.of_frame(self._code, frame, data, escapes, end)

    def _can_run(self, access: StackAccess) -> bool:
        dead = self._code.call_sites.unreachable
        return not dead or self._code.flow.routine_at(access.at) not in dead

    def _leave_out_unreachable(self) -> None:
        for accesses in (self.spills, self.saves, self.incoming, self.run_time, self.foreign):
            accesses[:] = filter(self._can_run, accesses)
        self.objects = [item for item in self.objects if item.owner not in self._code.call_sites.unreachable]

    @staticmethod
    def _may_overshoot(access: StackAccess, size: int) -> bool:
        """`a[n - i]` can have a constant part past the end of the frame."""
        return access.is_indexed and access.offset < size + access.size

    def _apply_marks(self) -> None:
        """A mark overrules whatever the addresses suggested, and is all that shows a spill to shared memory."""
        self.spills += [access for access in self.foreign if access.at in self.marks]
        self.foreign = [access for access in self.foreign if access.at not in self.marks]
        for at in sorted(self.marks):
            operation = self._code.operations[at]
            if operation.name in ("STS", "LDS"):
                self.spills.append(StackAccess(at, operation, None, -1, 0, operation.access_bytes, False))
        self.roles |= {access.at: roles.SPILL for access in self.spills}
