"""The register limit that made ptxas spill."""

from typing import NamedTuple

from diagnose.analysis import role_budgets
from diagnose.analysis.code import RESERVED_REGISTERS, AnalysedCode
from diagnose.model.evidence import Limiter, Location
from diagnose.model.reasons import spill
from diagnose.model.reasons.record import Reason
from diagnose.source.source_map import SourceMap
from diagnose.toolchain import architectures


class Limit(NamedTuple):
    reason: Reason
    registers: int
    threads: int | None = None
    blocks: int | None = None
    set_by: Limiter | None = None
    set_at: Location | None = None
    overruled: int | None = None


def binding(code: AnalysedCode, source: SourceMap, setter: int | None) -> Limit:
    """`setter` is the `setmaxnreg` that governs the spills, if one does."""
    if setter is not None:
        budget = role_budgets.budget_set_by(code, setter)
        set_at = source.limit("setmaxnreg") or source.location(setter)
        return Limit(spill.WARP_ROLE_BUDGET, budget, set_by="setmaxnreg", set_at=set_at)
    flag = _flag(code)
    cap = code.facts.register_cap or (_applied(flag) if flag else None)
    threads = code.facts.max_threads
    if code.registers >= architectures.MAX_REGISTERS - RESERVED_REGISTERS:
        return Limit(spill.HARDWARE_LIMIT, architectures.MAX_REGISTERS, threads)
    if cap is None:
        return Limit(spill.UNSTATED_LIMIT, code.registers, threads)
    if code.registers < cap - RESERVED_REGISTERS:
        return Limit(spill.COMPILER_CHOICE, code.registers, threads)
    if blocks := _blocks_that_leave(code, cap, flag):
        asked = _asked_blocks(code)
        bounds = source.limit("__launch_bounds__")
        overruled = asked if asked != blocks else None
        return Limit(spill.LAUNCH_BOUNDS, cap, threads, blocks, "__launch_bounds__", bounds, overruled)
    ptx = code.context.ptx
    attribute = ptx.directive("maxnreg") if ptx else None
    if flag and not attribute and _applied(flag) == cap:
        overruled = flag if flag != cap else None
        return Limit(spill.REGISTER_CAP, cap, threads, None, "-maxrregcount", source.limit("-maxrregcount"), overruled)
    # Without its PTX, a cubin that records its options and does not show the flag was capped in the source.
    if attribute or (not ptx and code.context.toolchain.options):
        overruled = attribute if attribute != cap else None
        return Limit(spill.REGISTER_CAP, cap, threads, None, "__maxnreg__", source.limit("__maxnreg__"), overruled)
    return Limit(spill.REGISTER_CAP, cap, threads)


def _applied(cap: int) -> int:
    return max(cap, architectures.SMALLEST_CAP)


def _asked_blocks(code: AnalysedCode) -> int | None:
    return code.context.ptx.directive("minnctapersm") if code.context.ptx else None


def _flag(code: AnalysedCode) -> int | None:
    for option in code.context.toolchain.options:
        name, _, value = option.rpartition("=")
        if "maxrregcount" in name and value.isdecimal():
            return int(value)
    return None


def _blocks_that_leave(code: AnalysedCode, cap: int, flag: int | None) -> int | None:
    """Return the block count of the launch bounds, if they are what sets this cap."""
    ptx = code.context.ptx
    threads = code.facts.max_threads
    if not threads or (ptx and ptx.directive("maxnreg")):
        return None
    most = min(code.gpu.max_blocks, code.gpu.max_threads // architectures.round_up(threads, architectures.WARP))
    fitting = [n for n in range(1, most + 1) if architectures.register_budget(threads, n) == cap]
    asked = _asked_blocks(code)
    if asked in fitting:
        return asked
    # ptxas ignores a block count that cannot fit an SM.
    is_by_flag = flag is not None and _applied(flag) == cap and not asked
    return fitting[0] if fitting and not is_by_flag else None
