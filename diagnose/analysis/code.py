"""One function with everything that is known of it: what the later stages work from."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from diagnose.analysis import calling
from diagnose.analysis.addresses import Addresses, Escape
from diagnose.analysis.call_graph import CallGraph
from diagnose.analysis.call_sites import CallSites
from diagnose.analysis.definitions import definitions, only_definition
from diagnose.analysis.flow import Flow, Routine
from diagnose.analysis.liveness import Liveness
from diagnose.analysis.values import constant_in, copied
from diagnose.binary.cubin import FunctionFacts, Toolchain
from diagnose.binary.debug_info import StoredVariable
from diagnose.binary.line_table import Position
from diagnose.binary.ptx import PtxFunction
from diagnose.model import names
from diagnose.model.evidence import CalleeKind
from diagnose.sass.listing import Section
from diagnose.sass.registers import GENERAL
from diagnose.toolchain import architectures

RESERVED_REGISTERS = 2  # ptxas counts two more than the code names
ADDRESS_TABLE_BANK = 4


class Context(NamedTuple):
    """What a cubin knows beyond the function itself. A listing knows none of it."""

    toolchain: Toolchain = Toolchain()
    address_table: Mapping[int, str] = {}
    ptx: PtxFunction | None = None
    has_inline_chains: bool = False
    parameter_offsets: Sequence[int] = ()
    leads_back: frozenset[str] = frozenset()  # separately compiled callees that may call this function again
    callee_kinds: Mapping[str, CalleeKind] = {}  # the separately compiled functions that cannot be inlined
    objects_reached: Mapping[int, Sequence[int]] = {}  # by an access's address, the depot offsets that the PTX gives it
    variables: Sequence[StoredVariable] = ()  # that a `-G` build keeps in the frame


class AnalysedCode:
    def __init__(self, section: Section, facts: FunctionFacts, context: Context) -> None:
        self.section = section
        self.facts = facts
        self.context = context
        self.gpu = architectures.lookup(section.arch or architectures.DEFAULT)
        self.flow = Flow(section, is_kernel=facts.is_kernel)
        self.call_graph = CallGraph(self.flow)
        self.operations = self.flow.operations
        self.liveness = Liveness(self.flow, self.call_graph)
        self.addresses = Addresses(self.flow, self.call_graph, self.gpu.window)
        self._callees: dict[int, str] = {}
        self._where: dict[tuple[str, ...], list[int]] = {}

    @functools.cached_property
    def registers(self) -> int:
        if stated := self.facts.registers or self.section.registers:
            return stated
        used = 0
        for operation in set(self.section.operations):
            used |= operation.writes | operation.reads
        return min(architectures.MAX_REGISTERS, (used & GENERAL).bit_length() + RESERVED_REGISTERS)

    @functools.cached_property
    def is_debug_build(self) -> bool:
        """Only `-G` code checks for stack overflow as it opens a frame."""
        return self.context.toolchain.debug or any("SR_LMEMHIOFF" in op.text for op in self.operations[:8])

    @functools.cached_property
    def call_sites(self) -> CallSites:
        return CallSites(self.flow, self.call_graph, self.callee)

    @functools.cached_property
    def peak(self) -> int:
        return max(self.liveness.highest_peaks(self.flow.blocks).values())

    @functools.cached_property
    def escapes(self) -> list[Escape]:
        """Return the frame addresses that are really given away: a register can hold one by chance, or as padding."""
        found = self.addresses.escapes
        uses = [at for at, pointer in self.addresses.accesses.items() if pointer and pointer.passed]
        users = {self.flow.routine_at(at) for at in (*uses, *(escape.at for escape in found if escape.pointer.passed))}

        def is_real(escape: Escape) -> bool:
            call = self.flow.calls.get(escape.at)
            if call and call.callee:
                return call.callee in users or (escape.pointer.generic and calling.may_take_address(call.callee.symbol))
            callee = self.callee(escape.at) if call else ""
            if callee in (calling.ASSERT, calling.PRINTF):
                return (callee, escape.register) == (calling.PRINTF, calling.PRINTF_BUFFER)
            # A separately compiled clone may take a plain local address, but only a fixed one is sure to be meant.
            return escape.pointer.generic or (
                call is not None and callee != calling.UNNAMED and escape.pointer.is_fixed
            )

        return [escape for escape in found if is_real(escape)]

    def where(self, *opcodes: str) -> list[int]:
        """Return the instructions with one of these opcodes."""
        if opcodes not in self._where:
            self._where[opcodes] = [at for at, operation in enumerate(self.operations) if operation.name in opcodes]
        return self._where[opcodes]

    def frame_bytes(self, routine: Routine) -> int:
        return routine.frame_bytes or (self.facts.frame_bytes if routine.is_own else 0)

    @property
    def opening(self) -> tuple[str, int] | None:
        """The file and line that the function's first instruction came from."""
        position = self.section.positions[0]
        return position[-1] if position else None

    def name_of(self, routine: Routine) -> str:
        if not routine.symbol:
            return f"the function at {self.section.addresses[routine.start]:#x}"
        return names.shorten(names.demangle(routine.symbol))

    def position(self, index: int) -> Position:
        """A library routine has no line records, so its caller's line stands in."""
        for _ in self.flow.routines:
            if self.section.positions[index] or not (callers := self.flow.routine_at(index).callers):
                break
            index = callers[0].at
        return self.section.positions[index]

    def callee(self, index: int) -> str:
        """Return the symbol that a call goes to, or nothing for a call through a pointer."""
        if index not in self._callees:
            self._callees[index] = self.flow.calls[index].symbol or self._callee_from_table(index)
        return self._callees[index]

    def _callee_from_table(self, index: int) -> str:
        operands = self.operations[index].operands
        wanted = 1 << operands[0].register if operands and operands[0].mask else 0
        for _ in range(3):  # it may come by way of a uniform register
            load = only_definition(self.flow, index, wanted) if wanted else None
            source = None if load is None else copied(self.operations[load])
            if load is None or source is None:  # such as a pointer that is loaded from a variable in the table
                break
            if source.bank == ADDRESS_TABLE_BANK:
                offset = constant_in(self.flow, load, source.register) if source.mask else 0
                table = self.context.address_table
                return calling.UNNAMED if offset is None else table.get(offset + source.value, calling.UNNAMED)
            index = load
            wanted = source.mask & -source.mask
        return ""

    def definitions(self, index: int, wanted: int) -> dict[int, int]:
        return definitions(self.flow, index, wanted)
