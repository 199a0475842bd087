"""A kernel parameter can have an address without being copied."""

from collections.abc import Iterator

from diagnose.fixes import editing
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.patches import Edit
from diagnose.model.reasons.record import Remedy


class GridConstant(SourceFix):
    name = "grid-constant"
    remedy = Remedy.READ_IN_PLACE

    def says(self, situation: Situation) -> str:
        return f"declare {situation.variable} `const __grid_constant__` (CUDA 11.7), so that it is read in place"

    def edits(self, situation: Situation) -> Iterator[list[Edit]]:
        if found := editing.declaration_at(situation.evidence.declaration):
            yield [editing.constant_with(*found, "__grid_constant__")]
