"""Where a value comes from: a bounded walk back along def-use chains to what no instruction computes."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

from diagnose.analysis import pointers, values
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.definitions import ENTRY
from diagnose.analysis.flow import Block, Loop
from diagnose.analysis.frame import Layout
from diagnose.model.evidence import Origin
from diagnose.sass.operation import Operation
from diagnose.sass.registers import PREDICATES, STACK_POINTER

_MOST_STEPS = 48
_LOADS: dict[str, Origin] = {
    **dict.fromkeys(("LDG", "LD", "ATOMG", "ATOM", "TEX", "TLD", "TLD4", "SULD"), "global-load"),
    **dict.fromkeys(("LDS", "LDSM", "ATOMS"), "shared-load"),
    **dict.fromkeys(("SHFL", "VOTE", "VOTEU", "MATCH", "REDUX"), "other-threads"),
    "CALL": "call-result",
}
_REAL_TESTS = ("FSETP", "DSETP", "HSETP2")
_NOT_DATA = PREDICATES | 1 << STACK_POINTER


@dataclass
class Trace:
    origins: set[Origin] = field(default_factory=set)
    steps: set[int] = field(default_factory=set)  # the instructions on the way
    counted_in: set[Loop] = field(default_factory=set)  # loops whose every pass advances the value
    complete: bool = True


class Tracer:
    def __init__(self, code: AnalysedCode, layout: Layout) -> None:
        self._code, self._layout = code, layout
        self._spill_stores: dict[tuple[int, int], list[int]] = defaultdict(list)
        for access in layout.spills:
            if access.is_store:
                self._spill_stores[access.frame, access.offset].append(access.at)
        self._refills = {access.at: (access.frame, access.offset) for access in layout.spills if not access.is_store}
        self._inputs: dict[tuple[int, int], dict[int, int]] = {}

    def trace(self, index: int, wanted: int, most_steps: int = _MOST_STEPS) -> Trace:
        trace = Trace()
        edges: dict[int, list[int]] = {}
        pending = deque([(index, wanted & ~_NOT_DATA)])
        while pending:
            user, wanted = pending.popleft()
            if (user, wanted) not in self._inputs:
                self._inputs[user, wanted] = self._code.definitions(user, wanted)
            made_by = self._inputs[user, wanted]
            edges.setdefault(user, []).extend(made_by)
            if len(made_by) > 1 and wanted.bit_count() == 1 and all(self._is_fixed(at) for at in made_by):
                trace.origins.add("choice")
            for at, registers in made_by.items():
                if at == ENTRY:
                    pending += self._arguments(user, registers, trace)
                elif at not in trace.steps:
                    trace.steps.add(at)
                    pending += self._sources(at, trace, edges)
            if len(trace.steps) > most_steps and pending:
                trace.complete = False
                break
        self._find_counters(trace, edges)
        return trace

    def _is_fixed(self, at: int) -> bool:
        return at != ENTRY and not self._code.operations[at].reads & ~_NOT_DATA and self.leaf(at) is None

    def _arguments(self, user: int, registers: int, trace: Trace) -> list[tuple[int, int]]:
        routine = self._code.flow.routine_at(user)
        if routine.has_unseen_callers:
            trace.origins.add("argument")
        calls = [call.at for call in routine.callers[:2] if call.at not in trace.steps]
        trace.steps.update(calls)
        return [(at, registers) for at in calls]

    def leaf(self, at: int) -> Origin | None:
        """Return what an instruction brings in from outside the registers."""
        operation = self._code.operations[at]
        if operation.name in _LOADS and at not in self._refills:
            return _LOADS[operation.name]
        if operation.name == "LDL" and at not in self._refills:
            return "local-load"
        for operand in operation.sources:
            if operand.kind == "name" and operand.name.startswith("SR_"):
                is_thread = operand.name.startswith(("SR_TID", "SR_LANEID")) or operand.name.endswith("MASK")
                return "thread-index" if is_thread else "block-index" if "CTAID" in operand.name else "hardware"
            if operand.bank == 0 and not operand.is_constant(0, self._code.gpu.window):
                return "parameter" if operand.value >= self._code.gpu.parameters or operand.mask else "launch-shape"
            if operand.bank == 3:
                return "constant-memory"
        return None

    def _sources(self, at: int, trace: Trace, edges: dict[int, list[int]]) -> list[tuple[int, int]]:
        operation = self._code.operations[at]
        if at in self._refills:
            stores = self._spill_stores[self._refills[at]][:3]
            edges[at] = list(stores)
            return [(store, stored_registers(self._code.operations[store])) for store in stores]
        if origin := self.leaf(at):
            trace.origins.add(origin)
            if operation.name in _LOADS or operation.name == "LDL":
                return []
        inputs = operation.reads & ~_NOT_DATA
        if operation.name in pointers.SELECTIONS:
            if self._compares_reals(at, operation.reads & PREDICATES):  # as in the search for a pivot
                trace.origins.add("comparison")
            elif self._selects_fixed(at, inputs):
                trace.origins.add("choice")
        return [(at, inputs)] if inputs else []

    def _compares_reals(self, at: int, predicates: int) -> bool:
        tests = self._code.definitions(at, predicates)
        return any(made != ENTRY and self._code.operations[made].name in _REAL_TESTS for made in tests)

    def _selects_fixed(self, at: int, inputs: int) -> bool:
        return all(self._is_fixed(made) for made in self._code.definitions(at, inputs)) if inputs else True

    def _find_counters(self, trace: Trace, edges: dict[int, list[int]]) -> None:
        """A value that feeds itself through a loop is a counter if each pass adds a constant to it."""
        flow = self._code.flow
        for at in trace.steps:
            block = flow.block_at(at)
            if block.loop and at in edges and (cycle := _cycle_through(at, edges)):
                computed = [i for i in cycle if not values.copied(flow.operations[i]) and i not in self._layout.roles]
                is_plain = (
                    len(computed) == 1 and values.step_of(step := flow.operations[computed[0]]) and not step.guard
                )
                home = flow.block_at(computed[0]) if computed else block
                if is_plain and home.loop and _runs_every_pass(home):
                    trace.origins.add("loop-counter")
                    trace.counted_in.add(home.loop)
                elif computed:
                    trace.origins.add("running-value")


def _runs_every_pass(block: Block) -> bool:
    loop = block.loop
    if loop is None or block is loop.header:
        return True
    seen = {block}
    pending = list(loop.latches)
    while pending:
        if (current := pending.pop()) is loop.header:
            return False
        if current not in seen:
            seen.add(current)
            pending += [earlier for earlier in current.predecessors if loop.holds(earlier)]
    return True


def _cycle_through(start: int, edges: dict[int, list[int]]) -> list[int]:
    came_from = {start: start}
    pending = deque([start])
    while pending:
        node = pending.popleft()
        for following in edges.get(node, ()):
            if following == start:
                path = [node]
                while path[-1] != start:
                    path.append(came_from[path[-1]])
                return path
            if following not in came_from:
                came_from[following] = node
                pending.append(following)
    return []


def stored_registers(store: Operation) -> int:
    address = store.address
    value = store.operands[-1].mask if store.operands else 0
    return store.reads & ~_NOT_DATA & ~(address.mask & ~value if address else 0)
