"""Choose the variable behind each object, among those that debug info or the source text has at its lines."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from diagnose.analysis import objects
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.objects import FrameObject
from diagnose.binary.line_table import Position
from diagnose.model.evidence import Location
from diagnose.source.language import Use, Variable, VariableFinder

_MOST_LINES = 24  # of each kind, that are searched for one object


@dataclass(eq=False)
class Sighting:
    """What the code shows of one object."""

    item: FrameObject
    span: range  # an item that a pointer chooses in has several
    pins: dict[Position, Use]  # the lines that keep it in memory
    others: list[Position]

    def fits(self, size: int | None) -> bool:
        """The optimiser can take a variable apart, so that it fills several spans."""
        padding = self.item.alignment
        if size is None or padding is None:
            return size is not None and size <= self.item.size
        return any(0 <= room - size < padding for room in (len(self.span), self.item.size))


class Candidate(NamedTuple):
    variable: Variable
    score: tuple[int, ...]
    order: tuple[int, ...]  # in which the compiler lays out variables that are alike


def sightings(code: AnalysedCode, item: FrameObject) -> Iterator[Sighting]:
    for span in item.spans:
        pins: dict[int, Use] = {}
        others = []
        for escape in item.escapes:
            if len(item.spans) == 1 or any(offset in span for _, offset in escape.pointer.places):
                pins[escape.at] = "passed" if escape.at in code.flow.calls else "chosen"
        for access in item.accesses:
            if access.pointer and access.pointer.chosen and any(at in span for _, at in access.pointer.places):
                pins[access.at] = "chosen"
            elif len(item.spans) > 1 and access.offset not in span:
                continue
            elif access.pointer and access.pointer.varies:
                pins[access.at] = "indexed"
            else:
                others.append(access.at)
        if not item.escapes:
            pins |= dict.fromkeys(objects.calls_to_users(code, item), "passed")
        if not pins:
            pins = dict.fromkeys(others, "any")
        owner = item.owner
        pinned = {code.position(at): use for at, use in pins.items() if owner.holds(at)}
        touched = dict.fromkeys(code.position(at) for at in others if owner.holds(at))
        pinned.pop((), None)
        touched.pop((), None)
        yield Sighting(item, span, dict(list(pinned.items())[:_MOST_LINES]), list(touched)[:_MOST_LINES])


def _mentioned(finder: VariableFinder, position: Position, use: Use, sighting: Sighting) -> dict[Location, Variable]:
    """The innermost function may be a constructor or an operator that no line calls by name."""
    for start in range(len(position)):
        found = [variable for variable in finder.on(position[start:], use) if _can_be(variable, use, sighting)]
        if found:
            return {variable.declaration: variable for variable in found}
    return {}


def _can_be(variable: Variable, use: Use, sighting: Sighting) -> bool:
    if variable.type.size is not None and not sighting.fits(variable.type.size):
        return False
    # A number lives in memory only for a reason that the source shows, or as an argument that is a reference.
    return not variable.is_plain_value or (use == "passed" and variable.type.size is not None)


def from_text(finder: VariableFinder, sighting: Sighting) -> list[Candidate]:
    """Return the variables that the pinning lines name, but for those whose size is known not to fit."""
    found: dict[Location, Variable] = {}
    votes = Counter[Location]()
    for position, use in sighting.pins.items():
        named = _mentioned(finder, position, use, sighting)
        if not named and use == "indexed":  # an index can hide in a macro or an operator
            named = _mentioned(finder, position, "chosen", sighting)
        found = named | found
        votes.update(list(named))
    for position in sighting.others if len(found) > 1 else ():
        votes.update(list(_mentioned(finder, position, "any", sighting)))
    candidates = []
    for declaration, variable in found.items():
        score = variable.type.is_volatile, not variable.is_plain_value, bool(variable.type.size), votes[declaration]
        candidates.append(Candidate(variable, score, (declaration.line, declaration.column or 0)))
    return candidates


def leaves_doubt(sighting: Sighting, candidates: Sequence[Candidate]) -> bool:
    """The text settles only an array or a number of the right size, that has no rival and is on all the lines."""
    if len(candidates) != 1:
        return True
    variable, score, _ = candidates[0]
    is_whole = variable.type.is_array or variable.type.is_volatile
    return not (is_whole and sighting.fits(variable.type.size) and score[-1] == len(sighting.pins))


def unrolled_away(code: AnalysedCode, finder: VariableFinder, sighting: Sighting) -> set[Location]:
    """Return the declarations that its lines index only by the counters of loops that are gone from the code."""
    latches = (latch for block in code.flow.blocks if block.loop for latch in block.loop.latches)
    rolled = {position[0][1] for latch in latches if (position := code.position(latch.end - 1))}
    uses = [use for position in sighting.pins for use in finder.on(position, "indexed")]
    varying = {use.declaration for use in uses if not use.counted_by or use.counted_by & rolled}
    return {use.declaration for use in uses} - varying


def chosen(
    candidates: Mapping[Sighting, Sequence[Candidate]], unlikely: Callable[[Sighting], set[Location]]
) -> dict[Sighting, Variable]:
    """Take the best for each object. Variables that are equally good for as many objects go to them in order."""
    best = {sighting: _best(some) for sighting, some in candidates.items() if some}
    taken = {variables[0].declaration for variables in best.values() if len(variables) == 1}
    rivals: dict[tuple[Location, ...], list[Sighting]] = defaultdict(list)
    for sighting, variables in best.items():
        if len(variables) > 1:
            best[sighting] = [variable for variable in variables if variable.declaration not in taken]
        rivals[tuple(variable.declaration for variable in best[sighting])].append(sighting)
    result = {}
    for group in rivals.values():
        left_out = unlikely(group[0]) if len(best[group[0]]) > len(group) else set()
        for number, sighting in enumerate(sorted(group, key=lambda sighting: sighting.span.start)):
            variables = [variable for variable in best[sighting] if variable.declaration not in left_out]
            if len(variables) == 1:
                result[sighting] = variables[0]
            elif len(variables) == len(group):
                result[sighting] = variables[number]
    return result


def _best(candidates: Sequence[Candidate]) -> list[Variable]:
    top = max(candidate.score for candidate in candidates)
    ordered = sorted((candidate for candidate in candidates if candidate.score == top), key=lambda c: c.order)
    return list({candidate.variable.declaration: candidate.variable for candidate in ordered}.values())
