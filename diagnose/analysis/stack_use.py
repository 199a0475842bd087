"""How one function uses its stack: all that the code alone can tell the rules."""

import functools
from collections.abc import Iterable

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.frame import Layout
from diagnose.analysis.frequency import Frequency
from diagnose.analysis.origins import Tracer
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.trig_guards import TrigGuards


class StackUse:
    def __init__(self, code: AnalysedCode) -> None:
        self.code = code
        self.layout = Layout(code)
        self.frequency = Frequency(code)

    @functools.cached_property
    def tracer(self) -> Tracer:
        return Tracer(self.code, self.layout)

    @functools.cached_property
    def trig_guards(self) -> TrigGuards:
        return TrigGuards(self.code)

    def hottest(self, accesses: Iterable[StackAccess]) -> list[StackAccess]:
        """Sort by how often they run; among equals, loads first."""

        def rank(access: StackAccess) -> tuple[float, bool, int]:
            return -self.frequency.of(self.code.flow.block_at(access.at)), access.is_store, access.at

        return sorted(accesses, key=rank)
