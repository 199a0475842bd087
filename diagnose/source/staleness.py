"""Tell whether source files still match the binary. A cubin records no checksum, so the lines have to fit."""

from collections.abc import Iterator

from diagnose.analysis.code import AnalysedCode
from diagnose.source.language import Language
from diagnose.source.sources import Sources


def stale_files(code: AnalysedCode, sources: Sources, language: Language) -> Iterator[str]:
    """Yield each file that cannot have produced this function's line records."""
    if sources.main:  # it was compiled just now
        return
    for recorded, line in {place for position in set(code.section.positions) for place in position}:
        file = sources.file(recorded)
        if file and line and not language.outline(file).holds_code(line):
            yield recorded
    if code.opening and not sources.is_library(recorded := code.opening[0]):
        file = sources.file(recorded)
        if file and not language.outline(file).can_have_built(code, recorded):
            yield recorded
