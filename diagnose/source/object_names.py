"""Name the objects of one function: from debug info where it can be had and is needed, else from the text."""

import functools
from collections import defaultdict
from collections.abc import Sequence

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.objects import FrameObject
from diagnose.model.evidence import Location
from diagnose.source import debug_names, naming, sightings, text_names
from diagnose.source.language import Variable
from diagnose.source.naming import Candidate
from diagnose.source.sightings import Sighting
from diagnose.source.source_map import SourceMap


def of(code: AnalysedCode, source: SourceMap, items: Sequence[FrameObject]) -> dict[FrameObject, list[Variable]]:
    """An item that holds several variables has those that are indexed first, then the largest with a name."""
    if not source.has_lines:
        return {}
    seen = [sighting for item in items if not item.holds_arguments for sighting in sightings.of(code, source, item)]
    candidates = _candidates(code, source, seen)
    chosen = naming.chosen(candidates, functools.partial(text_names.unrolled_away, code, source.finder))
    taken = {one.identity for seen_as, named in chosen.items() for one in candidates[seen_as] if one.variable is named}
    names: dict[FrameObject, dict[Location, Variable]] = defaultdict(dict)
    partly_named = {one.item for one in seen if one not in chosen or chosen[one].is_unsized_parameter}
    temporaries = {sighting for sighting, variable in chosen.items() if not variable.name}
    for sighting in sorted(seen, key=lambda one: (not one.offsets, one in temporaries, -len(one.span), one.span.start)):
        first = chosen.get(sighting)
        is_lesser_part = sighting.item in partly_named and 2 * len(sighting.span) < sighting.item.size
        if first and first.name and is_lesser_part and first.type.size is None:
            continue  # it would be taken to have the size of the whole
        is_from_debug_info = any(one.variable.used_on for one in candidates[sighting])
        others = naming.sharing(candidates[sighting], first, taken) if first or is_from_debug_info else []
        for variable in filter(None, (first, *others)):
            names[sighting.item].setdefault(variable.declaration, _in_every_call(variable, candidates[sighting]))
    return {item: list(variables.values()) for item, variables in names.items()}


def _candidates(code: AnalysedCode, source: SourceMap, seen: Sequence[Sighting]) -> dict[Sighting, list[Candidate]]:
    candidates = {sighting: text_names.candidates(code, source.finder, sighting) for sighting in seen}
    stated = [sighting for sighting in seen if sighting.item.is_stated]
    in_doubt = any(text_names.leaves_doubt(sighting, candidates[sighting]) for sighting in stated)
    if in_doubt and not source.sources.stale and (ptx := source.sources.debug_ptx):
        for sighting, found in debug_names.candidates(code, ptx, source.sources, stated).items():
            in_text = candidates[sighting]
            sized = [candidate for candidate in in_text if candidate.variable.type.size]
            candidates[sighting] = [_as_returned(source, sighting, one, in_text) for one in found] or sized
    return candidates


def _as_returned(source: SourceMap, sighting: Sighting, found: Candidate, in_text: Sequence[Candidate]) -> Candidate:
    """A local that its function returns is built in the caller's temporary, on the line that declares it."""
    temporary = found.variable
    if temporary.name or not sighting.offsets:
        return found
    lines = {(source.sources.shown(file), line) for chain in temporary.used_on for file, line in chain[:-1]}
    own = [one.variable for one in in_text if one.pins == found.pins and not one.variable.is_parameter]
    built = [one for one in own if (one.declaration.file, one.declaration.line) in lines]
    is_inner = len(built) == 1 and built[0].declaration.line != temporary.declaration.line
    return found._replace(variable=built[0]._replace(used_on=temporary.used_on)) if is_inner else found


def _in_every_call(variable: Variable, candidates: Sequence[Candidate]) -> Variable:
    """A function that is inlined several times can have its variable in the same bytes each time."""
    copies = [one.variable for one in candidates if one.pins and one.variable.declaration == variable.declaration]
    return variable._replace(
        used_on=variable.used_on.union(*(copy.used_on for copy in copies)),
        indexed_on={line: added for copy in (*copies, variable) for line, added in copy.indexed_on.items()},
        members={line: member for copy in (*copies, variable) for line, member in copy.members.items()},
    )
