"""One function's instructions and source, as the page's panes and plot take them."""

import bisect
import itertools
from typing import Any, Literal, NamedTuple

from diagnose.engine.views import FunctionView
from diagnose.model.evidence import Location
from diagnose.model.finding import Finding
from diagnose.report import diagnostic, pressure_curve, review
from diagnose.report.page import visible

_CONTEXT = 2  # source lines around each one that has code
_LONGEST_LINE = 400

Line = tuple[str, int]


class _Row(NamedTuple):
    kind: Literal["file", "gap", "code"]
    file: str
    line: int  # for a gap, the first that is left out; 0 for a file's name
    text: str


class CodeData:
    """Instructions go by their index, and source lines by their row in the pane."""

    def __init__(self, view: FunctionView) -> None:
        self._view = view
        self._curve = pressure_curve.of(view)
        self._addresses = view.code.section.addresses[: len(self._curve.live)]
        self._files = view.files()
        self._chains = self._inline_chains()
        self._rows = self._source_rows()
        self._row_numbers = {(row.file, row.line): n for n, row in enumerate(self._rows) if row.kind == "code"}

    def row_of(self, location: Location) -> int | None:
        return self._row_numbers.get((location.file, location.line))

    def accesses(self, finding: Finding) -> list[int]:
        return sorted(bisect.bisect_left(self._addresses, access.address) for access in finding.accesses)

    def blamed_instruction(self, finding: Finding) -> int | None:
        if finding.evidence.address is None:
            return next(iter(self.accesses(finding)), None)
        return bisect.bisect_left(self._addresses, finding.evidence.address)

    def whole(self) -> dict[str, Any]:
        curve = self._curve
        chains = {chain: number for number, chain in enumerate(dict.fromkeys(self._chains))}
        files = {file: number for number, file in enumerate(dict.fromkeys(row.file for row in self._rows))}
        peaks = self._view.line_peaks()
        blocks = self._view.code.flow.blocks
        return {
            "address": self._addresses,
            "text": [visible(operation.compact_text) for operation in self._view.code.operations[: len(curve.live)]],
            "live": curve.live,
            "caps": [cap._asdict() for cap in curve.caps],
            "peaks": [
                {"index": peak.at, "summary": visible(peak.summary), "details": visible(peak.details)}
                for peak in curve.peaks
            ],
            "calls": sorted(self._view.code.flow.calls),
            "loops": [(block.start, block.end) for block in blocks if block.loop and block.start < len(curve.live)],
            "chain": [chains[chain] for chain in self._chains],
            "chains": [[self._row_numbers[line] for line in chain if line in self._row_numbers] for chain in chains],
            "files": [visible(review.repository_path(file)) for file in files],
            "source": [
                {**row._asdict(), "file": files[row.file], "peak": peaks.get((row.file, row.line))}
                for row in self._rows
            ],
        }

    def _inline_chains(self) -> list[tuple[Line, ...]]:
        """Return the lines of each instruction: the user's own first, then the other user's lines that inline it."""
        code, source = self._view.code, self._view.source
        by_position: dict[object, tuple[Line, ...]] = {}
        chains = []
        for index in range(len(self._addresses)):
            position = code.position(index)
            if position not in by_position:
                own = source.shown_line(index)
                others = [(source.sources.shown(file), line) for file, line in position if not source.is_library(file)]
                by_position[position] = tuple(dict.fromkeys([own, *others])) if own else ()
            chains.append(by_position[position])
        return chains

    def _source_rows(self) -> list[_Row]:
        """Only lines near this function's code go into the page. A file's name and a gap get a row each."""
        findings = self._view.function.findings
        labelled = [label.location for finding in findings for label in diagnostic.of(finding).labels]
        used = [(at.file, at.line) for at in labelled] + [line for chain in set(self._chains) for line in chain]
        first_files = [at.file for at in labelled]
        rows = []
        for file in dict.fromkeys([*first_files, *sorted(file for file, _ in used)]):
            rows += self._rows_of_file(file, {line for name, line in used if name == file})
        return rows

    def _rows_of_file(self, file: str, used: set[int]) -> list[_Row]:
        source = self._files.get(file)
        name = visible(review.repository_path(file))
        if not source:
            numbers = [_Row("code", file, line, "") for line in sorted(used)]
            return [_Row("file", file, 0, f"{name} (missing, or changed since the build)"), *numbers]
        near = {line + step for line in used for step in range(-_CONTEXT, _CONTEXT + 1)}
        last = len(source.text.removesuffix("\n").split("\n"))
        rows = [_Row("file", file, 0, name)]
        for is_near, stretch in itertools.groupby(range(1, last + 1), key=near.__contains__):
            lines = list(stretch)
            if is_near or len(lines) == 1:
                rows += [_Row("code", file, n, visible(source.line(n).expandtabs(4)[:_LONGEST_LINE])) for n in lines]
            else:
                rows.append(_Row("gap", file, lines[0], f"⋯ lines {lines[0]} to {lines[-1]}"))
        return rows
