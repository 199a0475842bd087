"""Assemble variants of one function's PTX, each beside the unchanged PTX under the same ptxas and options."""

import re
import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

from diagnose.binary import ptx
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.cache import witness
from diagnose.inputs.discover import Unit
from diagnose.model.errors import DiagnoseError, ToolError
from diagnose.model.trial import Change, Outcome, Trial
from diagnose.toolchain import architectures, ptxas, tools

_PROPERTIES = re.compile(
    r"Function properties for (\S+)\s+\d+ bytes stack frame, (-?\d+) bytes spill stores, (-?\d+) bytes"
)


class Deadline:
    def __init__(self, seconds: float, share: float = 1.0) -> None:
        """It runs out after a `share` of the time, which leaves the rest for finishing."""
        self._seconds = seconds
        self._share = share
        self._start = time.monotonic()

    def in_full(self) -> "Deadline":
        full = Deadline(self._seconds)
        full._start = self._start
        return full

    def left(self) -> float:
        if (left := self._start + self._seconds * self._share - time.monotonic()) <= 0:
            witness.doubt()
            raise ToolError(f"the time limit of {self._seconds:g} s ran out")
        return left


class Assembled(NamedTuple):
    outcome: Outcome
    facts: FunctionFacts

    @property
    def spills(self) -> bool:
        # Saved registers count as spills for ptxas, and spills in its own helpers do not; marks settle both.
        return bool(self.facts.spill_marks) or bool(self.outcome.spill_store_bytes and not self.facts.unbounded_stack)


class Variant(NamedTuple):
    text: str
    setting: str | None = None  # as the user would write it
    values: Change = Change()
    cap_by_flag: int | None = None


class PtxAssembler:
    def __init__(self, cubin: Cubin, facts: FunctionFacts, function: ptx.PtxFunction, deadline: Deadline) -> None:
        self.facts = facts
        self.function = function
        self.arch = cubin.arch
        self._deadline = deadline
        self._release = cubin.toolchain.release
        # Embedded PTX has lost its debug records, which do not change optimised code.
        self.options = [o for o in cubin.toolchain.options if not re.fullmatch(r"--?(lineinfo|generate-line-info)", o)]
        self.is_separate = cubin.is_relocatable or not function.is_kernel or cubin.toolchain.is_separate
        if not cubin.toolchain.options and (cap := facts.register_cap or 255) < 255 and not self._states_a_limit():
            self.options.append(f"-maxrregcount={cap}")  # old cubins do not record their options
        self._lock = threading.Lock()
        self._baseline: Assembled | None = None

    @classmethod
    def of(cls, unit: Unit, symbol: str, deadline: Deadline) -> Self | None:
        """Return an assembler for one function of a unit, if its PTX is known."""
        data = unit.load()
        if isinstance(data, str):
            return None
        cubin = Cubin(data)
        found = ptx.find_function([unit.ptx()] if unit.ptx else cubin.embedded_ptx(), symbol)
        if found is None:
            return None
        return cls(cubin, next(facts for facts in cubin.functions if facts.symbol == symbol), found, deadline)

    def _states_a_limit(self) -> bool:
        return any(self.function.directive(name) for name in ("maxnreg", "maxntid", "reqntid"))

    @property
    def program(self) -> str:
        return ptxas.matching(self._release)

    def assemble(self, variant: Variant) -> Assembled:
        options = self.options
        if variant.cap_by_flag:
            options = [
                *(option for option in options if "maxrregcount" not in option),
                f"-maxrregcount={variant.cap_by_flag}",
            ]
        if self.is_separate:
            options = [*(option for option in options if option not in ("-c", "--compile-only")), "-c"]
        else:
            options = [*options, f"--entry={self.facts.symbol}"]
        built = ptxas.assemble(variant.text, self.arch, options, self._deadline.left(), self.program)
        facts = next((facts for facts in Cubin(built.cubin).functions if facts.symbol == self.facts.symbol), None)
        if facts is None:
            raise ToolError(f"ptxas left {self.facts.symbol} out")
        rows = [row for row in _PROPERTIES.findall(built.log) if not self.is_separate or row[0] == facts.symbol]
        stores, loads = (sum(max(0, int(row[column])) for row in rows) for column in (1, 2))
        threads, count = variant.values.threads or self.facts.max_threads, facts.registers or 0
        blocks = architectures.blocks_per_sm(self.arch, count, threads, facts.shared_bytes) if threads else None
        resident = architectures.threads_per_sm(self.arch, count)
        sizes = facts.frame_bytes, stores, loads, facts.shared_bytes
        return Assembled(Outcome(count, *sizes, blocks, resident, facts.instructions), facts)

    def baseline(self) -> Assembled:
        with self._lock:
            if self._baseline is None:
                self._baseline = self.assemble(Variant(self.function.text))
            return self._baseline

    def drift(self) -> str | None:
        """Say how the unchanged PTX came out differently from the user's binary, if it did."""
        if self._baseline is None or _figures(self._baseline.facts) == _figures(self.facts):
            return None
        mine, theirs = self._baseline.facts, self.facts
        return (
            f"trials used ptxas {tools.release(self.program)}, which builds the unchanged PTX with {mine.registers} "
            f"registers and a {mine.frame_bytes} B frame; this binary (ptxas {self._release or 'unknown'}) has "
            f"{theirs.registers} and {theirs.frame_bytes} B"
        )

    def first_cure(self, fix: str, variants: Iterable[Variant], cures: Callable[[Assembled], bool]) -> Trial:
        """Try variants in order until one cures. Failing that, report the one with the fewest spills."""
        best = Trial(fix, problem="there is no other setting to try")
        try:
            for variant in variants:
                after = self.assemble(variant)
                before = self.baseline()
                if not before.spills:
                    return Trial(fix, problem="the unchanged PTX does not spill under this ptxas")
                trial = Trial(
                    fix,
                    variant.setting,
                    before.outcome,
                    after.outcome,
                    cures(after),
                    edited="ptx",
                    values=variant.values,
                )
                if trial.cured:
                    return trial
                if not best.after or after.outcome.spill_store_bytes < best.after.spill_store_bytes:
                    best = trial
        except DiagnoseError as error:
            return Trial(fix, problem=str(error))
        return best


def _figures(facts: FunctionFacts) -> tuple[int | None, int, int]:
    return facts.registers, facts.frame_bytes, facts.local_accesses
