"""Match the objects of optimised code to the variables of a debug build, by the lines that use them and by size."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from diagnose.analysis import variable_uses
from diagnose.analysis.flow import Routine
from diagnose.analysis.variable_uses import UsedVariable
from diagnose.binary.debug_ptx import DebugPtx, comparable
from diagnose.binary.line_table import Position
from diagnose.model.data_type import DataType, Member
from diagnose.model.evidence import Location
from diagnose.source.files import Span
from diagnose.source.language import Variable
from diagnose.source.naming import Candidate
from diagnose.source.sightings import Sighting
from diagnose.source.sources import Sources

_RESERVED = ("__", "_M_")  # members that only a standard library itself uses


def candidates(ptx: DebugPtx, sources: Sources, sightings: Sequence[Sighting]) -> dict[Sighting, list[Candidate]]:
    """Objects of a function that the debug build cannot speak for are left out."""
    by_owner: dict[Routine, list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        by_owner[sighting.item.owner].append(sighting)
    found: dict[Sighting, list[Candidate]] = {}
    for owner, some in by_owner.items():
        wanted = [comparable(position) for one in some for position in (*one.pins, *one.others, *one.first_uses)]
        variables = variable_uses.used_variables(ptx, ptx.symbol_for(owner.defined_as), wanted)
        if variables is not None:
            found |= {sighting: list(_matches(ptx, sources, sighting, variables)) for sighting in some}
    return found


def _matches(ptx: DebugPtx, sources: Sources, sighting: Sighting, variables: list[UsedVariable]) -> Iterator[Candidate]:
    pins = {position: comparable(position) for position in sighting.pins}
    others = [comparable(position) for position in sighting.others]
    first_uses = [comparable(position) for position in sighting.first_uses]
    for used in variables:
        stored = used.variable
        pinned = frozenset(position for position, key in pins.items() if key in used.uses)
        paths = {
            position: _indexed_member(stored.type, used.indexed[pins[position]], sighting.offsets[position])
            for position in pinned
            if pins[position] in used.indexed and position in sighting.offsets
        }
        fits = sighting.fits(stored.type.size)
        # The optimiser can take a struct apart, and leave in memory only the member that is indexed.
        is_member = any(sighting.fits(member.type.size) for path in paths.values() for member in path)
        is_smaller = bool(paths) and (stored.type.size or 0) < len(sighting.span)
        if not (is_member or is_smaller or (fits and _is_near(used, [*pins.values(), *others, *first_uses]))):
            continue
        declaration = _declaration(sources, ptx.files.get(stored.file, ""), stored.line, stored.name)
        variable = Variable(
            name=stored.name,
            declaration=declaration,
            use=declaration,
            type=stored.type,
            is_parameter=stored.is_parameter,
            used_on=frozenset(used.uses),
            members={position: ".".join(part.name for part in path if part.name) for position, path in paths.items()},
        )
        touched = sum(position in used.uses for position in others)
        score = len(pinned), len(paths), touched, fits, sum(position in used.indexed for position in first_uses)
        yield Candidate(variable, score, (-used.depth, stored.offset), pinned, fills=fits or is_member)


def _is_near(used: UsedVariable, positions: list[Position]) -> bool:
    """The optimiser moves and merges accesses, so they need only come from a line of its own function that uses it."""
    own = {use[-used.depth :] for use in used.uses}
    return any(position[-used.depth :] in own for position in positions)


def _indexed_member(whole: DataType, offsets: set[int], accessed: int) -> list[Member]:
    """Return the path to the array that an index starts in, or to the struct that is indexed as if it were one.

    A line may index several members. The access is to the one that starts nearest to its constant part.
    """
    path = whole.path_to(min(offsets, key=lambda offset: (abs(offset - accessed), offset)))
    if path and not path[-1].type.is_array:
        path.pop()
    path = list(itertools.takewhile(lambda member: not member.name.startswith(_RESERVED), path))
    # `std::array` and its like are nothing but their one member.
    while path and path[-1].type.size == (path[-2].type if len(path) > 1 else whole).size:
        path.pop()
    return path


def _declaration(sources: Sources, recorded: str, line: int, name: str) -> Location:
    whole = sources.location(recorded, line)
    found = re.search(rf"\b{re.escape(name)}\b", whole.text or "")
    return sources.location_of(recorded, Span(line, *found.span())) if found else whole
