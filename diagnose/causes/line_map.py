"""Functions of a report beside their code and their source lines: what `annotate`, `live` and the HTML page show."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from diagnose.analysis import pressure
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.subject import Subject
from diagnose.model import Finding, Function
from diagnose.source import staleness
from diagnose.source.sources import SourceFile, Sources
from diagnose.toolchain import parallel


class Mapped(NamedTuple):
    function: Function
    code: AnalysedCode
    sources: Sources

    @property
    def limit(self) -> int:
        """The register count that the pressure is to be read against."""
        budgets = [self.code.operations[at].operands[-1].value for at in self.code.where("USETMAXREG")]
        return max([self.code.registers, *budgets])

    def owners(self) -> dict[int, Finding]:
        """Return the finding of each access, by address."""
        return {access.address: finding for finding in self.function.findings for access in finding.accesses}

    def line_of(self, index: int) -> tuple[str, int] | None:
        position = self.code.position(index)
        if not position:
            return None
        file, line = self.sources.users_line(position)
        return self.sources.shown(file), line

    def files(self) -> dict[str, SourceFile | None]:
        """Return each file that the code came from, by the path that findings use. None stands for missing or stale."""
        recorded = {file for position in set(self.code.section.positions) for file, _ in position}
        return {self.sources.shown(file): self.sources.file(file) for file in sorted(recorded)}

    def line_peaks(self) -> dict[tuple[str, int], int]:
        return pressure.by_line(self.code, self.sources.shown)


def mapped(functions: Sequence[Function]) -> Iterator[Mapped]:
    by_subject: dict[Subject, list[Function]] = defaultdict(list)
    for function in functions:
        if function.subject:
            by_subject[function.subject].append(function)
    jobs = max((subject.options.jobs for subject in by_subject), default=1)
    all_codes = parallel.each(lambda subject: subject.codes([f.symbol for f in by_subject[subject]]), by_subject, jobs)
    for (subject, some), codes in zip(by_subject.items(), all_codes, strict=True):
        sources = Sources(subject.options.source_roots, subject.source)
        for code in codes:
            staleness.check(code, sources)
        yield from (Mapped(function, code, sources) for function, code in zip(some, codes, strict=True))
