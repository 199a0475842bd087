"""Name the objects of one function: from debug info where it can be had and is needed, else from the text."""

from collections import defaultdict
from collections.abc import Sequence

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.objects import FrameObject
from diagnose.source import debug_names, naming
from diagnose.source.language import Variable, VariableFinder
from diagnose.source.sources import Sources


def of(
    code: AnalysedCode, sources: Sources, finder: VariableFinder, items: Sequence[FrameObject]
) -> dict[FrameObject, list[Variable]]:
    sightings = [sighting for item in items for sighting in naming.sightings(code, item)]
    candidates = {sighting: naming.from_text(finder, sighting) for sighting in sightings}
    stated = [sighting for sighting in sightings if sighting.item.is_stated]
    if any(naming.leaves_doubt(sighting, candidates[sighting]) for sighting in stated) and sources.debug_ptx:
        for sighting, found in debug_names.candidates(sources.debug_ptx, sources, stated).items():
            # Where debug info has no variable, the object is most likely a temporary.
            sized = [candidate for candidate in candidates[sighting] if candidate.variable.type.size]
            candidates[sighting] = found or sized
    names: dict[FrameObject, list[Variable]] = defaultdict(list)
    for sighting, variable in sorted(naming.chosen(candidates).items(), key=lambda pair: _largest_first(pair[0].span)):
        names[sighting.item].append(variable)
    return names


def _largest_first(span: range) -> tuple[int, int]:
    return -len(span), span.start
