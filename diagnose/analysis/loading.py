"""From a cubin's chosen functions, or a listing's sections, to what the analysis starts from."""

import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from diagnose.analysis import calling
from diagnose.analysis.code import Context
from diagnose.binary import decoding, inline_asm, machine_code, ptx
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.binary.debug_info import DebugInfo
from diagnose.binary.decoding import Decoding, Wanted
from diagnose.binary.line_table import LineTable
from diagnose.binary.ptx_addresses import PtxAddresses
from diagnose.model.errors import ToolError
from diagnose.model.options import Options
from diagnose.sass import effects, grammar, listing
from diagnose.sass.listing import Section
from diagnose.sass.operation import LOCAL, SPILL_MARK
from diagnose.sass.registers import GENERAL
from diagnose.sass.words import Words
from diagnose.toolchain import architectures
from diagnose.toolchain.disassembler import Disassembly, WordDisassembly

_PROLOGUE = 64  # instructions within which a kernel sets its stack pointer


class Loaded(NamedTuple):
    """What `AnalysedCode` is made from."""

    section: Section
    facts: FunctionFacts
    context: Context


class Loader:
    """Gives the functions that a run of nvdisasm was started for."""

    def __init__(self, started: Decoding) -> None:
        self._decoding = started
        grammar.parser()  # is built while nvdisasm runs

    def functions(self, wanted: Wanted) -> Iterator[Loaded]:
        cubin = wanted.cubin
        table = cubin.address_table()
        modules = [wanted.ptx_beside.read_text(encoding="utf-8")] if wanted.ptx_beside else cubin.embedded_ptx()
        debug_info = DebugInfo.of(cubin) if cubin.toolchain.debug else None
        ptx_addresses = PtxAddresses(cubin)
        lines = LineTable(cubin)
        kinds = cubin.callee_kinds()
        novel: dict[str, Loaded] = {}
        for section, facts in self._sections(wanted):
            if cubin.has_line_info:
                section.positions = lines.positions(facts, section.addresses)
            own_ptx = ptx.find_function(modules, facts.symbol)
            if own_ptx and cubin.has_line_info:
                section.positions = inline_asm.mended(section.positions, section.addresses, cubin, facts, own_ptx.text)
            parameters = cubin.parameter_offsets(facts.symbol)
            callers = frozenset() if facts.is_kernel else cubin.callers_of(facts.symbol)
            context = Context(cubin.toolchain, table, own_ptx, cubin.has_line_info, parameters, callers, kinds)
            if debug_info:
                variables = debug_info.function(facts.symbol).variables
                context = context._replace(variables=[variable for variable in variables if not variable.register])
            if own_ptx and cubin.has_line_info:
                reached = ptx_addresses.objects_reached(own_ptx, facts, section.addresses)
                context = context._replace(objects_reached=reached)
            if effects.KNOWN.issuperset([operation.name for operation in section.operations]):
                yield Loaded(section, facts, context)
            else:
                novel[facts.symbol] = Loaded(section, facts, context)
        if novel:
            _take_marks(novel, cubin, wanted.path, self._decoding.options)
            yield from novel.values()

    def _sections(self, wanted: Wanted) -> Iterator[tuple[Section, FunctionFacts]]:
        run = self._decoding.run
        if isinstance(run, Disassembly):
            yield from _listed(wanted, run)
        elif self._words:
            for facts in wanted.functions:
                yield self._words.section(machine_code.of(wanted.cubin, facts)), facts
        else:
            yield from _listed(wanted, decoding.start_listing(wanted, self._decoding.options))

    @functools.cached_property
    def _words(self) -> Words | None:
        """One bad word spoils the run for all its cubins. Their listings then show whose it is."""
        run = self._decoding.run
        assert isinstance(run, WordDisassembly)
        try:
            return Words(run.words, run.text(), self._decoding.arch)
        except ToolError:
            return None


def _listed(wanted: Wanted, run: Disassembly) -> Iterator[tuple[Section, FunctionFacts]]:
    remaining = {facts.symbol: facts for facts in wanted.functions}
    for section in listing.read(run.text(), wanted.cubin.arch):
        if facts := remaining.pop(section.symbol, None):
            if len(section.operations) + len(section.unparsed) < facts.instructions or not section.operations:
                raise ToolError(f"nvdisasm printed only part of {facts.symbol}")
            yield section, facts
    if remaining:
        raise ToolError(f"nvdisasm did not print {next(iter(remaining))}")


def _take_marks(novel: dict[str, Loaded], cubin: Cubin, path: Path, options: Options) -> None:
    """For functions with an opcode that is new to us, ask nvdisasm what their instructions read and write."""
    indices = [loaded.facts.symbol_index for loaded in novel.values()]
    try:
        text = Disassembly(path, cubin.arch, indices, ["-plr", "-lrm", "narrow"], options).text()
    except ToolError:
        return  # -plr refuses old cubins; the first operand is then taken as the result
    for marked in listing.read(text, cubin.arch):
        if marked.symbol in novel:
            section = novel[marked.symbol].section
            by_address = dict(zip(marked.addresses, marked.operations, strict=True))
            for index, (address, own) in enumerate(zip(section.addresses, section.operations, strict=True)):
                if shown := by_address.get(address):
                    section.operations[index] = own._replace(reads=shown.reads, writes=shown.writes)


def _facts_in_listing(section: Section, *, marks_are_kept: bool) -> FunctionFacts:
    """Work out from the code what a cubin would have stated."""
    operations = section.operations
    is_kernel = section.is_kernel
    if is_kernel is None:
        is_kernel = any(op.writes == calling.STACK and not op.reads for op in operations[:_PROLOGUE])
    end = next((section.labels.get(name, 0) for name in section.functions if name != section.symbol), len(operations))
    if not section.functions:
        end = next((index for index, operation in enumerate(operations) if operation.text == "EXIT"), end)
    moves = {index: op for index, op in enumerate(operations) if op.writes == calling.STACK}
    moves = moves if _has_stack_pointer(section) else {}
    return FunctionFacts(
        section.symbol,
        is_kernel=is_kernel,
        instructions=len(operations),
        local_accesses=sum([operation.name in LOCAL for operation in operations]),
        registers=section.registers,
        frame_bytes=next((size for at, op in moves.items() if at < end and (size := calling.frame_opened_by(op))), 0),
        moves_stack=any(operation.reads & GENERAL for operation in moves.values()),
        spill_marks=frozenset(
            [at for at, op in zip(section.addresses, operations, strict=True) if op.annotation == SPILL_MARK]
        ),
        marks_are_kept=marks_are_kept,
    )


def _has_stack_pointer(section: Section) -> bool:
    """R1 comes from the caller or from the driver's constants, except in hand-written code that uses it for data."""
    first = next((operation for operation in section.operations if operation.writes & calling.STACK), None)
    parameters = architectures.lookup(section.arch or architectures.DEFAULT).parameters
    return first is not None and (
        bool(first.reads & calling.STACK) or any(o.bank == 0 and o.value < parameters for o in first.sources)
    )


def from_listing(text: str) -> Iterator[list[Loaded]]:
    """Yield the functions of each cubin that a listing shows."""
    for _, group in itertools.groupby(listing.read(text), lambda section: (section.module, section.arch)):
        sections = list(group)
        has_marks = any(op.annotation == SPILL_MARK for section in sections for op in section.operations)
        yield [_from_section(section, marks_are_kept=has_marks) for section in sections]


def _from_section(section: Section, *, marks_are_kept: bool) -> Loaded:
    has_chains = any(len(position) > 1 for position in set(section.positions))
    facts = _facts_in_listing(section, marks_are_kept=marks_are_kept)
    return Loaded(section, facts, Context(has_inline_chains=has_chains))
