"""What every cause works from, and how a set of accesses becomes a finding."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from diagnose import model
from diagnose.analysis import frame, objects, roles
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.flow import Loop, Routine
from diagnose.analysis.origins import Tracer
from diagnose.analysis.roles import StackAccess
from diagnose.causes import cost
from diagnose.model import CAUSE_OF, Access, Evidence, Finding, FrameRange, Location, names
from diagnose.sass.listing import Position
from diagnose.source.sources import Sources

if TYPE_CHECKING:
    from diagnose.source.variables import Finder, Use, Variable

_COLD_REASONS = {
    "math-slow-path": "slow-path",
    "address-space-dispatch": "dispatch",
    "unused-frame": "unused",
    "printf": "printf",
}
_TRIFLE = 5  # stores a thread; samples/compiler_choice.cu, at twice this, is measurably slower
_MOST_LINES = 24  # that are searched for a variable's name


class Case:
    def __init__(self, code: AnalysedCode, sources: Sources) -> None:
        self.code, self.sources = code, sources
        self.layout = frame.Layout(code)
        self.frequency = cost.Frequency(code)
        self.has_lines = any(code.section.positions)

    @functools.cached_property
    def tracer(self) -> Tracer:
        return Tracer(self.code, self.layout)

    def name_of(self, routine: Routine) -> str:
        if not routine.symbol:
            return f"the function at {self.code.section.addresses[routine.start]:#x}"
        return names.shorten(names.demangle(routine.symbol))

    def blame(self, index: int) -> Location | None:
        return self.sources.blame(self.code.position(index))

    def hottest(self, accesses: Iterable[StackAccess]) -> list[StackAccess]:
        """Sort by how often they run; among equals, loads first."""
        return sorted(accesses, key=lambda t: (-self.frequency.of(self.code.flow.block_at(t.at)), t.is_store, t.at))

    def positions(self, indices: Iterable[int]) -> list[Position]:
        return [position for position in dict.fromkeys(map(self.code.position, indices)) if position][:_MOST_LINES]

    def variables(
        self, keys: Iterable[int], use: "Use", item: objects.FrameObject, *, by_counter: bool = False
    ) -> "list[Variable]":
        if not self.has_lines:
            return []
        return self._finder.best(
            self.positions(keys), use, self.positions(t.at for t in item.accesses), item.size, by_counter
        )

    def only_variable_indexed_by(self, index: int) -> Location | None:
        position = self.code.position(index)
        named = {variable.declaration for variable in self._finder.on(position, "indexed")} if position else set()
        return named.pop() if len(named) == 1 else None

    @functools.cached_property
    def _finder(self) -> "Finder":
        from diagnose.source.variables import Finder

        return Finder(self.sources)

    def describe_loop(self, loop: Loop) -> model.Loop:
        latch = max(loop.latches, key=lambda block: block.end)
        address = self.code.section.addresses[loop.header.start]
        depth = len(self.frequency.loops_around(loop.header))
        return model.Loop(address, depth, self.frequency.trips(loop), self.blame(latch.end - 1))

    def finding(
        self,
        reason: str,
        accesses: list[StackAccess],
        blamed: int | None,
        *,
        item: objects.FrameObject | None = None,
        variables: "list[Variable] | None" = None,
        evidence: Evidence | None = None,
        divergent: bool = False,
    ) -> Finding:
        """Build a finding that blames the line of instruction `blamed`, or the use of its variable."""
        flow, evidence = self.code.flow, evidence or Evidence()
        finding = Finding(CAUSE_OF[reason], reason, evidence=evidence)
        if blamed is not None:
            finding.location = self.blame(blamed)
            evidence.address, evidence.instruction = (
                self.code.section.addresses[blamed],
                flow.operations[blamed].compact_text,
            )
            position = self.code.position(blamed)
            evidence.inline_chain = [self.sources.location(*place) for place in position] if position[1:] else []
        if variables:
            self._name(finding, variables, item.size if item else 0)
        hottest, most_runs, total, all_failing = None, -1.0, 0.0, bool(accesses)
        for access in accesses:
            block = flow.block_at(access.at)
            runs, loops = self.frequency.of(block), self.frequency.loops_around(block)
            finding.accesses.append(self._access(access, len(loops)))
            if loops and runs > most_runs:
                hottest, most_runs = loops[0], runs
            scatter = cost.DIVERGENT if divergent and access.pointer and access.pointer.varies else 1
            total += runs * cost.weight(access.size, access.is_store) * scatter
            all_failing = all_failing and self.frequency.is_failing(block)
        evidence.loop = evidence.loop or (self.describe_loop(hottest) if hottest else None)
        evidence.cold = _COLD_REASONS.get(reason) or ("failing-check" if all_failing else None)
        finding.cost = round(total * (cost.COLD if reason in _COLD_REASONS else 1), 3)
        runs_once = self.code.facts.is_kernel and accesses and finding.cost <= _TRIFLE and not evidence.loop
        evidence.cold = evidence.cold or ("trifle" if runs_once and finding.cause == "spill" else None)
        finding.harmless = evidence.cold is not None
        finding.frame_ranges = self._ranges(accesses, item)
        finding.bytes = sum(part.end - part.start for part in finding.frame_ranges)
        return finding

    def _name(self, finding: Finding, variables: "list[Variable]", size: int) -> None:
        first, evidence = variables[0], finding.evidence
        evidence.variables = [variable.name for variable in variables]
        # Several equally likely names are listed, not chosen among, unless the object has room for them all.
        holds_all = sum(variable.size or size for variable in variables) <= size
        if len(variables) == 1 or holds_all or finding.reason == "pointer-select":
            finding.variable, evidence.declaration, evidence.indexed_in = (
                first.name,
                first.declaration,
                first.indexed_in,
            )
            if not self.sources.is_library(os.path.abspath(first.use.file)) or not finding.location:
                finding.location = first.use

    def _access(self, access: StackAccess, loop_depth: int) -> Access:
        position, operation = self.code.position(access.at) if self.has_lines else (), access.operation
        file, line = self.sources.users_line(position) if position else (None, None)
        return Access(
            self.code.section.addresses[access.at],
            operation.opcode,
            self.layout.roles.get(access.at, roles.DATA),
            access.size,
            access.offset if access.frame >= 0 and access.offset >= 0 else None,
            loop_depth,
            file and self.sources.shown(file),
            line,
            operation.compact_text,
        )

    def _ranges(self, accesses: list[StackAccess], item: objects.FrameObject | None) -> list[FrameRange]:
        if item:
            return [FrameRange(self.name_of(item.frame), start, end) for start, end in item.ranges]
        by_frame: dict[int, set[tuple[int, int]]] = defaultdict(set)
        for access in accesses:
            if access.direct and access.at in self.layout.roles:
                by_frame[access.frame].add((access.offset, access.end))
        return [
            FrameRange(self.name_of(self.code.flow.routines[number]), start, end)
            for number, slots in sorted(by_frame.items())
            for start, end in objects.joined(list(slots))
        ]
