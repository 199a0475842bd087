"""One copy of a constant table can serve every thread."""

from collections.abc import Iterator

from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.worksite import Worksite
from diagnose.model.phrases import listed
from diagnose.model.reasons.record import Remedy
from diagnose.source.cuda.structure import loops, reach, variables
from diagnose.source.cuda.structure.expressions import Usage
from diagnose.source.cuda.structure.variables import Variable


class StaticTable(SourceFix):
    name = "static"
    remedy = Remedy.ONE_TABLE

    def says(self, situation: Situation) -> str:
        return f"declare {situation.variable} `static`, so that one copy in global memory serves every thread"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        tables = [table for table in dict.fromkeys([*work.variables, *work.indexed_locals]) if _is_table(work, table)]
        if tables:
            # With `const` and `constexpr` the compiler refuses a write, or a value that is not a constant.
            edits = [table.statement.prefixed("static " if table.is_const else "static constexpr ") for table in tables]
            risk = next(filter(None, (_risk(work, table) for table in tables)), None)
            names = listed([f"`{table.name.text}`" for table in tables])
            yield Attempt(f"declare {names} `static`, so that one copy serves every thread", tuple(edits), risk=risk)


def _is_table(work: Worksite, table: Variable) -> bool:
    if not table.is_automatic or table.is_parameter or not table.value or not table.value.text.startswith("{"):
        return False
    is_written = any(one.usage in (Usage.WRITE, Usage.UPDATE) for one in reach.subscripts_of(work.program, table))
    dependence = loops.dependence_of(work.program, table.value)
    return not is_written and not dependence.is_run_time and not dependence.loops


def _risk(work: Worksite, table: Variable) -> str | None:
    if not table.is_alone:
        return f"what is declared with `{table.name.text}` becomes static too"
    if table.value and variables.uses_locals(work.program, table.value):
        return f"`{table.name.text}` is made of local values, and would keep those of the first call"
    if variables.is_only_read(work.program, table) or (table.is_const and table.number_type):
        return None
    return f"`{table.name.text}` may be written through a pointer, and all threads would share it"
