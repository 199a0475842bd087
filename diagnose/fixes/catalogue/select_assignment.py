"""nvcc folds `if (i == x) a[i] = v` in an unrolled loop back into `a[x] = v`. It leaves a select alone."""

import re
from collections.abc import Iterator

from diagnose.fixes import attempt, editing
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.worksite import Site, Worksite
from diagnose.model.reasons.record import Remedy
from diagnose.source.cuda.structure import variables


class SelectAssignment(SourceFix):
    name = "select-assignment"
    remedy = Remedy.CONSTANT_INDEX
    rank = 1

    def is_worth_saying_untried(self, situation: Situation) -> bool:
        return False

    def says(self, situation: Situation) -> str:
        return "assign with `?:` in place of the `if`, which the compiler folds back into an index"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        parts = {site.subscript.span: _rewritten(work, site) for site in work.sites}
        done = {span: part for span, part in parts.items() if part}
        if done:
            yield attempt.joined(list(done.values()), f"{self.says(situation)} ({editing.lines_of(done)})")


def _rewritten(work: Worksite, site: Site) -> Attempt | None:
    subscript, assignment = site.subscript, site.subscript.assignment
    if not assignment or not assignment.guard or not assignment.condition or not assignment.value:
        return None
    counter, condition = subscript.index.text, assignment.condition.text
    if not re.search(rf"\b{re.escape(counter)}\s*==|==\s*{re.escape(counter)}\b", condition):
        return None
    target, value = assignment.target.text, assignment.value.text
    holder = variables.at(work.program, assignment.target)
    if holder is None or not holder.is_automatic or not holder.number_type or not _stays_in_bounds(work, site):
        return None
    if "volatile" in holder.words or not re.fullmatch(r"\w+(\[\w+\])*", target):
        return None
    if assignment.operator != "=":
        value = f"{target} {assignment.operator[:-1]} {editing.operand(value)}"
    given = variables.at(work.program, assignment.value) if assignment.operator == "=" else None
    if not given or given.number_type != holder.number_type or not re.fullmatch(r"\w+(\[\w+\])*", value):
        value = f"static_cast<{holder.number_type}>({value})"  # or `?:` would convert the value that it keeps
    if re.search(r"\?|(?<![=!<>])=(?!=)|,", condition):
        condition = f"({condition})"
    return Attempt("", (assignment.guard.replaced(f"{target} = {condition} ? {value} : {target};"),))


def _stays_in_bounds(work: Worksite, site: Site) -> bool:
    """The select touches the element in every pass, so the loop must run over the array and no further."""
    array, assignment = site.subscript.array, site.subscript.assignment
    if site.depends_on_data or site.open_loops or not array or not assignment:
        return False
    if assignment.target != site.subscript.whole:
        return "[" not in assignment.target.text  # the element is read no more often than before
    for loop in site.fixed_loops:
        count = loop.count
        if count and count.counter.name.text == site.subscript.index.text and loop.body.holds(site.subscript.span):
            is_whole = count.first.text.isdigit() and count.relation == "<" and count.bound.text == array.length
            is_steady = variables.is_only_read(work.program, count.counter, loop.body)
            return is_whole and is_steady and count.step > 0 and assignment.target.text.count("[") == 1
    return False
