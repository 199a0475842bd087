"""Start nvdisasm on some functions of some cubins: on their distinct words where those will do, else for a listing."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from diagnose.binary import machine_code
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.model.options import Options
from diagnose.toolchain.disassembler import Disassembly, WordDisassembly


class Wanted(NamedTuple):
    cubin: Cubin
    path: Path  # of a copy in a scratch folder
    functions: Sequence[FunctionFacts]
    ptx_beside: Path | None = None  # holds the PTX from the cubin's fatbin


def needs_listing(cubin: Cubin, functions: Sequence[FunctionFacts]) -> bool:
    return any(machine_code.of(cubin, facts).needs_listing for facts in functions)


def start_listing(wanted: Wanted, options: Options) -> Disassembly:
    # nvdisasm's own dataflow analysis takes a quarter of its start-up, and we need it only for jump targets.
    flags = [] if any(facts.has_jump_tables for facts in wanted.functions) else ["-ndf"]
    indices = [facts.symbol_index for facts in wanted.functions]
    return Disassembly(wanted.path, wanted.cubin.arch, indices, flags, options)


class Decoding:
    """One run of nvdisasm, on cubins of one architecture. A cubin that needs a listing must come alone."""

    def __init__(self, wanted: Sequence[Wanted], options: Options) -> None:
        self.wanted = wanted
        self.options = options
        self.arch = wanted[0].cubin.arch
        self.run: Disassembly | WordDisassembly
        if needs_listing(wanted[0].cubin, wanted[0].functions):
            self.run = start_listing(wanted[0], options)
            return
        words: dict[bytes, None] = {}
        for one in wanted:
            for facts in one.functions:
                words |= dict.fromkeys(machine_code.of(one.cubin, facts).words())
        self.run = WordDisassembly(words, self.arch, wanted[0].path.parent, options)
