"""Functions of a report beside their code and their source lines: what `annotate`, `live` and the page show."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from diagnose.analysis import loading, pressure
from diagnose.analysis.code import AnalysedCode
from diagnose.binary import decoding
from diagnose.binary.cubin import Cubin
from diagnose.binary.decoding import Wanted
from diagnose.engine.module_code import ModuleCode
from diagnose.engine.pipeline import Run
from diagnose.inputs.unit import mapped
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

    symbols = {held: [function.symbol for _, function in pairs] for held, pairs in by_code.items()}
    _load(symbols)
    for held in by_code:
        codes = analysed(held, symbols[held])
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
    _load({held: symbols})
    for symbol in set(symbols) - held.analysed.keys():
        held.analysed[symbol] = AnalysedCode(*held.loaded[symbol])
    return [held.analysed[symbol] for symbol in symbols]


def _load(symbols: Mapping[ModuleCode, Sequence[str]]) -> None:
    """Parse what is not at hand yet, with one start of nvdisasm for all the cubins that can share it."""
    missing = {held: absent for held, some in symbols.items() if (absent := set(some) - held.loaded.keys())}
    if not missing:
        return
    options = next(iter(missing)).options

    def load(together: dict[ModuleCode, Wanted]) -> None:
        loader = loading.Loader(decoding.Decoding(list(together.values()), options))
        for held, wanted in together.items():
            held.loaded |= {loaded.facts.symbol: loaded for loaded in loader.functions(wanted)}

    with tempfile.TemporaryDirectory(prefix="why-local-") as folder:
        groups: dict[object, dict[ModuleCode, Wanted]] = defaultdict(dict)
        for number, (held, absent) in enumerate(missing.items()):
            wanted = _wanted(held, absent, Path(folder, f"{number}.cubin"))
            comes_alone = decoding.needs_listing(wanted.cubin, wanted.functions)
            groups[held if comes_alone else wanted.cubin.arch][held] = wanted
        parallel.each(load, groups.values(), options.jobs)


def _wanted(held: ModuleCode, symbols: set[str], path: Path) -> Wanted:
    data = held.unit.load()
    if isinstance(data, str):
        raise InputError(f"the listing holds no instructions of {min(symbols)}")
    path.write_bytes(data)
    with path.open("rb") as file:
        cubin = Cubin(mapped(file))
    return Wanted(cubin, path, [facts for facts in cubin.functions if facts.symbol in symbols])
