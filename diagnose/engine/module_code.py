"""The way back from a module in a report to its code, for views and trials that need more than findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.inputs.discover import Unit
from diagnose.model.options import Options
from diagnose.toolchain.disassembler import Disassembly

if TYPE_CHECKING:
    from diagnose.analysis.code import AnalysedCode
    from diagnose.analysis.loading import Loaded


def start_disassembly(cubin: Cubin, path: Path, wanted: Sequence[FunctionFacts], options: Options) -> Disassembly:
    flags = ["-gi"] if cubin.has_line_info else []
    # nvdisasm's own dataflow analysis takes a quarter of its start-up, and we need it only for jump targets.
    if not any(facts.has_jump_tables for facts in wanted):
        flags.append("-ndf")
    return Disassembly(path, cubin.arch, [facts.symbol_index for facts in wanted], flags, options)


@dataclass(frozen=True)
class _Held:
    code: bytes | str

    def __call__(self) -> bytes | str:
        return self.code


class ModuleCode:
    """Where a module came from, and what has been parsed or analysed of it so far, by symbol."""

    def __init__(self, unit: Unit, options: Options, *, has_line_info: bool = False) -> None:
        self.unit = unit
        self.options = options
        self.has_line_info = has_line_info
        self.loaded: dict[str, Loaded] = {}
        self.analysed: dict[str, AnalysedCode] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A unit may read from an open file, so a pickle takes the code itself."""
        unit = Unit(self.unit.name, self.unit.arch, _Held(self.unit.load()), source=self.unit.source)
        return {**vars(self), "unit": unit, "analysed": {}}
