"""cuTile. Its compiler picks the threads and registers, and takes only hints."""

from diagnose.analysis.code import AnalysedCode
from diagnose.model.finding import Finding
from diagnose.model.reasons.record import Remedy
from diagnose.model.reasons.spill import HARDWARE_LIMIT, LAUNCH_BOUNDS, REGISTER_CAP, WARP_ROLE_BUDGET
from diagnose.model.report import Function
from diagnose.source.python.language import PythonLanguage
from diagnose.source.sources import Sources
from diagnose.source.ways import FEWER_THREADS, Way
from diagnose.toolchain import architectures

_LIMITS = (REGISTER_CAP, LAUNCH_BOUNDS, WARP_ROLE_BUDGET)
_THREADS_WITH_FOUR_WORKERS = 256  # at most: cuTile may add four warps that move data
_MORE_WORKERS = "`num_worker_warps=8` in `@ct.kernel`, unless it has that, to spread the tiles over more threads"


def _shares_the_registers(function: Function) -> bool:
    """Say whether the kernel leaves registers for a second block, which a lower `occupancy` would give to this one."""
    return 2 * (function.registers or 0) * (function.max_threads or 0) <= architectures.REGISTER_FILE


def _needs_more_workers(function: Function, finding: Finding) -> bool:
    """No `occupancy` gives a thread more than 255 registers."""
    pressure = finding.evidence.pressure
    if pressure is None or (function.max_threads or 0) > _THREADS_WITH_FOUR_WORKERS:
        return False
    return pressure.limit + finding.bytes // 4 > architectures.MAX_REGISTERS


def _needs_fewer_blocks(function: Function, finding: Finding) -> bool:
    return _shares_the_registers(function) and not _needs_more_workers(function, finding)


def _needs_both(function: Function, finding: Finding) -> bool:
    return _shares_the_registers(function) and _needs_more_workers(function, finding)


def _needs_only_workers(function: Function, finding: Finding) -> bool:
    has_every_register = finding.record is HARDWARE_LIMIT or not _shares_the_registers(function)
    return has_every_register and _needs_more_workers(function, finding)


class CuTile(PythonLanguage):
    name = "cutile"
    framework_folders = ("/cuda/tile/",)
    ways = (
        Way(
            Remedy.MORE_REGISTERS,
            f"lower `occupancy` in `@ct.kernel`, or set it to 1; {FEWER_THREADS}",
            _LIMITS,
            _needs_fewer_blocks,
        ),
        Way(Remedy.MORE_REGISTERS, f"set `occupancy=1`, and {_MORE_WORKERS}", _LIMITS, _needs_both, is_general=False),
        Way(Remedy.MORE_REGISTERS, f"set {_MORE_WORKERS}", (HARDWARE_LIMIT, *_LIMITS), _needs_only_workers),
    )

    def recognises(self, code: AnalysedCode, sources: Sources) -> bool:
        return code.context.toolchain.front_end == "cutile"
