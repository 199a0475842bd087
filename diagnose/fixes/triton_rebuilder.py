"""Compile a Triton kernel under other options, through Triton itself, from the IR that it kept."""

import sys
from typing import Self

from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.fixes.assembler import Assembled, Deadline, Rebuilder, Variant
from diagnose.fixes.builder import Diagnoser
from diagnose.inputs.records import TritonBuild
from diagnose.inputs.unit import Unit
from diagnose.model.errors import ToolError
from diagnose.model.options import Options
from diagnose.toolchain import architectures, triton_compile


class TritonRebuilder(Rebuilder):
    edited = "options"

    def __init__(
        self,
        cubin: Cubin,
        build: TritonBuild,
        facts: FunctionFacts,
        python: str,
        deadline: Deadline,
        diagnoser: Diagnoser,
    ) -> None:
        super().__init__(cubin, facts, deadline)
        self._build = build
        self._python = python
        self._diagnoser = diagnoser

    @classmethod
    def of(cls, unit: Unit, symbol: str, options: Options, deadline: Deadline, diagnoser: Diagnoser) -> Self | None:
        """Gluon keeps no such IR: its layouts already hold the number of warps."""
        build = unit.record.triton
        if build is None or not build.stage("ttir") or not isinstance(data := unit.load(), bytes):
            return None
        cubin = Cubin(data)
        facts = next(facts for facts in cubin.functions if facts.symbol == symbol)
        return cls(cubin, build, facts, options.triton_python or sys.executable, deadline, diagnoser)

    @property
    def compiler(self) -> str:
        return f"the Triton of {self._python}"

    def unchanged(self) -> Assembled:
        return self.assemble(Variant(""))

    def assemble(self, variant: Variant) -> Assembled:
        options = {**self._build.options, **variant.triton_options}
        capability = architectures.number(self.arch)
        ttir = self._build.stage("ttir")
        built = triton_compile.compile_ir(ttir, capability, options, self._python, self._deadline.left())
        function = self._diagnoser(built.cubin, self.facts.symbol)
        facts = next(facts for facts in Cubin(built.cubin).functions if facts.symbol == self.facts.symbol)
        spills = function.spill_store_bytes, function.spill_load_bytes
        assembled = self._assembled(facts, spills, facts.max_threads, built.dynamic_shared)
        if variant.triton_options and not assembled.outcome.blocks_per_sm:
            raise ToolError(f"with {variant.setting}, a block does not fit an SM")
        return assembled
