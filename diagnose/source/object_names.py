"""Name the objects of one function: from debug info where it can be had and is needed, else from the text."""

import functools
from collections import defaultdict
from collections.abc import Sequence

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.objects import FrameObject
from diagnose.model.evidence import Location
from diagnose.source import debug_names, naming
from diagnose.source.language import Variable, VariableFinder
from diagnose.source.sources import Sources


def of(
    code: AnalysedCode, sources: Sources, finder: VariableFinder, items: Sequence[FrameObject]
) -> dict[FrameObject, list[Variable]]:
    """An item that holds several variables has the largest first."""
    sightings = [sighting for item in items for sighting in naming.sightings(code, item)]
    candidates = {sighting: naming.from_text(finder, sighting) for sighting in sightings}
    stated = [sighting for sighting in sightings if sighting.item.is_stated]
    if any(naming.leaves_doubt(sighting, candidates[sighting]) for sighting in stated) and sources.debug_ptx:
        for sighting, found in debug_names.candidates(sources.debug_ptx, sources, stated).items():
            # Where debug info has no variable, the object is most likely a temporary.
            sized = [candidate for candidate in candidates[sighting] if candidate.variable.type.size]
            candidates[sighting] = found or sized
    chosen = naming.chosen(candidates, functools.partial(naming.unrolled_away, code, finder))
    names: dict[FrameObject, dict[Location, Variable]] = defaultdict(dict)
    for sighting in sorted(chosen, key=lambda sighting: (-len(sighting.span), sighting.span.start)):
        names[sighting.item].setdefault(chosen[sighting].declaration, chosen[sighting])
    return {item: list(variables.values()) for item, variables in names.items()}
