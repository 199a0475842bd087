"""The way back from a module in a report to its code, for views and trials that need more than findings."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from diagnose.inputs.unit import Unit
from diagnose.model.options import Options

if TYPE_CHECKING:
    from diagnose.analysis.code import AnalysedCode
    from diagnose.analysis.loading import Loaded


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
