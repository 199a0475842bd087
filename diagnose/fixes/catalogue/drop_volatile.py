"""A `volatile` local has to be in memory."""

from collections.abc import Iterator

from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.worksite import Worksite
from diagnose.model.reasons.record import Remedy

_RISK = "the compiler may then merge or remove its accesses"


class DropVolatile(SourceFix):
    name = "drop-volatile"
    remedy = Remedy.UNPIN

    def says(self, situation: Situation) -> str:
        what = situation.variable if situation.evidence.is_volatile else f"{situation.variable} if it has it"
        return f"drop `volatile` from {what}; this changes meaning, as {_RISK}"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        for variable in work.variables:
            # A word that several declarators share may be all that makes a pointer's target volatile.
            if variable.is_alone and variable.is_automatic and "*" not in variable.declarator.text:
                words = work.program.files[variable.name.path].find(r"\bvolatile\b *", variable.statement)
                if words and words[0].start < variable.name.start:
                    yield Attempt(f"drop `volatile` from `{variable.name.text}`", (words[0].replaced(""),), risk=_RISK)
