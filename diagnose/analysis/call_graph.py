"""Which routines of one section can lead to which."""

from typing import TYPE_CHECKING

from diagnose.analysis.flow import Call, Flow, Routine
from diagnose.model.lazy import LazyModule

if TYPE_CHECKING:
    import networkx
else:
    networkx = LazyModule("networkx")


class CallGraph:
    def __init__(self, flow: Flow) -> None:
        self._reach = {
            routine: {call.callee for call in routine.calls if call.callee is not None} for routine in flow.routines
        }
        # Where no callee makes a call of its own, which is most code, the direct calls are all there is to reach.
        if any(routine.callers and callees for routine, callees in self._reach.items()):
            closure = networkx.transitive_closure(networkx.DiGraph(self._reach), reflexive=False)
            self._reach = {routine: set(closure.successors(routine)) for routine in flow.routines}
        # Recursion apart, each routine comes after those that it calls.
        self.callees_first = sorted(flow.routines, key=lambda routine: len({routine, *self._reach[routine]}))

    def reach(self, routine: Routine) -> set[Routine]:
        """Return the routines that it may call, directly or not."""
        return self._reach[routine]

    def is_recursive(self, routine: Routine) -> bool:
        return routine in self._reach[routine]

    def leads_back(self, call: Call) -> bool:
        return call.callee is not None and call.caller in self._reach[call.callee]
