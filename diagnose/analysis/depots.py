"""Where the objects that the PTX states lie in a frame.

ptxas keeps a function's depot in one piece, or drops all of it. The depot is at the bottom of the frame, unless
arguments for a call lie below it. A callee with no frame of its own has its depot further up in its caller's.
"""

import itertools
from typing import NamedTuple

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Routine
from diagnose.binary import ptx
from diagnose.binary.ptx import Depot, PtxFunction

_ALWAYS_IN_REGISTERS = 32  # bytes of arguments


class StatedObject(NamedTuple):
    owner: Routine  # whose local it is
    span: range  # in the frame, up to the next object
    alignment: int  # the span ends in fewer bytes of padding than this


def _function_of(code: AnalysedCode, routine: Routine) -> PtxFunction | None:
    own = code.context.ptx
    if own is None or routine.is_own:
        return own
    return ptx.find_function([own.text], routine.symbol) if routine.symbol else None


def _is_at_bottom(code: AnalysedCode, function: PtxFunction, routine: Routine) -> bool:
    owns_frame = code.addresses.frame_of.get(routine) is routine
    return owns_frame and (not routine.calls or function.largest_call() <= _ALWAYS_IN_REGISTERS)


def objects_of(
    code: AnalysedCode, routine: Routine, addressed: set[int], used: set[int], end: int
) -> list[StatedObject]:
    """Place a routine's depot below `end`, given the offsets whose address it takes and all those that it uses."""
    function = _function_of(code, routine)
    depot = function.depot() if function else None
    if function is None or depot is None or depot.size > end:
        return []
    base = 0 if _is_at_bottom(code, function, routine) else _likeliest_base(depot, addressed, used, end)
    if base is None:
        return []
    edges = [base + offset for offset in (*depot.starts, depot.size)]
    return [StatedObject(routine, range(*pair), depot.alignment) for pair in itertools.pairwise(edges)]


def _likeliest_base(depot: Depot, addressed: set[int], used: set[int], end: int) -> int | None:
    def agreement(base: int) -> tuple[int, int, int]:
        span = range(base, base + depot.size)
        at_starts = sum(base + start in addressed for start in depot.starts)
        return sum(offset in span for offset in addressed), at_starts, sum(offset in span for offset in used)

    bases = {offset - start for offset in addressed or used for start in depot.starts}
    possible = [base for base in sorted(bases) if base % depot.alignment == 0 and 0 <= base <= end - depot.size]
    return max(possible, key=agreement, default=None)
