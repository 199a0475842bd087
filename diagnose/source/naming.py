"""Choose the variable behind each object, among those that debug info or the source text has at its lines."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from diagnose.binary.line_table import Position
from diagnose.model.evidence import Location
from diagnose.source.language import Variable
from diagnose.source.sightings import Sighting

MOST_PADDING = 16


class Candidate(NamedTuple):
    variable: Variable
    score: tuple[int, ...]
    order: tuple[int, ...]  # in which the compiler lays out variables that are alike
    pins: frozenset[Position]  # those of the object's that it explains
    fills: bool = True  # else it can only share the object's bytes with a larger variable
    call: object = None  # each call of an inlined function has variables of its own, which debug info tells apart

    @property
    def is_checked(self) -> bool:
        """Whether it is known to fit, by its size or by debug info."""
        return bool(self.variable.type.size or self.variable.used_on)

    @property
    def identity(self) -> object:
        return self.variable.declaration, self.call


def chosen(
    candidates: Mapping[Sighting, Sequence[Candidate]], unlikely: Callable[[Sighting], set[Location]]
) -> dict[Sighting, Variable]:
    """Take the best for each object. Variables that are equally good for as many objects go to them in order."""
    best = {sighting: _best(some) for sighting, some in candidates.items()}
    settled = {some[0].identity for some in best.values() if len(some) == 1}
    rivals: dict[object, list[Sighting]] = defaultdict(list)
    for sighting, some in best.items():
        if len(some) > 1:
            best[sighting] = some = [one for one in some if one.identity not in settled]
        rivals[tuple(one.identity for one in some)].append(sighting)
    result = {}
    for group in rivals.values():
        left_out = unlikely(group[0]) if len(best[group[0]]) > len(group) else set()
        for number, sighting in enumerate(sorted(group, key=lambda sighting: sighting.span.start)):
            variables = [one.variable for one in best[sighting] if one.variable.declaration not in left_out]
            if len(variables) == 1 or (variables and _can_go_in_order(variables, group)):
                result[sighting] = variables[number % len(variables)]
    return _without_contradictions(result)


def _can_go_in_order(variables: Sequence[Variable], group: Sequence[Sighting]) -> bool:
    """One line may call their function several times. Variables of unknown size are alike only if their objects are."""
    if all(variable.type.size is not None for variable in variables):
        return len(group) % len(variables) == 0
    return len(group) == len(variables) and len({len(sighting.span) for sighting in group}) == 1


def _without_contradictions(names: dict[Sighting, Variable]) -> dict[Sighting, Variable]:
    """A variable is not two arguments on one line, nor, if its size is unknown, objects of different sizes."""

    def is_contradicted(sighting: Sighting, variable: Variable) -> bool:
        alike = [other for other, named in names.items() if named.declaration == variable.declaration]
        if sighting.callees and not variable.used_on and sum(other.pins == sighting.pins for other in alike) > 1:
            return True
        sizes = (len(other.span) for other in alike)
        return (
            bool(variable.name)
            and variable.type.size is None
            and any(abs(size - len(sighting.span)) >= MOST_PADDING for size in sizes)
        )

    return {sighting: variable for sighting, variable in names.items() if not is_contradicted(sighting, variable)}


def _best(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Two that are pinned on different lines are no rivals: they take turns at the same bytes."""
    filling = sorted((candidate for candidate in candidates if candidate.fills), key=lambda candidate: candidate.order)
    if not filling:
        return []
    first = max(filling, key=lambda candidate: candidate.score)
    others = (one for one in filling if one.variable.type.is_array and first.pins.isdisjoint(one.pins))
    if not first.is_checked and any(others):
        return []  # with no size to go by, the object may be either of them, or both in turn
    equals = [one for one in filling if one.score == first.score and (one.pins & first.pins or not one.pins)]
    return list({candidate.variable.declaration: candidate for candidate in equals}.values())


def sharing(candidates: Sequence[Candidate], first: Variable | None, taken: set[object]) -> list[Variable]:
    """Return the variables that use an object's bytes at other times than `first`, by the pins that are left over."""
    found = []
    explained = {
        pin for one in candidates if first and one.variable.declaration == first.declaration for pin in one.pins
    }
    left = [one for one in candidates if one.pins and one.is_checked and one.identity not in taken]
    while left := [one for one in left if explained.isdisjoint(one.pins)]:
        best = max(left, key=lambda one: one.score)
        rivals = [one for one in left if one.score == best.score and one.pins & best.pins]
        if len({one.variable.declaration for one in rivals}) == 1:
            found.append(best.variable)
        explained |= best.pins
    return found
