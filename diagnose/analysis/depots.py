"""Where the objects that the PTX states lie in a frame.

ptxas keeps a function's depot in one piece, or drops all of it. The depot is at the bottom of the frame, unless
arguments for a call lie below it. A callee with no frame of its own has its depot further up in its caller's.
"""

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Routine
from diagnose.binary import ptx
from diagnose.binary.ptx import Depot, PtxFunction

_ALWAYS_IN_REGISTERS = 48  # bytes of arguments, or of a result


def _function_of(code: AnalysedCode, routine: Routine) -> PtxFunction | None:
    own = code.context.ptx
    if own is None or routine.is_own:
        return own
    return ptx.find_function([own.text], routine.defined_as) if routine.symbol else None


def _is_at_bottom(code: AnalysedCode, function: PtxFunction, routine: Routine) -> bool:
    owns_frame = code.addresses.frame_of.get(routine) is routine
    return owns_frame and (not routine.calls or function.largest_call() <= _ALWAYS_IN_REGISTERS)


def size_at_bottom(code: AnalysedCode, frame: Routine) -> int | None:
    """Return the size of a routine's depot, or 0 for none, if nothing can lie below it."""
    function = _function_of(code, frame)
    if function is None or not _is_at_bottom(code, function, frame):
        return None
    depot = function.depot()
    return depot.size if depot else 0


def has_none(code: AnalysedCode, routine: Routine) -> bool:
    """Say whether the PTX states that a routine has no objects in memory."""
    function = _function_of(code, routine)
    return function is not None and function.depot() is None


def placed(code: AnalysedCode, routine: Routine, used: set[int], end: int) -> Depot | None:
    """Return a routine's depot in frame offsets, given the offsets that it is seen to use."""
    function = _function_of(code, routine)
    depot = function.depot() if function else None
    if function is None or depot is None or depot.size > end:
        return None
    base = 0 if _is_at_bottom(code, function, routine) else _likeliest_base(depot, used, end)
    return None if base is None else depot._replace(base=base)


def _likeliest_base(depot: Depot, used: set[int], end: int) -> int | None:
    def agreement(base: int) -> tuple[int, int]:
        inside = sum(base <= offset < base + depot.size for offset in used)
        return sum(base + start in used for start in depot.starts), inside

    bases = {offset - start for offset in used for start in depot.starts}
    possible = [base for base in sorted(bases) if base % depot.alignment == 0 and 0 <= base <= end - depot.size]
    return max(possible, key=agreement, default=None)
