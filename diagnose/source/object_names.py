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
from diagnose.source.source_map import SourceMap


def of(code: AnalysedCode, source: SourceMap, items: Sequence[FrameObject]) -> dict[FrameObject, list[Variable]]:
    """An item that holds several variables has those that are indexed first, and then the largest."""
    if not source.has_lines:
        return {}
    seen = [sighting for item in items for sighting in sightings.of(code, source, item)]
    candidates = {sighting: text_names.candidates(code, source.finder, sighting) for sighting in seen}
    stated = [sighting for sighting in seen if sighting.item.is_stated]
    in_doubt = any(text_names.leaves_doubt(sighting, candidates[sighting]) for sighting in stated)
    if in_doubt and not source.sources.stale and (ptx := source.sources.debug_ptx):
        for sighting, found in debug_names.candidates(ptx, source.sources, stated).items():
            # Where debug info has no variable, the object is most likely a temporary.
            sized = [candidate for candidate in candidates[sighting] if candidate.variable.type.size]
            candidates[sighting] = found or sized
    chosen = naming.chosen(candidates, functools.partial(text_names.unrolled_away, code, source.finder))
    taken = {variable.declaration for variable in chosen.values()}
    names: dict[FrameObject, dict[Location, Variable]] = defaultdict(dict)
    partly_named = {one.item for one in seen if one not in chosen or chosen[one].is_unsized_parameter}
    for sighting in sorted(chosen, key=lambda one: (not one.offsets, -len(one.span), one.span.start)):
        is_lesser_part = sighting.item in partly_named and 2 * len(sighting.span) < sighting.item.size
        if is_lesser_part and chosen[sighting].type.size is None:
            continue  # it would be taken to have the size of the whole
        for variable in (chosen[sighting], *naming.sharing(candidates[sighting], chosen[sighting], taken)):
            names[sighting.item].setdefault(variable.declaration, _in_every_call(variable, candidates[sighting]))
    return {item: list(variables.values()) for item, variables in names.items()}


def _in_every_call(variable: Variable, candidates: Sequence[Candidate]) -> Variable:
    """A function that is inlined several times can have its variable in the same bytes each time."""
    copies = [one.variable for one in candidates if one.pins and one.variable.declaration == variable.declaration]
    return variable._replace(
        used_on=variable.used_on.union(*(copy.used_on for copy in copies)),
        members={line: member for copy in (*copies, variable) for line, member in copy.members.items()},
    )
