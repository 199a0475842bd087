"""How well one variable of a debug build accounts for one object of the optimised code."""

import itertools

from diagnose.analysis.variable_uses import UsedVariable
from diagnose.binary.debug_ptx import comparable, readable
from diagnose.binary.line_table import Position
from diagnose.model.data_type import DataType, Member
from diagnose.source.naming import MOST_PADDING
from diagnose.source.sightings import Sighting

_RESERVED = ("__", "_M_")  # members that only a standard library itself uses


def is_passed(used: UsedVariable, line: Position, callee: str) -> bool:
    """Of the calls on a line, the optimised code keeps only those that were not inlined."""
    return any(not callee or readable(other) == readable(callee) for other in used.passed.get(line, ()))


class Match:
    def __init__(self, sighting: Sighting, used: UsedVariable, given_to: set[Position]) -> None:
        """`given_to` are the calls of the optimised code that get the variable's address."""
        self._sighting = sighting
        self._used = used
        self._size = used.variable.type.size or 0
        self.pins = frozenset(filter(self._explains, sighting.pins))
        self._paths = {
            pin: _indexed_member(used.variable.type, used.indexed[comparable(pin)], sighting.offsets[pin])
            for pin in self.pins
            if comparable(pin) in used.indexed and pin in sighting.offsets
        }
        self._missed_calls = len(given_to.difference(map(comparable, sighting.callees)))
        self._accesses = sum(map(self._makes_access, sighting.others))
        self._first_uses = sum(comparable(line) in used.indexed for line in sighting.first_uses)

    def _explains(self, pin: Position) -> bool:
        used = self._used
        line = comparable(pin)
        if pin in self._sighting.callees:
            return is_passed(used, line, self._sighting.callees[pin])
        if self._sighting.pins[pin] == "any":
            return line in used.loads or line in used.stores
        return line in (used.uses if used.variable.name and self._sighting.pins[pin] == "chosen" else used.indexed)

    def _makes_access(self, line: Position) -> bool:
        return comparable(line) in (self._used.stores if line in self._sighting.stores else self._used.loads)

    @property
    def is_possible(self) -> bool:
        if self.pins and self._missed_calls >= len(self.pins):  # so it is in the object that those calls are given
            return False
        if self._sighting.offsets and not self._used.indexed and not self.pins:
            return False
        # A load that is moved out of a loop has lost its line.
        are_both_indexed = self._used.indexed and self._sighting.offsets
        if not (self.pins or self._accesses or self._first_uses or are_both_indexed):
            return False
        return self._is_part or self._takes_turns or (self._fits and self._is_near)

    @property
    def fills(self) -> bool:
        return self._fits or self._is_part

    @property
    def score(self) -> tuple[int, ...]:
        has_name = bool(self._used.variable.name)
        has_no_padding = self._size == len(self._sighting.span)
        pins = len(self.pins) - self._missed_calls
        return pins, len(self._paths), self._accesses, has_name, self._fits, self._first_uses, has_no_padding

    @property
    def members(self) -> dict[Position, str]:
        """The member that is indexed, by the line of the access and by the line of the index."""
        found = {}
        for pin, path in self._paths.items():
            for line in filter(None, (pin, self._used.indexed_on[comparable(pin)])):
                found[line] = ".".join(member.name for member in path if member.name)
        return found

    @property
    def _fits(self) -> bool:
        if self._used.variable.name:
            return self._sighting.fits(self._used.variable.type.size)
        return bool(self.pins) and (not self._size or len(self._sighting.span) - self._size < MOST_PADDING)

    @property
    def _is_part(self) -> bool:
        """The optimiser can take a variable apart, and leave in memory only what is indexed or `volatile`."""
        if any(self._sighting.fits(member.type.size) for path in self._paths.values() for member in path):
            return True
        is_larger = bool(self._used.variable.name) and self._size > len(self._sighting.span)
        return is_larger and bool(self.pins) and not self._sighting.item.needs_an_address

    @property
    def _takes_turns(self) -> bool:
        """A smaller variable can use the object's bytes while the one that fills it is dead."""
        needs_address = bool(self._paths) or not self.pins.isdisjoint(self._sighting.callees)
        return needs_address and self._size < len(self._sighting.span)

    @property
    def _is_near(self) -> bool:
        """Accesses are moved and merged, so they need only come from a line of its own function that uses it."""
        sighting = self._sighting
        depth = self._used.depth
        own = {use[-depth:] for use in self._used.uses}
        return any(
            comparable(line)[-depth:] in own for line in (*sighting.pins, *sighting.others, *sighting.first_uses)
        )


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
