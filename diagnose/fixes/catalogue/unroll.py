"""Unrolling makes a loop's counter a constant."""

import re
from collections.abc import Iterator

from diagnose.fixes import editing
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.patches import Edit
from diagnose.model.reasons.array import LOOP_NOT_UNROLLED
from diagnose.model.reasons.record import Remedy
from diagnose.source.cuda.outline import CudaOutline, LoopStatement

_PRAGMA = re.compile(r"\s*#\s*pragma\s+(no)?unroll\b.*")
_LARGEST = 512  # bytes


class Unroll(SourceFix):
    name = "unroll"
    remedy = Remedy.UNROLL
    is_safe = True

    def applies(self, situation: Situation) -> bool:
        if situation.finding.has_reason(LOOP_NOT_UNROLLED):
            return True
        return situation.evidence.origins == ["loop-counter"] and situation.finding.bytes <= _LARGEST

    def says(self, situation: Situation) -> str:
        if situation.finding.has_reason(LOOP_NOT_UNROLLED):
            return "put `#pragma unroll` on that loop; the array then takes registers, and the code grows"
        return "give the loop a constant bound (a template parameter, with an `if` inside) and `#pragma unroll`"

    def edits(self, situation: Situation) -> Iterator[list[Edit]]:
        """Unroll the loop that the code shows to index the variable; then every other that does, too."""
        finding = situation.finding
        shown = situation.evidence.loop.location if situation.evidence.loop else None
        places = {(access.file, access.line) for access in finding.accesses if access.file and access.line}
        places |= {(at.file, at.line) for at in (*situation.evidence.inline_chain, finding.location, shown) if at}
        first, others = set[Edit | None](), set[Edit | None]()
        for file, line in places:
            if outline := editing.outline_of(file):
                indices = outline.index_names(line, finding.variable or "")
                for loop in outline.loops_around(line):
                    if shown and (shown.file, shown.line) == (file, loop.start.line):
                        first.add(_pragma(outline, loop))
                    elif loop.counter in indices:
                        others.add(_pragma(outline, loop))
        yield sorted(filter(None, first))
        yield sorted(filter(None, first | others))


def _pragma(outline: CudaOutline, loop: LoopStatement) -> Edit | None:
    file = outline.file
    line, column, _ = loop.start
    if file.line(line)[:column].strip():
        return Edit(file.path, line, column, column, '_Pragma("unroll") ')
    above = file.line(line - 1)
    pragma = _PRAGMA.fullmatch(above)
    if not pragma:
        return Edit(file.path, line, 0, 0, "#pragma unroll\n")
    is_full = not pragma[1] and above.partition("//")[0].strip().endswith("unroll")
    return None if is_full else Edit(file.path, line - 1, above.index("#"), len(above), "#pragma unroll")
