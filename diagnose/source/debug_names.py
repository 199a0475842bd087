"""Match the objects of optimised code to the variables of a debug build, by the lines that use them and by size."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from diagnose.analysis import variable_uses
from diagnose.analysis.flow import Routine
from diagnose.analysis.variable_uses import UsedVariable
from diagnose.binary.debug_ptx import DebugPtx
from diagnose.binary.line_table import Position
from diagnose.model.data_type import DataType, Member
from diagnose.model.evidence import Location
from diagnose.source.files import Span
from diagnose.source.language import Variable
from diagnose.source.naming import Candidate, Sighting
from diagnose.source.sources import Sources


def candidates(ptx: DebugPtx, sources: Sources, sightings: Sequence[Sighting]) -> dict[Sighting, list[Candidate]]:
    """Objects of a function that the debug build cannot speak for are left out."""
    by_owner: dict[Routine, list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        by_owner[sighting.item.owner].append(sighting)
    found: dict[Sighting, list[Candidate]] = {}
    for owner, some in by_owner.items():
        wanted = [normal(position) for sighting in some for position in (*sighting.pins, *sighting.others)]
        variables = variable_uses.used_variables(ptx, owner.defined_as, wanted)
        if variables is not None:
            found |= {sighting: list(_matches(ptx, sources, sighting, variables)) for sighting in some}
    return found


def normal(position: Position) -> Position:
    return tuple((os.path.normpath(file), line) for file, line in position)


def _matches(ptx: DebugPtx, sources: Sources, sighting: Sighting, variables: list[UsedVariable]) -> Iterator[Candidate]:
    pins = [normal(position) for position in sighting.pins]
    indexed = [normal(position) for position, use in sighting.pins.items() if use == "indexed"]
    others = [normal(position) for position in sighting.others]
    for used in variables:
        stored = used.variable
        pinned = sum(position in used.uses for position in pins)
        offsets = [offset for position in indexed for offset in sorted(used.indexed.get(position, ()))]
        path = _indexed_member(stored.type, offsets[0]) if offsets else []
        # The optimiser can take a struct apart, and leave in memory only the member that is indexed.
        is_member = any(sighting.fits(member.type.size) for member in path)
        fits = sighting.fits(stored.type.size)
        near = _near(used, [*pins, *others]) if fits else 0
        if near or (is_member and pinned):
            declaration = _declaration(sources, ptx.files.get(stored.file, ""), stored.line, stored.name)
            variable = Variable(
                name=stored.name,
                declaration=declaration,
                use=declaration,
                type=stored.type,
                is_parameter=stored.is_parameter,
                member=".".join(member.name for member in path if member.name) or None,
                used_on=frozenset(used.uses),
                indexed_on=frozenset(used.indexed),
            )
            touched = sum(position in used.uses for position in others)
            score = pinned, sum(position in used.indexed for position in indexed), touched, fits, near
            yield Candidate(variable, score, (-used.depth, stored.offset))


def _near(used: UsedVariable, positions: list[Position]) -> int:
    """Count the lines that use a variable, seen from its own function: the optimiser moves and merges accesses."""
    depth = used.depth
    own = {use[-depth:] for use in used.uses}
    return sum(position[-depth:] in own for position in positions)


def _indexed_member(whole: DataType, offset: int) -> list[Member]:
    """Return the path to the array that an index starts in, or to the struct that is indexed as if it were one."""
    path = whole.path_to(offset)
    if path and not path[-1].type.is_array:
        path.pop()
    # `std::array` and its like are nothing but their one member.
    while path and path[-1].type.size == (path[-2].type if len(path) > 1 else whole).size:
        path.pop()
    return path


def _declaration(sources: Sources, recorded: str, line: int, name: str) -> Location:
    whole = sources.location(recorded, line)
    found = re.search(rf"\b{re.escape(name)}\b", whole.text or "")
    return sources.location_of(recorded, Span(line, *found.span())) if found else whole
