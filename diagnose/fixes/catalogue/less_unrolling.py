"""An unrolled loop lets the compiler start many passes at once, and all of them hold registers."""

from collections.abc import Iterator

from diagnose.fixes import editing
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.worksite import Worksite, all_places
from diagnose.model.reasons.record import Remedy
from diagnose.source.cuda.structure import loops, subscripts
from diagnose.source.cuda.structure.loops import Loop

_MOST_LOOPS = 4  # that are tried one by one


class LessUnrolling(SourceFix):
    name = "less-unrolling"
    remedy = Remedy.FEWER_VALUES
    rank = -1  # it costs no occupancy
    is_for_spills = True

    def is_worth_saying_untried(self, situation: Situation) -> bool:
        return False

    def says(self, situation: Situation) -> str:
        return "unroll less"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        """Roll up one loop around the pressure at a time, the largest first; then all of them."""
        candidates = [
            loop for loop in _around_pressure(work) if loop.factor != "1" and not _needs_unrolling(work, loop)
        ]
        candidates = sorted(candidates, key=lambda loop: loop.span.start - loop.span.end)[:_MOST_LOOPS]
        for loop in candidates:
            factor = work.program.evaluate(loop.factor or "") or 0
            if factor > 2:
                yield _unrolled_by(work, [loop], factor // 2)
            yield _unrolled_by(work, [loop], 1)
        if len(candidates) > 1:
            yield _unrolled_by(work, candidates, 1)


def _around_pressure(work: Worksite) -> list[Loop]:
    pressure = work.finding.evidence.pressure
    made = [values.location for values in (*pressure.spilled, *pressure.live)] if pressure else []
    places = all_places(work.finding) + [(location.file, location.line) for location in made if location]
    found = [loop for place in places for loop in loops.at(work.program, *place)]
    if work.head and work.head.body:  # the lines above may all be in functions that it inlines
        found += loops.inside(work.program, work.head.body)
    return list(dict.fromkeys(found))


def _needs_unrolling(work: Worksite, loop: Loop) -> bool:
    """A rolled loop would put the arrays that its counter indexes in local memory."""
    own = (subscript for subscript in subscripts.inside(work.program, loop.body) if subscript.array)
    indexed = (subscript for subscript in own if subscript.array and subscript.array.owner)
    return any(loop in loops.dependence_of(work.program, subscript.index).loops for subscript in indexed)


def _unrolled_by(work: Worksite, some: list[Loop], factor: int) -> Attempt:
    edits = tuple(editing.unroll_pragma(work.program, loop, str(factor)) for loop in some)
    return Attempt(f"put `#pragma unroll {factor}` on {editing.loops_at(some)}", edits)
