"""What an object's indices come from, and whether unrolling would make them constants."""

import itertools
from typing import NamedTuple

from diagnose.analysis import origins
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.model.evidence import Origin
from diagnose.model.reasons.array import DYNAMIC_INDEX, LOOP_NOT_UNROLLED
from diagnose.model.reasons.record import Reason
from diagnose.toolchain import architectures

_MOST_TRACED = 32  # accesses of one object
_MOST_CHOICES = 4  # objects that source code is likely to choose among
_MOST_TRIPS = 256  # worth unrolling
_FROM_LOOPS: set[Origin] = {"loop-counter", "running-value", "choice"}


class Index(NamedTuple):
    access: StackAccess
    trace: origins.Trace


def walks_elements(access: StackAccess) -> bool:
    """Unrolling turns `a[p]`, after a search for `p`, into one address for each place where the search can stop."""
    offsets = sorted(offset for _, offset in access.pointer.places) if access.pointer else []
    return len(offsets) > _MOST_CHOICES and len({b - a for a, b in itertools.pairwise(offsets)}) == 1


def reason_of(stack: StackUse, item: FrameObject, access: StackAccess) -> Reason:
    """Return what one indexed access would make the reason, if it were the only one."""
    trace = stack.tracer.trace(access.at, access.address_registers)
    return LOOP_NOT_UNROLLED if is_unrollable(stack, item, trace) else DYNAMIC_INDEX


def traced(stack: StackUse, indexed: list[StackAccess]) -> list[Index]:
    """Trace different accesses, the hottest first, until one depends on data."""
    distinct: dict[object, StackAccess] = {}
    on_each_line: dict[object, StackAccess] = {}
    for access in stack.hottest(indexed):
        position = stack.code.position(access.at)
        distinct.setdefault((stack.code.flow.block_at(access.at), position, access.address_registers), access)
        on_each_line.setdefault(position, access)
    # An unrolled line has many accesses, which must not crowd out the one of another line.
    chosen = {access.at: access for access in (*list(distinct.values())[:_MOST_TRACED], *on_each_line.values())}
    found = []
    for access in chosen.values():
        found.append(Index(access, stack.tracer.trace(access.at, access.address_registers)))
        if depends_on_data(found[-1].trace)[0]:
            break
    return found


def depends_on_data(trace: origins.Trace) -> tuple[bool, bool]:
    """Return whether it surely does, and whether it may. A counter may start from a parameter."""
    beyond_loops = trace.origins - _FROM_LOOPS - ({"parameter"} if trace.counted_in else set())
    return bool(beyond_loops), bool(trace.origins - {"loop-counter"})


def is_unrollable(stack: StackUse, item: FrameObject, trace: origins.Trace) -> bool:
    if item.size >= 4 * architectures.MAX_REGISTERS:
        return False
    trips = [stack.frequency.trips(loop) for loop in trace.counted_in]
    return trace.complete and trace.origins == {"loop-counter"} and all(n and n <= _MOST_TRIPS for n in trips)
