"""Lay each frame out into objects, spill slots and saves, and sort every access into one of them."""

from collections import defaultdict

from diagnose.analysis import objects, roles
from diagnose.analysis.addresses import RUN_TIME_AREA
from diagnose.analysis.code import Code
from diagnose.analysis.flow import Routine
from diagnose.analysis.roles import Touch


class Layout:
    def __init__(self, code: Code) -> None:
        self._code = code
        self.roles: dict[int, str] = {}
        self.objects: list[objects.FrameObject] = []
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
        escapes = [
            escape
            for escape in self._code.escapes
            if escape.at not in self.roles  # keeping an address in a spill slot does not give it away
            and (frame.number, RUN_TIME_AREA // 2) < min(escape.pointer.places) < (frame.number, size)
        ]
        if data or escapes:
            end = max([objects_end, *(touch.end for touch in data if touch.direct)]) or size
            self.objects += objects.in_frame(self._code, frame, data, escapes, end)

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
