"""The stages put together, from parsed functions of one module to their entries in the report."""

import contextlib
import functools
import importlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.loading import Loaded
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.causes import function as causes
from diagnose.engine.worker import Result, entry_for
from diagnose.model import Function, names
from diagnose.model.errors import DiagnoseError
from diagnose.model.options import Options
from diagnose.report import wording
from diagnose.source.sources import Sources

if TYPE_CHECKING:
    from diagnose.fixes.suspects import Tester


class Diagnosis:
    def __init__(
        self, options: Options, cubin: Cubin | None = None, main: Path | None = None, built_at: float | None = None
    ) -> None:
        self._cubin, self._built_at = cubin, built_at
        self._sources = Sources(options.source_roots, main)
        self._problems: list[str] = []

    @functools.cached_property
    def _tester(self) -> "Tester | None":
        from diagnose.fixes.suspects import Tester

        return Tester(self._cubin) if self._cubin else None

    def prepare(self, functions: list[FunctionFacts]) -> None:
        """Do what needs no listing, for the time that nvdisasm takes to print one."""
        if self._cubin and self._cubin.has_line_info:
            importlib.import_module("diagnose.source.variables")
            with self._noting_problems():
                if any(facts.spill_marks for facts in functions) and self._tester:
                    self._tester.start_early(functions)

    def of_each(self, loaded: Iterable[Loaded], *, keeps_code: bool = False) -> Result:
        functions, unparsed, kept = [], [], list[Loaded]()
        with self._noting_problems():
            for one in loaded:
                unparsed += one.section.unparsed
                kept += [one] * keeps_code
                with self._noting_problems(one.facts.symbol):
                    functions.append(self._of(AnalysedCode(*one)))
        return Result(functions, list(self._source_notes(functions)), unparsed, next(iter(self._problems), None), kept)

    @contextlib.contextmanager
    def _noting_problems(self, symbol: str = "") -> Iterator[None]:
        """One function that defeats the analysis must not cost the others."""
        try:
            yield
        except DiagnoseError as error:
            self._problems.append(str(error))
        except Exception as error:
            where = f" in {names.shorten(names.demangle(symbol))}" if symbol else ""
            self._problems.append(f"internal error{where}, please report it: {type(error).__name__}: {error}")

    def _of(self, code: AnalysedCode) -> Function:
        function = entry_for(code.facts)
        causes.fill(function, code, self._sources)
        if code.context.ptx and any(finding.evidence.suspects for finding in function.findings) and self._tester:
            self._tester.test(code.facts, code.context.ptx, function)
        causes.add_fingerprints(function)
        wording.describe(function)
        return function

    def _source_notes(self, functions: list[Function]) -> Iterator[str]:
        sources, findings = self._sources, [finding for function in functions for finding in function.findings]
        blamed = {finding.location.file for finding in findings if finding.location}
        has_lines = self._cubin.has_line_info if self._cubin else bool(blamed)
        if not has_lines and any(finding.reason != "unused-frame" for finding in findings):
            yield "there is no line info; rebuild with -lineinfo, which leaves the code as it is, for lines and names"
        for recorded in sorted(sources.stale):
            remedy = "rebuild, or check out the version that was built"
            yield f"{sources.shown(recorded)} no longer matches the binary, so its text is not shown; {remedy}"
        for recorded in sorted(sources.missing):
            if sources.shown(recorded) in blamed:
                yield f"{sources.shown(recorded)} was not found; if it has moved, give its folder with --source-root"
        for shown in sorted(sources.modified_after(self._built_at) & blamed) if self._built_at else ():
            yield f"{shown} was modified after the binary was built; its lines still fit, but may have changed"
