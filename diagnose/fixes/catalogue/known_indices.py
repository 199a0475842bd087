"""An index that is read from a table is a constant once the table is `const` and the loops over it are unrolled."""

from collections.abc import Iterator

from diagnose.fixes import editing
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.worksite import Worksite
from diagnose.model.phrases import listed
from diagnose.model.reasons.record import Remedy
from diagnose.source.cuda.structure import tables
from diagnose.source.cuda.structure.spans import Span
from diagnose.source.cuda.structure.tables import Table

_FROM_A_TABLE = frozenset({"constant-memory", "global-load"})
_LARGEST = 512  # bytes


class KnownIndices(SourceFix):
    name = "known-indices"
    remedy = Remedy.UNROLL
    rank = 1
    combines = False

    def applies(self, situation: Situation) -> bool:
        return not _FROM_A_TABLE.isdisjoint(situation.evidence.origins) and situation.finding.bytes <= _LARGEST

    def is_worth_saying_untried(self, situation: Situation) -> bool:
        return False

    def says(self, situation: Situation) -> str:
        return "declare the table of indices `const`, and unroll the loops over it"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        if not self.applies(situation):
            return
        program = work.program
        fixed = work.fixed_loops_around.union(*(site.fixed_loops for site in work.sites))
        in_indices = _tables_in(work, [site.subscript.index for site in work.sites])
        found = in_indices or _tables_in(work, sorted(loop.body for loop in fixed))
        writable = [table for table in found if not table.is_const]
        rolled = [loop for loop in fixed if loop.factor != ""]
        words = []
        if writable:
            words.append(f"declare {listed([f'`{table.name.text}`' for table in writable])} `const`")
        if rolled:
            words.append(f"put `#pragma unroll` on {editing.loops_at(rolled)}")
        if found:
            yield Attempt(
                ", and ".join(words),
                (*(table.type.prefixed("const ") for table in writable), *editing.full_unrolling(program, rolled)),
                risk=next(filter(None, (_risk(work, table) for table in writable)), None),
            )


def _tables_in(work: Worksite, spans: list[Span]) -> list[Table]:
    return list(dict.fromkeys(table for span in spans for table in tables.indexed_in(work.program, span)))


def _risk(work: Worksite, table: Table) -> str | None:
    if tables.may_change(work.program, table):
        return f"the program may write `{table.name.text}`, and the kernel would keep its first values"
    if tables.is_used_elsewhere(work.program, table):
        return f"another file may write `{table.name.text}` or link to it"
    return None
