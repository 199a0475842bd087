"""One copy of a constant table can serve every thread."""

from collections.abc import Iterator

from diagnose.fixes import editing
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.patches import Edit
from diagnose.model.reasons.record import Remedy


class StaticTable(SourceFix):
    name = "static"
    remedy = Remedy.ONE_TABLE

    def says(self, situation: Situation) -> str:
        return f"declare {situation.variable} `static`, so that one copy in global memory serves every thread"

    def edits(self, situation: Situation) -> Iterator[list[Edit]]:
        if found := editing.declaration_at(situation.evidence.declaration):
            path, declaration = found
            if declaration.has_value:
                yield [editing.constant_with(path, declaration, "static")]
