"""The register limit that made ptxas spill."""

from typing import NamedTuple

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


def binding(code: AnalysedCode, source: SourceMap, setter: int | None) -> Limit:
    """`setter` is the `setmaxnreg` that governs the spills, if one does."""
    if setter is not None:
        budget = code.operations[setter].operands[-1].value
        return Limit(spill.WARP_ROLE_BUDGET, budget, set_by="setmaxnreg", set_at=source.location(setter))
    flag = _flag(code)
    cap = code.facts.register_cap or flag
    threads = code.facts.max_threads
    if code.registers >= architectures.MAX_REGISTERS - RESERVED_REGISTERS:
        return Limit(spill.HARDWARE_LIMIT, architectures.MAX_REGISTERS, threads)
    if cap is None:
        return Limit(spill.UNSTATED_LIMIT, code.registers, threads)
    if code.registers < cap - RESERVED_REGISTERS:
        return Limit(spill.COMPILER_CHOICE, code.registers, threads)
    if blocks := _blocks_that_leave(code, cap, flag):
        bounds = source.limit("__launch_bounds__")
        return Limit(spill.LAUNCH_BOUNDS, cap, threads, blocks, "__launch_bounds__", bounds)
    set_by: Limiter | None = None
    if flag == cap:
        set_by = "-maxrregcount"
    elif code.context.toolchain.options or code.context.ptx:  # it records its options, and the flag is not there
        set_by = "__maxnreg__"
    return Limit(spill.REGISTER_CAP, cap, threads, None, set_by, source.limit("__maxnreg__"))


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
    fitting = [n for n in range(1, code.gpu.max_blocks + 1) if architectures.register_budget(threads, n) == cap]
    asked = ptx.directive("minnctapersm") if ptx else None
    if fitting and (asked or flag != cap):
        return asked or fitting[0]
    return None
