"""cuTile. Its compiler picks the threads and registers, and takes only hints."""

from diagnose.analysis.code import AnalysedCode
from diagnose.model.reasons.record import Remedy
from diagnose.model.reasons.spill import HARDWARE_LIMIT, LAUNCH_BOUNDS, REGISTER_CAP, WARP_ROLE_BUDGET
from diagnose.source.python.language import PythonLanguage
from diagnose.source.sources import Sources
from diagnose.source.ways import FEWER_THREADS, Way


class CuTile(PythonLanguage):
    name = "cutile"
    framework_folders = ("/cuda/tile/",)
    ways = (
        Way(
            Remedy.MORE_REGISTERS,
            f"lower `occupancy` in `@ct.kernel`, or set it to 1; {FEWER_THREADS}",
            (REGISTER_CAP, LAUNCH_BOUNDS, WARP_ROLE_BUDGET),
        ),
        Way(
            Remedy.MORE_REGISTERS,
            "spread the tiles over more threads with `@ct.kernel(num_worker_warps=8)`",
            (HARDWARE_LIMIT,),
        ),
    )

    def recognises(self, code: AnalysedCode, sources: Sources) -> bool:
        return code.context.toolchain.front_end == "cutile"
