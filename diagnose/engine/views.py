"""Functions of a report beside their code and their source lines: what `annotate`, `live` and the page show."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from diagnose.analysis import loading, pressure
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.loading import Loaded
from diagnose.binary.cubin import Cubin
from diagnose.binary.decoding import Decoding, Wanted
from diagnose.engine.module_code import ModuleCode
from diagnose.engine.pipeline import Run
from diagnose.model.errors import InputError
from diagnose.model.finding import Finding
from diagnose.model.report import Function, Module
from diagnose.source.files import SourceFile
from diagnose.source.source_map import SourceMap
from diagnose.source.sources import Sources
from diagnose.toolchain import parallel


class FunctionView(NamedTuple):
    module: Module
    function: Function
    code: AnalysedCode
    source: SourceMap

    def owners(self) -> dict[int, Finding]:
        """Return the finding of each access, by address."""
        return {access.address: finding for finding in self.function.findings for access in finding.accesses}

    def files(self) -> dict[str, SourceFile | None]:
        """Return each file that the code came from, by the path that findings use. None stands for missing or stale."""
        sources = self.source.sources
        recorded = {file for position in set(self.code.section.positions) for file, _ in position}
        return {sources.shown(file): sources.file(file) for file in sorted(recorded)}

    def line_peaks(self) -> dict[tuple[str, int], int]:
        return pressure.by_line(self.code, self.source.sources.shown)


def of(run: Run, functions: Sequence[tuple[Module, Function]]) -> Iterator[FunctionView]:
    by_code: dict[ModuleCode, list[tuple[Module, Function]]] = defaultdict(list)
    for module, function in functions:
        by_code[run.code_of(module)].append((module, function))

    def analyse(held: ModuleCode) -> list[AnalysedCode]:
        return analysed(held, [function.symbol for _, function in by_code[held]])

    jobs = max((held.options.jobs for held in by_code), default=1)
    for held, codes in zip(by_code, parallel.each(analyse, by_code, jobs), strict=True):
        sources = sources_of(held)
        maps = [SourceMap(code, sources) for code in codes]  # any of them may find a file stale
        for (module, function), code, source in zip(by_code[held], codes, maps, strict=True):
            yield FunctionView(module, function, code, source)


def sources_of(held: ModuleCode) -> Sources:
    unit, options = held.unit, held.options
    return Sources(
        options.source_roots, unit.source, unit.record.source_text, unit.built_at, libraries=options.libraries
    )


def analysed(held: ModuleCode, symbols: Sequence[str]) -> list[AnalysedCode]:
    if missing := set(symbols) - held.loaded.keys():
        held.loaded |= {loaded.facts.symbol: loaded for loaded in _load(held, missing)}
    for symbol in set(symbols) - held.analysed.keys():
        held.analysed[symbol] = AnalysedCode(*held.loaded[symbol])
    return [held.analysed[symbol] for symbol in symbols]


def _load(held: ModuleCode, symbols: set[str]) -> list[Loaded]:
    data = held.unit.load()
    if isinstance(data, str):
        raise InputError(f"the listing holds no instructions of {min(symbols)}")
    cubin = Cubin(data)
    wanted = [facts for facts in cubin.functions if facts.symbol in symbols]
    with tempfile.TemporaryDirectory(prefix="why-local-") as folder:
        path = Path(folder, "code.cubin")
        path.write_bytes(data)
        request = Wanted(cubin, path, wanted)
        return list(loading.Loader(Decoding([request], held.options)).functions(request))
