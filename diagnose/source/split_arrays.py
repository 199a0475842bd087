"""Put an array together again that the optimiser has split.

One that is accessed as `volatile`, but only at constant indices, becomes an object an element in the PTX.
"""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence

from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.objects import FrameObject
from diagnose.model.evidence import Location
from diagnose.source.language import Variable
from diagnose.source.source_map import SourceMap

_LARGEST_ELEMENT = 16


def rejoined(code: AnalysedCode, source: SourceMap, items: list[FrameObject]) -> list[FrameObject]:
    found = []
    for _, (first, *others) in itertools.groupby(items, lambda item: _array_of(code, source, item) or item):
        found.append(first)
        for item in others:
            start = found[-1].spans[0].start
            if item.owner is found[-1].owner and item.spans[0].start == found[-1].spans[0].stop:
                found[-1].absorb(item)
                found[-1].spans = [range(start, item.spans[0].stop)]
            else:
                found.append(item)
    return found


def joined_by_name(items: list[FrameObject], names: Mapping[FrameObject, Sequence[Variable]]) -> list[FrameObject]:
    """Debug info names each element for its array, also behind a macro or a pointer."""
    found: dict[object, FrameObject] = {}
    for item in items:
        variables = names.get(item, ())
        is_stated = len(variables) == 1 and bool(variables[0].used_on)
        is_element = is_stated and not item.needs_an_address and item.size < (variables[0].type.size or 0)
        first = found.setdefault((variables[0].declaration, min(variables[0].used_on)) if is_element else item, item)
        if first is not item:
            first.absorb(item)
    return list(found.values())


def _array_of(code: AnalysedCode, source: SourceMap, item: FrameObject) -> Location | None:
    """Return the declaration of the array that more of an element's accesses name than any other variable."""
    if item.needs_an_address or not item.is_stated or len(item.spans) > 1 or item.size > _LARGEST_ELEMENT:
        return None
    votes = Counter[tuple[Location, bool]]()
    # Neighbouring stores are often merged, and then have the line of one of them.
    for access in [access for access in item.accesses if not access.is_store] or item.accesses:
        named = (one for one in source.finder.on(code.position(access.at), "any") if not one.is_plain_value)
        votes.update({(variable.declaration, variable.type.is_array) for variable in named})
    most = [variable for variable, count in votes.items() if count == max(votes.values())]
    if len(most) != 1:
        return None
    declaration, is_array = most[0]
    return declaration if is_array else None
