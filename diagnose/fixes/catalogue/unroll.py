"""Unrolling makes a loop's counter a constant."""

from collections.abc import Iterator

from diagnose.fixes import editing
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.worksite import Worksite
from diagnose.model.reasons.array import LOOP_NOT_UNROLLED
from diagnose.model.reasons.record import Remedy

_FITS_REGISTERS = 1024  # bytes


class Unroll(SourceFix):
    name = "unroll"
    remedy = Remedy.UNROLL

    def applies(self, situation: Situation) -> bool:
        return situation.finding.has_reason(LOOP_NOT_UNROLLED)

    def says(self, situation: Situation) -> str:
        return "put `#pragma unroll` on that loop; the array then takes registers, and the code grows"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        """Unroll the loops whose counters are shown to index the object; then all whose counters may."""
        if situation.finding.bytes > _FITS_REGISTERS:
            return
        sites = [site for site in work.sites if not site.depends_on_data]
        shown = {loop for site in sites if site.is_shown for loop in site.fixed_loops}
        counting = {loop for site in sites for loop in site.fixed_loops}
        choices = [shown, shown | {loop for loop in counting if loop.pragma}, counting]
        if self.applies(situation):  # the index may be a pointer, or stand in a macro or a library
            choices.append(counting | work.fixed_loops_around)
        is_part = any(site.is_shown and (site.depends_on_data or site.open_loops) for site in work.sites)
        for choice in choices:
            if rolled := [loop for loop in choice if loop.factor != ""]:
                words = f"put `#pragma unroll` on {editing.loops_at(rolled)}"
                yield Attempt(words, editing.full_unrolling(work.program, rolled), is_part=is_part)
