"""A loop that indexes an array cannot run past the array's end, so that can be its bound, and it can be unrolled."""

import re
from collections.abc import Iterator

from diagnose.fixes import attempt, editing
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.worksite import Worksite
from diagnose.model.reasons.array import DYNAMIC_INDEX
from diagnose.model.reasons.record import Remedy
from diagnose.source.cuda.structure import loops, subscripts, variables
from diagnose.source.cuda.structure.loops import Count, Loop
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Edit
from diagnose.source.cuda.structure.subscripts import Subscript

_LARGEST = 512  # bytes; more than that would leave too few registers


class ConstantBound(SourceFix):
    name = "constant-bound"
    remedy = Remedy.UNROLL

    def applies(self, situation: Situation) -> bool:
        is_counted = situation.finding.has_reason(DYNAMIC_INDEX) and situation.evidence.origins == ["loop-counter"]
        return is_counted and situation.finding.bytes <= _LARGEST

    def says(self, situation: Situation) -> str:
        return "give the loop a constant bound, keep its own as a guard, and put `#pragma unroll` on it"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        still_open = {loop for site in work.sites if not site.depends_on_data for loop in site.open_loops}
        parts = {loop: _bounded(work, loop) for loop in sorted(still_open, key=lambda loop: loop.span)}
        bounded = {loop: part for loop, part in parts.items() if part}
        if bounded and situation.finding.bytes <= _LARGEST:
            words = f"bound {editing.loops_at(bounded)} by the array's length, and unroll"
            whole = attempt.joined(list(bounded.values()), f"{words} {'them' if len(bounded) > 1 else 'it'}")
            yield whole._replace(is_part=any(site.is_shown and site.depends_on_data for site in work.sites))


def _bounded(work: Worksite, loop: Loop) -> Attempt | None:
    program, count = work.program, loop.count
    if count is None or not variables.is_only_read(program, count.counter, loop.body):
        return None
    inside = [site.subscript for site in work.sites if loop.body.holds(site.subscript.span)]
    counted = [subscript for subscript in inside if _is_at_least_counter(program, subscript, count)]
    certain = [subscript for subscript in counted if subscripts.is_always_reached(program, subscript, loop.body)]
    for subscript in certain or counted:
        edits = _new_head(program, loop, count, subscript)
        if edits and subscript.array:
            risk = f"nothing shows that the loop on line {loop.span.line} ends within {subscript.array.length} passes"
            base = subscript.base.text
            is_as_long = f"sizeof({base}) == ({subscript.array.length}) * sizeof({base}[0])"
            return Attempt(
                "",
                (*editing.full_unrolling(program, [loop]), *edits),
                risk=None if certain and work.has_one_length(subscript) else risk,
                provisos=() if subscript.array.is_pointer else (attempt.holds(is_as_long, subscript.index, risk),),
            )
    return None


def _is_at_least_counter(program: Program, subscript: Subscript, count: Count) -> bool:
    name = count.counter.name.text
    is_spelled = re.fullmatch(rf"(?:[1-9]\d*\*)?{name}(?:\*[1-9]\d*)?(?:\+\d+)?", "".join(subscript.index.text.split()))
    # An inner loop may have a counter of the same name.
    is_this_one = any(subscript.index.holds(use.name) for use in variables.uses(program, count.counter) or ())
    return is_spelled is not None and is_this_one


def _new_head(program: Program, loop: Loop, count: Count, subscript: Subscript) -> list[Edit]:
    if subscript.array is None or subscript.array.viewed:
        return []
    counter = count.counter.name.text
    length = editing.operand(subscript.array.length)
    may_be_negative = "+" in subscript.index.text and not count.first.text.isdigit()  # as in `a[i + 1]` from -1
    if may_be_negative and not length.isdigit():
        length = f"int({subscript.array.length})"  # beside an unsigned length, -1 would be the larger
    if loops.has_pure_condition(program, loop):
        within_array = count.condition.prefixed(f"{counter} < {length} && ")
    else:  # it must still be evaluated after the last pass
        within_array = count.condition.suffixed(f" && {counter} < {length}")
    if count.step > 0 and not loops.dependence_of(program, count.first).is_run_time:
        return [within_array]
    # It has to start at a constant too, and skip the passes before its own start.
    if (
        not count.is_own
        or count.counter.number_type != "int"
        or not variables.is_steady(program, count.first, loop.span)
    ):
        return []
    if not variables.is_steady(program, count.bound, loop.span):
        return []
    if count.step > 0 and count.relation in ("<", "<=") and not may_be_negative:
        skip = _skipping(program, loop, f"{counter} < int({count.first.text})")
        return [count.first.replaced("0"), within_array, *skip]
    if count.step < 0 and count.relation in (">", ">=") and count.bound.text.isdigit():
        return [
            count.first.replaced(f"{length} - 1"),
            *_skipping(program, loop, f"{counter} > int({count.first.text})"),
        ]
    return []


def _skipping(program: Program, loop: Loop, condition: str) -> list[Edit]:
    body = loop.body
    guard = f"if ({condition}) continue;"
    if not body.text.startswith("{"):
        return [body.prefixed(f"{{ {guard} "), body.suffixed(" }")]
    first_line = re.match(r"\{[ \t]*\r?\n\s*?([ \t]*)[^\s#]", body.text)
    gap = f"\n{first_line[1]}" if first_line else " "
    return [Edit(body.path, body.start + 1, body.start + 1, gap + guard)]
