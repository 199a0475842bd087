"""Tell whether source files still match the binary. A cubin records no checksum, so the lines have to fit.

A stale file loses its names and its allow comments, so that takes proof: two of three signs. They are a function that
is not where its records put it, a record on a line with no code, and a date that does not vouch for the file.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator

from diagnose.analysis.code import AnalysedCode
from diagnose.source.language import Language
from diagnose.source.sources import Sources

_RENUMBERING = re.compile(r"^[ \t]*#[ \t]*line[ \t]+\w|^#[ \t]*\d+ \"", re.MULTILINE)


def stale_files(code: AnalysedCode, sources: Sources, language: Language) -> Iterator[str]:
    """Yield each file that cannot have produced this function's line records."""
    if sources.built_at == math.inf:  # it was compiled just now
        return
    off_the_code = _with_records_off_the_code(code, sources, language)
    own = code.opening[0] if code.opening and not sources.is_library(code.opening[0]) else None
    for recorded in off_the_code | ({own} if own else set()):
        file = sources.file(recorded)
        if file is None:
            continue
        signs = [recorded in off_the_code, not sources.is_older_than_binary(file)]
        if not all(signs) and any(signs) and recorded == own:  # the costly sign, only where it decides
            signs.append(not language.outline(file).can_have_built(code, recorded))
        if signs.count(True) >= 2 and not _RENUMBERING.search(file.text):
            yield recorded


def _with_records_off_the_code(code: AnalysedCode, sources: Sources, language: Language) -> set[str]:
    places = {place for position in set(code.section.positions) for place in position}
    # ptxas now and then files a line under the wrong one of a function's files.
    files_with_line = Counter(line for _, line in places)
    found = set()
    for recorded, line in places:
        file = sources.file(recorded)
        if file and line and files_with_line[line] == 1 and not language.outline(file).holds_code(line):
            found.add(recorded)
    return found
