"""Source with a gutter of cause, local loads and stores, and register pressure."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from diagnose.engine.views import FunctionView
from diagnose.model import keys
from diagnose.model.finding import Finding
from diagnose.model.phrases import count, listed
from diagnose.report import captions, diagnostic, diagnostic_text
from diagnose.report.page import CAUSE_STYLES, Page
from diagnose.source.files import SourceFile

_CONTEXT = 3
_WHOLE_FILE = 200  # lines, up to which nothing is folded
_GUTTER = " " * 30


@dataclass
class Line:
    """What the worst function that holds a line has on it."""

    loads: int = 0
    stores: int = 0
    peak: int | None = None
    touching: list[Finding] = field(default_factory=list)
    blamed: dict[object, Finding] = field(default_factory=dict)
    related: dict[object, tuple[diagnostic.Label, Finding]] = field(default_factory=dict)

    @property
    def causes(self) -> list[str]:
        findings = [*self.blamed.values(), *self.touching, *(finding for _, finding in self.related.values())]
        return list(dict.fromkeys(finding.cause for finding in findings))


def _identity(finding: Finding) -> object:
    """Instances of one template repeat a finding on one line."""
    return keys.of_finding(finding), finding.location.line if finding.location else None


class Annotation:
    def __init__(self, functions: list[FunctionView]) -> None:
        self.files: dict[str, SourceFile | None] = {}
        self._lines: dict[str, dict[int, Line]] = defaultdict(lambda: defaultdict(Line))
        for view in functions:
            self.files |= view.files()
            for (file, number), peak in view.line_peaks().items():
                line = self._lines[file][number]
                line.peak = max(peak, line.peak or 0)
            self._add_findings(view.function.findings)

    def _add_findings(self, findings: Sequence[Finding]) -> None:
        counts: dict[tuple[str, int], list[int]] = defaultdict(lambda: [0, 0])
        for finding in findings:
            for place in {(access.file, access.line) for access in finding.accesses if access.file and access.line}:
                self._lines[place[0]][place[1]].touching.append(finding)
            for access in finding.accesses:
                counts[access.file or "", access.line or 0][access.is_store] += 1
            if finding.location:
                self._lines[finding.location.file][finding.location.line].blamed.setdefault(_identity(finding), finding)
            for label in diagnostic.related(finding):
                self._lines[label.location.file][label.location.line].related.setdefault(
                    _identity(finding), (label, finding)
                )
        for (file, number), (loads, stores) in counts.items():
            line = self._lines[file][number]
            line.loads = max(line.loads, loads)
            line.stores = max(line.stores, stores)

    def has_findings(self, file: str) -> bool:
        return any(line.causes for line in self._lines[file].values())

    def write_file(self, page: Page, file: str, source: SourceFile) -> None:
        lines = self._lines[file]
        total = len(source.text.removesuffix("\n").split("\n"))
        anchors = [number for number, line in lines.items() if line.causes] or list(lines)
        near = {number + step for number in anchors for step in range(-_CONTEXT, _CONTEXT + 1)}
        self._heading(page, file)
        last = 0
        for number in range(1, total + 1):
            if total <= _WHOLE_FILE or number in near:
                if number > last + 1:
                    page.line((f"{_GUTTER[:-4]}...", "dim"))
                self._source_line(page, number, source, lines.get(number))
                self._explanations(page, lines.get(number))
                last = number

    def write_line(self, page: Page, file: str, source: SourceFile, number: int) -> None:
        """Answer: why does this line touch local memory?"""
        line = self._lines[file].get(number) or Line()
        self._heading(page, file)
        self._source_line(page, number, source, line)
        page.gap()
        findings = {
            _identity(f): f for f in (*line.blamed.values(), *line.touching, *(f for _, f in line.related.values()))
        }
        if not findings:
            page.line(
                f"Line {number} "
                + ("does not touch local memory." if line.peak is not None else "has no instructions of its own.")
            )
            inlined = [f for other in self._lines.values() for at in other.values() for f in at.blamed.values()]
            findings = {
                _identity(f): f
                for f in inlined
                if any((p.file, p.line) == (file, number) for p in f.evidence.inline_chain)
            }
        elif line.touching:
            amounts = listed(
                [count(n, f"local {word}") for n, word in ((line.loads, "load"), (line.stores, "store")) if n]
            )
            others = [
                captions.place(f.location, f)
                for f in findings.values()
                if f.location and (f.location.file, f.location.line) != (file, number)
            ]
            page.line(
                f"Line {number} has {amounts}."
                + (f" The line to change is {listed(list(dict.fromkeys(others)))}." if others else "")
            )
        for finding in findings.values():
            page.gap()
            diagnostic_text.write(page, finding)

    @staticmethod
    def _heading(page: Page, file: str) -> None:
        page.gap()
        page.line((file, "bold"))
        page.line((f"{'cause':<10}{'ld':>4}{'st':>4}{'live':>5}{'line':>5} |", "dim"))

    @staticmethod
    def _source_line(page: Page, number: int, source: SourceFile, line: Line | None) -> None:
        line = line or Line()
        causes = line.causes
        more = "+" if len(causes) > 1 else ""
        cause = (causes[0] + more, CAUSE_STYLES[causes[0]]) if causes else ("", "")
        figures = f"{line.loads or '':>4}{line.stores or '':>4}{'' if line.peak is None else line.peak:>5}"
        page.line(
            (f"{cause[0]:<10}", cause[1]), figures, (f"{number:>5} | ", "bold blue"), source.line(number).expandtabs(4)
        )

    @staticmethod
    def _explanations(page: Page, line: Line | None) -> None:
        margin = (f"{_GUTTER[:-2]} | ", "bold blue")
        for label, _ in line.related.values() if line else ():
            page.line(margin, (diagnostic_text.underline(label), "bold blue"))
        for finding in line.blamed.values() if line else ():
            said = diagnostic.of(finding)
            if said.primary:
                page.line(margin, (diagnostic_text.underline(said.primary), f"bold {CAUSE_STYLES[finding.cause]}"))
            diagnostic_text.headline(page, said, _GUTTER + " ")
            diagnostic_text.remarks(page, said, _GUTTER + " ")
