"""The variables that the source text has at an object's lines."""

from collections import Counter
from collections.abc import Iterator, Sequence

from diagnose.analysis.code import AnalysedCode
from diagnose.binary.line_table import Position
from diagnose.model import names
from diagnose.model.evidence import Location
from diagnose.source.language import Use, Variable, VariableFinder
from diagnose.source.naming import Candidate
from diagnose.source.sightings import Sighting


def candidates(code: AnalysedCode, finder: VariableFinder, sighting: Sighting) -> list[Candidate]:
    """Return the variables that the pinning lines name, but for those whose size is known not to fit.

    One with no size to check must have a reason to be in memory, on lines that can hide no other.
    """
    named = _named_by_line(finder, sighting)
    found = {declaration: variable for some in named.values() for declaration, variable in some.items()}
    touches = Counter[Location]()
    for position in sighting.others if len(found) > 1 else ():
        touches.update(list(_mentioned(finder, position, "any", sighting)))
    is_unchecked = any(variable.type.size is None for variable in found.values())
    in_registers = unrolled_away(code, finder, sighting) if is_unchecked else set()
    result = []
    for declaration, variable in found.items():
        pins = frozenset(position for position, some in named.items() if declaration in some)
        is_sized = variable.type.size is not None
        may_be_another = all(sighting.pins.get(pin) != "passed" and finder.may_hide_one(pin) for pin in pins)
        if not is_sized and (declaration in in_registers or may_be_another):
            continue
        votes = len(pins) + touches[declaration]
        is_storage = not variable.is_unsized_parameter
        score = variable.type.is_volatile, not variable.is_plain_value, is_sized, is_storage, votes
        result.append(Candidate(variable, score, (declaration.line, declaration.column or 0), pins))
    unexplained = [position for position, use in sighting.pins.items() if use == "indexed" and not named.get(position)]
    return [*result, *_smaller_arrays(code, finder, sighting, unexplained)] if result else []


def _named_by_line(finder: VariableFinder, sighting: Sighting) -> dict[Position, dict[Location, Variable]]:
    named: dict[Position, dict[Location, Variable]] = {}
    for position, use in sighting.pins.items():
        named[position] = _mentioned(finder, position, use, sighting)
        if callee := sighting.callees.get(position):
            named[position] = _given_to(callee, named[position]) or named[position]
        if not named[position] and use == "indexed":  # an index can hide in a macro or an operator
            mentioned = _mentioned(finder, position, "chosen", sighting)
            if not all(one.type.is_array or one.is_parameter for one in mentioned.values()):  # a struct may be it
                mentioned = {at: one for at, one in mentioned.items() if one.type.size}
            named[position] = {at: one for at, one in mentioned.items() if one.type.is_array or one.type.size}
    if not any(named.values()):
        named = {position: _mentioned(finder, position, "indexed", sighting) for position in sighting.first_uses}
    if not any(named.values()) and not sighting.item.needs_an_address:
        for position in sighting.others:
            mentioned = _mentioned(finder, position, "any", sighting)
            named[position] = {at: one for at, one in mentioned.items() if one.type.size}
    return named


def _given_to(callee: str, variables: dict[Location, Variable]) -> dict[Location, Variable]:
    """The other calls on the line were inlined."""
    name = names.own_name(names.demangle(callee))

    def call_of(use: Location) -> str:
        return (use.text or "")[(use.column or 1) - 1 :].partition("(")[0]

    return {declaration: variable for declaration, variable in variables.items() if name in call_of(variable.use)}


def _smaller_arrays(
    code: AnalysedCode, finder: VariableFinder, sighting: Sighting, positions: Sequence[Position]
) -> Iterator[Candidate]:
    """These can use a part of the object's bytes, while the variable that fills it is dead."""
    for position in positions:
        for variable in _indexed_on(finder, position):
            is_smaller = variable.type.is_array and 0 < (variable.type.size or 0) < len(sighting.span)
            if is_smaller and variable.declaration not in unrolled_away(code, finder, sighting):
                yield Candidate(variable, (), (), frozenset([position]), fills=False)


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
    if variable.type.size is None and use == "chosen" and variable.use == variable.declaration:
        return False  # it is what takes the address
    # A number lives in memory only for a reason that the source shows, or as an argument that is a reference.
    return not variable.is_plain_value or (use == "passed" and variable.type.size is not None)


def leaves_doubt(sighting: Sighting, found: Sequence[Candidate]) -> bool:
    """The text settles only an array or a `volatile` of the right size, that has no rival and is on all the lines."""
    if len(found) != 1:
        return True
    if any(use == "indexed" and len(pin) > 1 for pin, use in sighting.pins.items()) and _only_dereferences(found[0]):
        return True  # the index is on a line of some caller
    kind = found[0].variable.type
    has_no_members = kind.is_array or kind.is_volatile
    return not (has_no_members and sighting.fits(kind.size) and found[0].pins == sighting.pins.keys())


def _only_dereferences(candidate: Candidate) -> bool:
    return "[" not in (candidate.variable.use.text or "")


def unrolled_away(code: AnalysedCode, finder: VariableFinder, sighting: Sighting) -> set[Location]:
    """Return the declarations that its lines index only by constants, or the counters of loops that are gone."""
    latches = (latch for block in code.flow.blocks if block.loop for latch in block.loop.latches)
    rolled = {position[0][1] for latch in latches if (position := code.position(latch.end - 1))}
    indexing = [position for position, use in sighting.pins.items() if use == "indexed"]
    if len(indexing) < len(sighting.pins):  # it has another reason to be in memory
        return set()
    uses = [use for position in indexing for use in _indexed_on(finder, position)]
    varying = {use.declaration for use in uses if use.counted_by is None or use.counted_by & rolled}
    return {use.declaration for use in uses} - varying


def _indexed_on(finder: VariableFinder, position: Position) -> list[Variable]:
    return next(filter(None, (finder.on(position[start:], "indexed") for start in range(len(position)))), [])
