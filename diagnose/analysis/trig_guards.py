"""The branches that keep ordinary arguments of sin, cos and tan away from their slow path.

Past a certain magnitude these reduce their argument by Payne and Hanek's method, in a small indexed array. The path
opens with a test of that magnitude, and then one for infinity.
"""

import functools

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.definitions import ENTRY
from diagnose.analysis.flow import Block
from diagnose.sass.operation import Operation
from diagnose.sass.registers import PREDICATES

_THRESHOLDS = ("105615", "48039", "2.14748364800000000000e+09")
_DEEPEST = 3  # predicates that are combined on the way to a branch


class TrigGuards:
    def __init__(self, code: AnalysedCode) -> None:
        self._code = code
        self.range_tests = [at for at in code.where("FSETP", "DSETP") if _is_range_test(code.operations[at])]

    def guards(self, index: int) -> bool:
        """Say whether an instruction runs only on one outcome of such a test."""
        return self._code.flow.block_at(index) in self._guarded or _depends_on_test(self._code, index, _DEEPEST)

    @functools.cached_property
    def _guarded(self) -> set[Block]:
        arms: dict[Block, frozenset[Block]] = {}  # that every path to a block goes through
        for routine in self._code.flow.routines:
            for block in routine.blocks:
                earlier = [before for before in block.predecessors if before in arms]
                arms[block] = frozenset.intersection(*(arms[before] for before in earlier)) if earlier else frozenset()
                if len(earlier) == 1 and _ends_in_guard(self._code, earlier[0]):
                    arms[block] |= {block}
        return {block for block, taken in arms.items() if taken}


def _is_range_test(operation: Operation) -> bool:
    return any(operand.kind == "real" and operand.name in _THRESHOLDS for operand in operation.sources)


def _ends_in_guard(code: AnalysedCode, block: Block) -> bool:
    return len(block.successors) == 2 and _depends_on_test(code, block.end - 1, _DEEPEST)


def _depends_on_test(code: AnalysedCode, index: int, depth: int) -> bool:
    predicates = code.operations[index].reads & PREDICATES
    for at in code.definitions(index, predicates) if predicates and depth else ():
        if at != ENTRY and (_is_guard_test(code.operations[at]) or _depends_on_test(code, at, depth - 1)):
            return True
    return False


def _is_guard_test(operation: Operation) -> bool:
    return operation.name in ("FSETP", "DSETP") and (_is_range_test(operation) or "+INF" in operation.text)
