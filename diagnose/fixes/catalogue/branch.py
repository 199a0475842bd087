"""A choice between two objects needs their addresses. A branch that names one object in each arm needs neither."""

import re
import textwrap
from collections.abc import Iterator

from diagnose.fixes import attempt, editing
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.worksite import Worksite, all_places
from diagnose.model.reasons.record import Remedy
from diagnose.source.cuda.structure import choices, heads
from diagnose.source.cuda.structure.choices import Choice
from diagnose.source.cuda.structure.expressions import Usage
from diagnose.source.cuda.structure.spans import Edit

_LONGEST = 20  # lines that are worth having twice
_NOT_TWICE = frozenset({"static", "__shared__", "asm", "case", "default", "__LINE__", "__COUNTER__"})
_JOINT_STEP = re.compile(r"\b(bar|barrier|mbarrier|shfl|vote|match|redux|activemask|w?g?mma|[a-z]+matrix|elect)\.")


class Branch(SourceFix):
    name = "branch"
    remedy = Remedy.CHOOSE_VALUES

    def is_worth_saying_untried(self, situation: Situation) -> bool:
        return False

    def says(self, situation: Situation) -> str:
        return "branch in place of choosing an address"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        if situation.finding.cause != "array":
            return
        parts = {choice: _branched(work, choice) for choice in _choices(work)}
        done = {choice: part for choice, part in parts.items() if part}
        for some in [[choice] for choice in done] + [list(done)] if done else ():
            words = f"{self.says(situation)} on {editing.lines_of(choice.span for choice in some)}"
            yield attempt.joined([done[choice] for choice in some], words)


def _choices(work: Worksite) -> list[Choice]:
    """The choice often has no instruction of its own, so look all through the functions on the way."""
    functions = (heads.at(work.program, *place) for place in all_places(work.finding))
    bodies = dict.fromkeys(head.body for head in functions if head and head.body)
    bodies |= dict.fromkeys(head.body for body in bodies for head in heads.callees(work.program, body) if head.body)
    is_chosen = "choice" in work.finding.evidence.origins or Remedy.CHOOSE_VALUES in work.finding.record.remedies
    return [choice for body in bodies for choice in choices.inside(work.program, body)] if is_chosen else []


def _branched(work: Worksite, choice: Choice) -> Attempt | None:
    extent, program = choice.extent, work.program
    file = program.files[extent.path]
    if extent.text.count("\n") >= _LONGEST or _NOT_TWICE & file.words(extent.start, extent.end):
        return None
    if file.branches_around(extent.start) != file.branches_around(extent.end - 1) or re.search(
        r'R"|\\\r?\n', extent.text
    ):
        return None
    edits = _by_value(work, choice) if choice.role == "returned" else []
    if choice.role == "returned" and not edits:
        return None
    # With operands of two types `?:` converts one of them, and a reference keeps the `const` of either.
    const = "" if choice.role == "alias" else "const "
    same = f"__is_same({const}__typeof__({choice.chosen.text}), {const}__typeof__({choice.otherwise.text}))"
    proviso = attempt.holds(same, choice.condition, "the two choices differ in type")
    edits.append(extent.replaced(_as_branch(work, choice)))
    return Attempt("", tuple(edits), risk=_risk(work, choice), provisos=(proviso,))


def _as_branch(work: Worksite, choice: Choice) -> str:
    extent = choice.extent
    arms = [extent.spelled_with(choice.span, operand.text) for operand in (choice.chosen, choice.otherwise)]
    gap = f"\n{extent.indent}" if extent.opens_line else " "
    if choice.role != "alias":
        text = f"if ({choice.condition.text}) {arms[0]}{gap}else {arms[1]}"
        return f"{{ {text} }}" if choice.needs_braces else text
    step = editing.indent_step(work.program, extent)
    first, second = (textwrap.indent(extent.indent + arm, step, lambda line: line[0] not in "#\r\n") for arm in arms)
    return f"if ({choice.condition.text}) {{\n{first}\n{extent.indent}}} else {{\n{second}\n{extent.indent}}}"


def _by_value(work: Worksite, choice: Choice) -> list[Edit]:
    head = heads.around(work.program, choice.span)
    file = work.program.files[choice.span.path]
    returned = file.find(r"(?:\bconst\s+)?[\w:]+(?:<[^()]*>)?(?:\s+const)?\s*&\s*$", head.specifiers) if head else []
    return [span.replaced(re.sub(r"\bconst\b|&", "", span.text).strip() + " ") for span in returned]


def _risk(work: Worksite, choice: Choice) -> str | None:
    head = heads.around(work.program, choice.span)
    if choice.role == "returned" and head:
        name = heads.short_name(head)
        calls = heads.calls(work.program, name)
        is_private = not work.program.is_header(head.name) and not work.is_callable_elsewhere(head)
        if not is_private or not calls or any(call.usage is not Usage.READ for call in calls):
            return f"`{name}` then returns a copy, and a caller may need the object itself"
    may_be_joint = _JOINT_STEP.search(work.ptx) or not work.ptx or work.is_open_template(choice.span)
    if choice.makes_calls and may_be_joint:
        return "threads that take different arms no longer meet in the barriers and shuffles of that code"
    return None
