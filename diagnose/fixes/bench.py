"""Assemble variants of one function's PTX, each beside the unchanged PTX under the same ptxas and options."""

import re
import threading
import time
from collections.abc import Iterable
from typing import NamedTuple

from diagnose.binary import ptx
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.model import Function, Outcome, Trial
from diagnose.model.errors import DiagnoseError, ToolError
from diagnose.toolchain import architectures, ptxas, tools

_PROPERTIES = re.compile(
    r"Function properties for (\S+)\s+\d+ bytes stack frame, (-?\d+) bytes spill stores, (-?\d+) bytes"
)


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._end = seconds, time.monotonic() + seconds

    def left(self) -> float:
        if (left := self._end - time.monotonic()) <= 0:
            raise ToolError(f"the time limit of {self._seconds:g} s ran out")
        return left


class Built(NamedTuple):
    outcome: Outcome
    facts: FunctionFacts

    @property
    def spills(self) -> bool:
        # Saved registers count as spills for ptxas, and spills in its own helpers do not; marks settle both.
        return bool(self.facts.spill_marks) or bool(self.outcome.spill_store_bytes and not self.facts.unbounded_stack)


class Variant(NamedTuple):
    setting: str | None
    text: str
    cap: int | None = None  # for -maxrregcount
    threads: int | None = None


class Bench:
    def __init__(self, cubin: Cubin, facts: FunctionFacts, function: ptx.PtxFunction, deadline: Deadline) -> None:
        self.facts, self.function, self.arch = facts, function, cubin.arch
        self._deadline, self._release = deadline, cubin.toolchain.release
        # Embedded PTX has lost its debug records, which do not change optimised code.
        self.options = [o for o in cubin.toolchain.options if not re.fullmatch(r"--?(lineinfo|generate-line-info)", o)]
        self.is_separate = (
            cubin.is_relocatable or not function.is_kernel or bool({"-c", "--compile-only"} & {*self.options})
        )
        if not cubin.toolchain.options and (cap := facts.register_cap or 255) < 255 and not self._states_a_limit():
            self.options.append(f"-maxrregcount={cap}")  # old cubins do not record their options
        self._lock, self._baseline = threading.Lock(), list[Built]()

    @classmethod
    def of(cls, function: Function, deadline: Deadline) -> "Bench | None":
        """Return a bench for a function of a report, if its PTX is known."""
        subject = function.subject
        found = ptx.find_function(subject.ptx, function.symbol) if subject else None
        if not (subject and found and subject.cubin):
            return None
        return cls(
            subject.cubin, next(f for f in subject.cubin.functions if f.symbol == function.symbol), found, deadline
        )

    def _states_a_limit(self) -> bool:
        return any(self.function.directive(name) for name in ("maxnreg", "maxntid", "reqntid"))

    @property
    def program(self) -> str:
        return ptxas.matching(self._release)

    def build(self, variant: Variant) -> Built:
        options = self.options
        if variant.cap:
            options = [*(option for option in options if "maxrregcount" not in option), f"-maxrregcount={variant.cap}"]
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
        threads, count = variant.threads or self.facts.max_threads, facts.registers or 0
        blocks = architectures.blocks_per_sm(self.arch, count, threads, facts.shared_bytes) if threads else None
        return Built(Outcome(count, facts.frame_bytes, stores, loads, facts.shared_bytes, blocks), facts)

    def baseline(self) -> Built:
        with self._lock:
            if not self._baseline:
                self._baseline.append(self.build(Variant(None, self.function.text)))
            return self._baseline[0]

    def drift(self) -> str | None:
        """Say how the unchanged PTX came out differently from the user's binary, if it did."""
        mine, theirs = self._baseline[0].facts if self._baseline else self.facts, self.facts
        if (mine.registers, mine.frame_bytes, mine.local_accesses) == (
            theirs.registers,
            theirs.frame_bytes,
            theirs.local_accesses,
        ):
            return None
        return (
            f"trials used ptxas {tools.release(self.program)}, which builds the unchanged PTX with {mine.registers} "
            f"registers and a {mine.frame_bytes} B frame; this binary (ptxas {self._release or 'unknown'}) has "
            f"{theirs.registers} and {theirs.frame_bytes} B"
        )

    def first_cure(self, change: str, variants: Iterable[Variant]) -> Trial:
        """Try variants in order until one has no spills. Failing that, report the one with fewest."""
        best = Trial(change, problem="there is no other setting to try")
        try:
            for variant in variants:
                after, before = self.build(variant), self.baseline()
                if not before.spills:
                    return Trial(change, problem="the unchanged PTX does not spill under this ptxas")
                cured = not after.outcome.spill_store_bytes if change == "shared-spilling" else not after.spills
                if cured or not best.after or after.outcome.spill_store_bytes < best.after.spill_store_bytes:
                    best = Trial(change, variant.setting, before.outcome, after.outcome, cured)
                if cured:
                    break
        except DiagnoseError as error:
            return Trial(change, problem=str(error))
        return best
