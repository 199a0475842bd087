"""Match the objects of optimised code to the variables of a debug build, by the lines that use them and by size."""

import re
from collections import defaultdict
from collections.abc import Sequence

from diagnose.analysis import variable_uses
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Routine
from diagnose.analysis.variable_uses import UsedVariable
from diagnose.binary.debug_ptx import DebugPtx, comparable
from diagnose.model.data_type import DataType
from diagnose.model.evidence import Location
from diagnose.source.debug_match import Match, is_passed
from diagnose.source.files import Span
from diagnose.source.language import Variable
from diagnose.source.naming import Candidate
from diagnose.source.sightings import Sighting, callee_at
from diagnose.source.sources import Sources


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
        calls = [(comparable(code.position(call.at)), callee_at(code, call.at)) for call in owner.calls]
        variables = variable_uses.used_variables(ptx, ptx.symbol_for(owner.defined_as), wanted, calls)
        if variables is None:
            continue
        variables = [used for used in variables if used.variable.name != "this"]
        given_to = {used: {line for line, callee in calls if is_passed(used, line, callee)} for used in variables}
        for sighting in some:
            matches = {used: Match(sighting, used, given_to[used]) for used in variables}
            found[sighting] = [_candidate(ptx, sources, used, one) for used, one in matches.items() if one.is_possible]
    return found


def _candidate(ptx: DebugPtx, sources: Sources, used: UsedVariable, match: Match) -> Candidate:
    stored = used.variable
    if stored.name:
        declaration = _declaration(sources, ptx.files.get(stored.file, ""), stored.line, stored.name)
    else:  # a temporary stands on the line of its own function that uses it
        declaration = sources.location(*min(match.pins)[-used.depth :][0])
    variable = Variable(
        name=stored.name,
        declaration=declaration,
        use=declaration,
        type=stored.type if stored.name else DataType(""),
        is_parameter=stored.is_parameter,
        used_on=frozenset([*used.uses, *filter(None, used.indexed_on.values())]),
        members=match.members,
        indexed_on=used.indexed_on,
    )
    return Candidate(variable, match.score, (-used.depth, stored.offset), match.pins, fills=match.fills, call=used)


def _declaration(sources: Sources, recorded: str, line: int, name: str) -> Location:
    whole = sources.location(recorded, line)
    found = re.search(rf"\b{re.escape(name)}\b", whole.text or "")
    return sources.location_of(recorded, Span(line, *found.span())) if found else whole
