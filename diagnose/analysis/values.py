"""Values that the code fixes: constants in registers, and how often a loop runs."""

import re
import struct
from typing import NamedTuple

from diagnose.analysis import pointers
from diagnose.analysis.definitions import ENTRY, definitions, only_definition
from diagnose.analysis.flow import Flow, Loop
from diagnose.sass.operands import Operand
from diagnose.sass.operation import Operation
from diagnose.sass.registers import PREDICATES

_OPPOSITE = {"LT": "GE", "GE": "LT", "LE": "GT", "GT": "LE", "EQ": "NE", "NE": "EQ"}
_COPY_DEPTH = 4


class Count(NamedTuple):
    trips: int | None = None  # when the counter goes from one constant to another
    step: int = 0
    is_remainder: bool = False  # it finishes what an unrolled loop left over


def copied(operation: Operation) -> Operand | None:
    """Return the operand that an instruction merely copies."""
    sources = operation.sources
    if operation.name in pointers.COPIES and sources:
        return sources[0]
    if operation.name == "IMAD" and len(sources) == 3 and not sources[0].mask and sources[0].kind == "R":
        return sources[2]
    return None


def constant_made_by(flow: Flow, index: int, depth: int = _COPY_DEPTH) -> int | None:
    operation = flow.operations[index]
    if operation.name == "CS2R" and operation.text.endswith("SRZ"):
        return 0
    if (
        operation.name == "HFMA2"
        and not operation.reads & ~PREDICATES
        and [o.kind for o in operation.sources[2:]] == ["real"] * 2
    ):
        # ptxas loads constants through the half-precision unit when the integer one is busy.
        high, low = (-float(o.name) if o.negated else float(o.name) for o in operation.sources[2:])
        return (
            int.from_bytes(struct.pack("<ee", low, high), "little", signed=True)
            if max(abs(high), abs(low)) < 65520
            else None
        )
    source = copied(operation)
    return None if source is None or source.negated else _value(flow, index, source, depth)


def _value(flow: Flow, index: int, operand: Operand, depth: int = _COPY_DEPTH) -> int | None:
    if operand.kind in ("R", "UR"):
        return constant_in(flow, index, operand.register, depth - 1) if operand.mask else 0
    return operand.value if operand.kind == "number" else None


def constant_in(flow: Flow, index: int, register: int, depth: int = _COPY_DEPTH) -> int | None:
    made = only_definition(flow, index, 1 << register) if depth > 0 else None
    return None if made is None else constant_made_by(flow, made, depth)


def step_of(operation: Operation) -> int:
    """Return what `i += constant` adds, or 0 for any other instruction."""
    held = [operand for operand in operation.sources if operand.mask or operand.kind == "constant"]
    is_step = (
        operation.name in pointers.ADDITIONS and len(held) == 1 and held[0].kind in ("R", "UR") and not held[0].negated
    )
    return sum(operand.value for operand in operation.sources) if is_step and ".X" not in operation.opcode else 0


def _copies_predicate(operation: Operation) -> bool:
    """Before sm_100 a branch cannot test a uniform predicate, so it is copied to a plain one."""
    return re.fullmatch(r"PLOP3\.LUT P\d, PT, PT, PT, UP\d, 0x80, 0x[08]", operation.compact_text) is not None


def _exit_test(flow: Flow, loop: Loop) -> tuple[int, str] | None:
    """Return the comparison that ends a loop, and the relation under which it goes round again."""
    if len(loop.latches) != 1:
        return None
    latch = loop.latches[0]
    if len(latch.successors) == 1 and len(latch.predecessors) == 1:  # `@P0 BRA out; BRA top`
        latch = latch.predecessors[0]
    at = latch.end - 1
    branch = flow.operations[latch.end - 1]
    tested = next((operand for operand in branch.operands if operand.kind in ("P", "UP") and operand.mask), None)
    if len(latch.successors) != 2 or bool(tested) == (branch.guard > 0):
        return None
    predicate, negated = (tested.register, tested.negated) if tested else (branch.guard >> 1, bool(branch.guard & 1))
    compare = only_definition(flow, at, 1 << predicate)
    if compare is not None and _copies_predicate(flow.operations[compare]):
        compare = only_definition(flow, compare, flow.operations[compare].reads & PREDICATES)
    if compare is None or flow.operations[compare].name not in ("ISETP", "UISETP"):
        return None
    test = flow.operations[compare]
    relation = test.opcode.split(".")[1] if "." in test.opcode else ""
    if relation not in _OPPOSITE or ".EX" in test.opcode or test.reads & PREDICATES or len(test.sources) < 2:
        return None
    return compare, _OPPOSITE[relation] if negated == loop.holds(latch.successors[0]) else relation


def count_of(flow: Flow, loop: Loop) -> Count:
    """Return what the counter that ends a loop tells of how often it runs."""
    compare, relation = _exit_test(flow, loop) or (None, "")
    operands = flow.operations[compare].sources if compare is not None else ()
    if compare is None or operands[0].kind not in ("R", "UR") or not operands[0].mask:
        return Count()
    seen = definitions(flow, compare, operands[0].mask)
    inside = [at for at in seen if at != ENTRY and loop.holds(flow.block_at(at))]
    if len(inside) != 1 or (increment := flow.operations[inside[0]]).guard:
        return Count()
    if not (step := step_of(increment)):  # `i - n != 0`
        behind = definitions(flow, inside[0], increment.reads & ~PREDICATES) if copied(increment) is None else {}
        steps = [step_of(flow.operations[at]) for at in behind if at != ENTRY and loop.holds(flow.block_at(at))]
        return Count(step=steps[0] if len(steps) == 1 else 0)
    starts = [at for at in definitions(flow, inside[0], increment.reads & ~PREDICATES) if at != inside[0]]
    if len(starts) != 1 or starts[0] == ENTRY:
        return Count(step=step)
    start = constant_made_by(flow, starts[0])
    limit = _value(flow, compare, operands[1])
    if start is None or limit is None:
        return Count(step=step, is_remainder=abs(step) == 1 and _is_low_bits(flow, starts[0]))
    first = start + (step if len(seen) == 1 else 0)  # as the first comparison sees it
    distance = limit - first + {"LE": 1, "GE": -1}.get(relation, 0)
    possible = relation in (("LT", "LE", "NE") if step > 0 else ("GT", "GE", "NE"))
    if not possible or (relation == "NE" and distance % step) or distance * step < 0:
        return Count(step=step)
    return Count(-(-distance // step) + 1, step)


def _is_low_bits(flow: Flow, index: int) -> bool:
    """Say whether a value is `n & 3` or the like, perhaps copied or negated."""
    for _ in range(3):
        operation = flow.operations[index]
        if operation.name in ("LOP3", "ULOP3"):
            return any(operand.kind == "number" and operand.value in (1, 3, 7, 15) for operand in operation.sources[:3])
        inputs = operation.reads & ~PREDICATES
        if inputs.bit_count() != 1 or (earlier := only_definition(flow, index, inputs)) is None:
            break
        index = earlier
    return False
