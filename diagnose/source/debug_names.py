"""Match the objects of optimised code to the variables of a debug build, by the lines that use them and by size."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence

from diagnose.analysis import variable_uses
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Routine
from diagnose.analysis.variable_uses import UsedVariable
from diagnose.binary.debug_ptx import DebugPtx, comparable, readable
from diagnose.binary.line_table import Position
from diagnose.model.data_type import DataType, Member
from diagnose.model.evidence import Location
from diagnose.source.files import Span
from diagnose.source.language import Variable
from diagnose.source.naming import MOST_PADDING, Candidate
from diagnose.source.sightings import Sighting, callee_at
from diagnose.source.sources import Sources

_RESERVED = ("__", "_M_")  # members that only a standard library itself uses


def candidates(
    code: AnalysedCode, ptx: DebugPtx, sources: Sources, sightings: Sequence[Sighting]
) -> dict[Sighting, list[Candidate]]:
    """Objects of a function that the debug build cannot speak for are left out."""
    by_owner: dict[Routine, list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        by_owner[sighting.item.owner].append(sighting)
    found: dict[Sighting, list[Candidate]] = {}
    for owner, some in by_owner.items():
        wanted = [comparable(position) for one in some for position in (*one.pins, *one.others, *one.first_uses)]
        variables = variable_uses.used_variables(ptx, ptx.symbol_for(owner.defined_as), wanted)
        if variables is None:
            continue
        calls = [(comparable(code.position(call.at)), callee_at(code, call.at)) for call in owner.calls]
        variables = [used for used in variables if used.variable.name != "this"]
        given_to = {used: {line for line, callee in calls if _is_passed(used, line, callee)} for used in variables}
        for sighting in some:
            matches = (_match(ptx, sources, sighting, used, given_to[used]) for used in variables)
            found[sighting] = list(filter(None, matches))
    return found


def _is_passed(used: UsedVariable, line: Position, callee: str) -> bool:
    """Of the calls on a line, the optimised code keeps only those that were not inlined."""
    callees = used.passed.get(line, ())
    return any(not callee or readable(other) == readable(callee) for other in callees)


def _explains(used: UsedVariable, sighting: Sighting, pin: Position) -> bool:
    line = comparable(pin)
    if pin in sighting.callees:
        return _is_passed(used, line, sighting.callees[pin])
    if sighting.pins[pin] == "any":
        return line in used.loads or line in used.stores
    return line in (used.uses if used.variable.name else used.indexed)


def _match(
    ptx: DebugPtx, sources: Sources, sighting: Sighting, used: UsedVariable, given_to: set[Position]
) -> Candidate | None:
    """`given_to` are the calls of the optimised code that get the variable's address."""
    stored = used.variable
    pinned = frozenset(pin for pin in sighting.pins if _explains(used, sighting, pin))
    paths = {
        pin: _indexed_member(stored.type, used.indexed[comparable(pin)], sighting.offsets[pin])
        for pin in pinned
        if comparable(pin) in used.indexed and pin in sighting.offsets
    }
    size = stored.type.size
    fits = (
        sighting.fits(size)
        if stored.name
        else bool(pinned) and (size is None or len(sighting.span) - size < MOST_PADDING)
    )
    # The optimiser can take a variable apart, and leave in memory only what is indexed, or accessed as `volatile`.
    is_member = any(sighting.fits(member.type.size) for path in paths.values() for member in path)
    is_element = (
        bool(stored.name and pinned) and not sighting.item.needs_an_address and (size or 0) > len(sighting.span)
    )
    is_smaller = bool(paths or pinned & sighting.callees.keys()) and (size or 0) < len(sighting.span)
    lines = [comparable(position) for position in (*sighting.pins, *sighting.others, *sighting.first_uses)]
    if not (is_member or is_element or is_smaller or (fits and _is_near(used, lines))):
        return None
    missed_calls = given_to - set(map(comparable, sighting.callees))
    if pinned and len(missed_calls) >= len(pinned):  # so it is in another object, which those calls are given
        return None
    members = {pin: ".".join(part.name for part in path if part.name) for pin, path in paths.items()}
    members |= {line: member for pin, member in members.items() if (line := used.indexed_on[comparable(pin)])}
    touched = sum(
        comparable(line) in (used.stores if line in sighting.stores else used.loads) for line in sighting.others
    )
    first_uses = sum(comparable(line) in used.indexed for line in sighting.first_uses)
    score = (
        len(pinned) - len(missed_calls),
        len(paths),
        bool(stored.name),
        touched,
        fits,
        first_uses,
        size == len(sighting.span),
    )
    if not (pinned or touched or first_uses or (used.indexed and sighting.offsets)):
        return None
    variable = _variable(ptx, sources, used, min(pinned, default=()))._replace(members=members)
    return Candidate(
        variable, score, (-used.depth, stored.offset), pinned, fills=fits or is_member or is_element, call=used
    )


def _variable(ptx: DebugPtx, sources: Sources, used: UsedVariable, pin: Position) -> Variable:
    stored = used.variable
    if stored.name:
        declaration = _declaration(sources, ptx.files.get(stored.file, ""), stored.line, stored.name)
    else:  # a temporary stands on the line of its own function that uses it
        declaration = sources.location(*pin[-used.depth :][0])
    return Variable(
        name=stored.name,
        declaration=declaration,
        use=declaration,
        type=stored.type if stored.name else DataType(""),
        is_parameter=stored.is_parameter,
        used_on=frozenset([*used.uses, *filter(None, used.indexed_on.values())]),
        indexed_on=used.indexed_on,
    )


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
