"""The way back from a module in a report to its code, for views and experiments that need more than findings."""

import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.inputs.discover import Unit
from diagnose.model.errors import InputError
from diagnose.model.options import Options
from diagnose.toolchain.disassembler import Disassembly

if TYPE_CHECKING:
    from diagnose.analysis.code import AnalysedCode
    from diagnose.analysis.loading import Loaded


def start_disassembly(cubin: Cubin, path: Path, wanted: Sequence[FunctionFacts], options: Options) -> Disassembly:
    # nvdisasm's own dataflow analysis takes a quarter of its start-up, and we need it only for jump targets.
    flags = ["-gi"] * cubin.has_line_info + ["-ndf"] * (not any(facts.has_jump_tables for facts in wanted))
    return Disassembly(path, cubin.arch, [facts.symbol_index for facts in wanted], flags, options)


class Subject:
    def __init__(self, unit: Unit, options: Options) -> None:
        self._unit, self.options, self.build = unit, options, unit.build
        self.source = unit.source
        self.loaded: dict[str, Loaded] = {}
        self._analysed: dict[str, AnalysedCode] = {}
        self.has_line_info = False

    @functools.cached_property
    def cubin(self) -> Cubin | None:
        data = self._unit.load()
        return None if isinstance(data, str) else Cubin(data)

    @functools.cached_property
    def ptx(self) -> list[str]:
        if self._unit.ptx:
            return [self._unit.ptx()]
        return self.cubin.embedded_ptx() if self.has_line_info and self.cubin else []

    def codes(self, symbols: Sequence[str]) -> "list[AnalysedCode]":
        from diagnose.analysis.code import AnalysedCode

        if missing := {symbol for symbol in symbols if symbol not in self.loaded}:
            self.loaded |= {loaded.facts.symbol: loaded for loaded in self._load(missing)}
        self._analysed |= {
            symbol: AnalysedCode(*self.loaded[symbol]) for symbol in symbols if symbol not in self._analysed
        }
        return [self._analysed[symbol] for symbol in symbols]

    def _load(self, symbols: set[str]) -> "list[Loaded]":
        from diagnose.analysis import loading

        if not self.cubin:
            raise InputError(f"the listing holds no instructions of {min(symbols)}")
        wanted = [facts for facts in self.cubin.functions if facts.symbol in symbols]
        with tempfile.TemporaryDirectory(prefix="why-local-") as folder:
            path = Path(folder, "code.cubin")
            path.write_bytes(self.cubin.data)
            run = start_disassembly(self.cubin, path, wanted, self.options)
            return list(loading.from_cubin(self.cubin, path, wanted, run, self.options))
