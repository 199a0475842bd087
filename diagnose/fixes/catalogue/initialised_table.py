"""A table that is filled by one assignment after another can have an initialiser, and then be `static`."""

import string
from collections.abc import Iterator

from diagnose.fixes import attempt
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.worksite import Worksite
from diagnose.model.phrases import listed
from diagnose.model.reasons.record import Remedy
from diagnose.source.cuda.structure import subscripts, variables
from diagnose.source.cuda.structure.expressions import Usage
from diagnose.source.cuda.structure.spans import Edit, Span
from diagnose.source.cuda.structure.subscripts import Assignment
from diagnose.source.cuda.structure.variables import Variable


class InitialisedTable(SourceFix):
    name = "initialised-table"
    remedy = Remedy.ONE_TABLE

    def is_worth_saying_untried(self, situation: Situation) -> bool:
        return False

    def says(self, situation: Situation) -> str:
        return f"give {situation.variable} an initialiser, and declare it `static constexpr`"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        """Tables whose lives do not overlap share their bytes, so take all that the finding's lines read."""
        tables = dict.fromkeys([*work.variables, *work.indexed_locals])
        parts = {table.name.text: part for table in tables if (part := _initialised(work, table))}
        if parts:
            names = listed([f"`{name}`" for name in parts])
            yield attempt.joined(list(parts.values()), f"turn {names} into `static constexpr` with an initialiser")


def _initialised(work: Worksite, table: Variable) -> Attempt | None:
    is_plain = table.is_automatic and table.is_alone and table.number_type and len(table.extents) == 1
    uses = variables.uses(work.program, table) if is_plain and not table.value and not table.is_parameter else None
    if not uses or "volatile" in table.words or not all(use.subscripts for use in uses):
        return None
    writes = [use for use in uses if use.usage is not Usage.READ]
    filling: list[Assignment] = []
    for position, use in enumerate(writes):
        subscript = subscripts.at(work.program, use.subscripts[0])
        assignment = subscript.assignment if subscript and subscript.index.text == str(position) else None
        previous = filling[-1].statement if filling else table.statement
        if not assignment or not _is_constant(work, assignment) or not _follows(work, previous, assignment.statement):
            return None
        filling.append(assignment)
    if not filling:
        return None
    # Each value stays on its line, beside its comment.
    edits = [table.statement.prefixed("static constexpr "), _ended_by(work, table.statement, " = {")]
    for assignment in filling:
        if assignment.value:
            edits.append(Edit(table.name.path, assignment.statement.start, assignment.value.start, "  "))
        edits.append(_ended_by(work, assignment.statement, "};" if assignment is filling[-1] else ","))
    return Attempt("", tuple(edits))


def _is_constant(work: Worksite, assignment: Assignment) -> bool:
    """`constexpr` refuses whatever else is no constant."""
    value = assignment.value
    is_plain = assignment.operator == "=" and assignment.is_value_pure
    return is_plain and value is not None and not variables.uses_locals(work.program, value)


def _follows(work: Worksite, first: Span, second: Span) -> bool:
    return not work.program.files[first.path].uncommented[first.end : second.start].strip(string.whitespace + ";")


def _ended_by(work: Worksite, statement: Span, text: str) -> Edit:
    """Put something else for a statement's semicolon, and for any stray ones after it."""
    rest = work.program.files[statement.path].uncommented[statement.end :]
    return Edit(statement.path, statement.end - 1, statement.end + len(rest) - len(rest.lstrip(";")), text)
