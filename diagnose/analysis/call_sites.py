"""From where each routine can be entered, calls through pointers included.

ptxas copies every function whose address a kernel may take into that kernel's section, such as all the virtual methods
of an object that it constructs. Only a call through a pointer can reach those.
"""

from collections.abc import Callable

from diagnose.analysis import calling
from diagnose.analysis.call_graph import CallGraph
from diagnose.analysis.flow import Call, Flow, Routine


class CallSites:
    def __init__(self, flow: Flow, graph: CallGraph, callee: Callable[[int], str]) -> None:
        """`callee` gives the symbol that a call goes to, or nothing for a call through a pointer."""
        own = flow.routines[0]
        direct = {own, *graph.reach(own)}
        others = [routine for routine in flow.routines if routine not in direct]
        unseen = [call for call in flow.calls.values() if others and not call.callee and call.caller in direct]
        self._through_pointer = [call for call in unseen if not callee(call.at)]
        self.pointer_targets = {r for r in others if all(call.caller in graph.reach(r) for call in r.callers)}
        # A listing that names no callees leaves open both where a call goes and where a routine starts.
        may_lead_anywhere = any(callee(call.at) in ("", calling.UNNAMED) for call in unseen)
        self.unreachable = set() if may_lead_anywhere else {routine for routine in others if routine.symbol}

    def of(self, routine: Routine) -> list[Call]:
        """Return the calls that may enter a routine from another."""
        direct = [
            call for call in routine.callers if call.caller is not routine and call.caller not in self.unreachable
        ]
        return [*direct, *self._through_pointer] if routine in self.pointer_targets else direct
