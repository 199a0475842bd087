"""From the instructions of one function to the user's lines and variables, whatever the language."""

import functools

from diagnose.analysis.code import AnalysedCode
from diagnose.binary.line_table import Position
from diagnose.model import names
from diagnose.model.evidence import Limiter, Location
from diagnose.source import languages, line_records, staleness
from diagnose.source.language import Outline, SourceLoop, VariableFinder
from diagnose.source.sources import Sources, is_toolkit_header


class SourceMap:
    def __init__(self, code: AnalysedCode, sources: Sources) -> None:
        self._code = code
        self.sources = sources
        if code.opening:
            sources.take_text_for(code.opening[0])
        self.language = languages.of(code, sources)
        self.has_lines = any(code.section.positions)
        self._users: dict[Position, tuple[str, int]] = {}
        self._assigned: dict[tuple[str, int], str | None] = {}
        for recorded in staleness.stale_files(code, sources, self.language):
            sources.stale.add(recorded)
        if self.language.writes_false_lines:
            code.section.positions = line_records.mended(code, self.outline)

    def is_library(self, recorded: str) -> bool:
        return self.language.is_library(recorded, self._code, self.sources)

    def users_line(self, index: int) -> tuple[str, int] | None:
        """Walk an inline chain out of library headers. A kernel that is all library leaves only the toolkit's."""
        position = self._code.position(index) if self.has_lines else ()
        return self.users_place(position) if position else None

    def users_place(self, position: Position) -> tuple[str, int]:
        if position not in self._users:
            own = (place for place in position if not self.is_library(place[0]))
            outside_toolkit = (place for place in position if not is_toolkit_header(place[0]))
            self._users[position] = next(own, None) or next(outside_toolkit, position[-1])
        return self._users[position]

    def shown_line(self, index: int) -> tuple[str, int] | None:
        """Return the user's line of an instruction, with the path as a report shows it."""
        place = self.users_line(index)
        return (self.sources.shown(place[0]), place[1]) if place else None

    def location(self, index: int) -> Location | None:
        place = self.users_line(index)
        return self.expression_at(place) if place else None

    def expression_at(self, place: tuple[str, int]) -> Location:
        outline = self.outline(place[0])
        span = outline.expression_on(place[1]) if outline else None
        return self.sources.location_of(place[0], span) if span else self.sources.location(*place)

    def inline_chain(self, index: int) -> list[Location]:
        position = self._code.position(index)
        return [self.sources.location(*place) for place in position] if len(position) > 1 else []

    def definition(self, name: str, index: int) -> Location | None:
        """Find a function by name in the file of instruction `index`."""
        position = self._code.section.positions[index]
        if not position:
            return None
        recorded, line = position[-1]
        outline = self.outline(recorded)
        span = outline.definition_of(names.own_name(name), line) if outline else None
        return self.sources.location_of(recorded, span) if span else None

    def assigned_by(self, index: int) -> str | None:
        """Return the variable that the user's line of an instruction sets."""
        place = self.users_line(index)
        if place is None or self.is_library(place[0]):
            return None
        if place not in self._assigned:
            outline = self.outline(place[0])
            self._assigned[place] = outline.assigned_on(place[1]) if outline else None
        return self._assigned[place]

    def loops_around(self, index: int) -> list[tuple[str, SourceLoop]]:
        """Return the source loops along an instruction's inline chain, outermost first, each with its file."""
        found = []
        for recorded, line in reversed(self._code.position(index)):
            if not self.is_library(recorded) and (outline := self.outline(recorded)):
                found += [(recorded, loop) for loop in outline.source_loops(line)]
        return found

    def limit(self, limiter: Limiter) -> Location | None:
        """Find what sets a register limit in the kernel's heading."""
        if not self._code.opening:
            return None
        recorded, line = self._code.opening
        outline = self.outline(recorded)
        span = outline.limit_of(limiter, line) if outline else None
        return self.sources.location_of(recorded, span) if span else None

    def outline(self, recorded: str) -> Outline | None:
        file = self.sources.file(recorded)
        return self.language.outline(file) if file else None

    @functools.cached_property
    def finder(self) -> VariableFinder:
        return self.language.variable_finder(self.sources)
