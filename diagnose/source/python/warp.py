"""NVIDIA Warp."""

from pathlib import PurePosixPath

from diagnose.analysis.code import AnalysedCode
from diagnose.binary.line_table import Position
from diagnose.model.finding import Finding
from diagnose.model.reasons.array import DYNAMIC_INDEX, LOOP_NOT_UNROLLED
from diagnose.model.reasons.record import Remedy
from diagnose.model.report import Function
from diagnose.source.cuda.variables import CudaVariableFinder
from diagnose.source.language import Use, Variable, VariableFinder
from diagnose.source.python.language import SELECT_ODDS, PythonLanguage, is_users_array
from diagnose.source.python.variables import PythonVariableFinder
from diagnose.source.sources import Sources
from diagnose.source.ways import Way, fits_shared_memory

_FORWARD, _BACKWARD = "_cuda_kernel_forward", "_cuda_kernel_backward"
# A kernel's own subscript is compiled to a call into these.
_HEADERS_OF_TYPES = ("vec.h", "mat.h", "quat.h", "spatial.h", "array.h", "builtin.h")
_NO_GRADIENT = (
    "this is the backward kernel; if no gradient is taken, it never runs, and `enable_backward=False` drops it"
)


def _is_backward(function: Function, finding: Finding) -> bool:
    return function.symbol.endswith(_BACKWARD)


def _is_warps_array(function: Function, finding: Finding) -> bool:
    """Its name is often unknown, as when a mesh query indexes a `vec3`. Then the index shows whose it is."""
    if not is_users_array(function, finding):
        return True
    files = [PurePosixPath(location.file) for location in finding.evidence.inline_chain]
    is_in_builtin = any(file.parent.name == "native" and file.name not in _HEADERS_OF_TYPES for file in files)
    return is_in_builtin and finding.record is DYNAMIC_INDEX


def _is_warps_loop(function: Function, finding: Finding) -> bool:
    """A loop of the user's has a line of its own. One inside an operator has the line of its use."""
    loop = finding.evidence.loop
    if _is_warps_array(function, finding) or not (loop and loop.location and finding.location):
        return False
    return loop.location.line == finding.location.line


def _is_users_loop(function: Function, finding: Finding) -> bool:
    return not (_is_warps_array(function, finding) or _is_warps_loop(function, finding))


def _is_users_index(function: Function, finding: Finding) -> bool:
    return fits_shared_memory(function, finding) and _is_users_loop(function, finding)


class _Finder(PythonVariableFinder):
    """Warp's runtime is C++, and has arrays of its own, such as the stack of a mesh query."""

    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        self._in_runtime = CudaVariableFinder(sources)

    def on(self, position: Position, use: Use) -> list[Variable]:
        found = super().on(position, use)
        # An array that is only passed on a line, as to one of Warp's macros, need not be the one in memory.
        if found or use != "indexed" or not position[0][0].endswith(".h"):
            return found
        return [variable for variable in self._in_runtime.on(position[:1], use) if variable.type.is_array]


class Warp(PythonLanguage):
    name = "warp"
    framework_folders = ("/warp/native/", "/warp/_src/")
    ways = (
        Way(Remedy.FEWER_VALUES, _NO_GRADIENT, when=_is_backward, is_general=False),
        Way(Remedy.UNROLL, _NO_GRADIENT, when=_is_backward, is_general=False),
        Way(
            Remedy.UNROLL,
            "the index is in Warp's own function, so no edit of the kernel moves {it}; leave it",
            when=_is_warps_array,
            is_general=False,
        ),
        Way(
            Remedy.UNROLL,
            "the loop is inside Warp's operator, which stays rolled for a type this large; use a smaller type",
            when=_is_warps_loop,
            is_general=False,
        ),
        Way(
            Remedy.UNROLL,
            "index by `wp.static(i)`, or raise the module's `max_unroll`; {it} takes registers, and the code grows",
            (LOOP_NOT_UNROLLED,),
            _is_users_loop,
        ),
        Way(
            Remedy.CONSTANT_INDEX,
            f"select in a loop over {{it}}, as in `a[i] = wp.where(wp.static(i) == index, v, a[i])`; {SELECT_ODDS}",
            when=_is_users_index,
        ),
        Way(Remedy.OPTIMISE, 'set `wp.config.mode = "release"` and `lineinfo = True` to see the code that ships'),
    )

    def variable_finder(self, sources: Sources) -> VariableFinder:
        return _Finder(sources)

    def recognises(self, code: AnalysedCode, sources: Sources) -> bool:
        return code.section.symbol.endswith((_FORWARD, _BACKWARD))
