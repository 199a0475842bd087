"""Assemble variants of one function's PTX, each beside the unchanged PTX under the same ptxas and options."""

import contextlib
import math
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import ClassVar, Literal, NamedTuple, Self

from diagnose.binary import ptx
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.cache import witness
from diagnose.fixes import ptx_edits
from diagnose.inputs.unit import Unit
from diagnose.model.errors import DiagnoseError, ToolError
from diagnose.model.trial import Change, Outcome, Trial
from diagnose.toolchain import architectures, ptxas, tools

_PROPERTIES = re.compile(
    r"Function properties for (\S+)\s+\d+ bytes stack frame, (-?\d+) bytes spill stores, (-?\d+) bytes"
)
_TILE_IR = ".nv_intermediate_source_section"  # ends cuTile's PTX, in a form that ptxas does not read back
_UNPROVED = "not verified: it removes the spills under a compiler that builds the unchanged code differently"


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
    triton_options: Mapping[str, int] = {}  # in place of a text


class Rebuilder(ABC):
    """Builds variants of one function, each beside the unchanged code under the same compiler."""

    edited: ClassVar[Literal["ptx", "options"]]

    def __init__(self, cubin: Cubin, facts: FunctionFacts, deadline: Deadline) -> None:
        self.facts = facts
        self.arch = cubin.arch
        self._deadline = deadline
        self._release = cubin.toolchain.release
        self._lock = threading.Lock()
        self._baseline: Assembled | None = None

    @property
    @abstractmethod
    def compiler(self) -> str: ...

    @abstractmethod
    def unchanged(self) -> Assembled: ...

    @abstractmethod
    def assemble(self, variant: Variant) -> Assembled: ...

    def _assembled(
        self, facts: FunctionFacts, spills: tuple[int, int], threads: int | None, dynamic_shared: int
    ) -> Assembled:
        count = facts.registers or 0
        shared = facts.shared_bytes + dynamic_shared
        blocks = architectures.blocks_per_sm(self.arch, count, threads, shared) if threads else None
        resident = architectures.threads_per_sm(self.arch, count)
        return Assembled(
            Outcome(count, facts.frame_bytes, *spills, shared, blocks, resident, facts.instructions), facts
        )

    def baseline(self) -> Assembled:
        with self._lock:
            if self._baseline is None:
                self._baseline = self.unchanged()
            return self._baseline

    def _is_faithful(self, built: Assembled) -> bool:
        return _figures(built.facts) == _figures(self.facts)

    def drift(self) -> str | None:
        """Say how the unchanged code came out differently from the user's binary, if it did."""
        if self._baseline is None or self._is_faithful(self._baseline):
            return None
        mine, theirs = self._baseline.facts, self.facts
        return (
            f"trials used {self.compiler}, which builds the unchanged code with {mine.registers} registers, a "
            f"{mine.frame_bytes} B frame and {mine.local_accesses} local accesses; this binary (ptxas "
            f"{self._release or 'unknown'}) has {theirs.registers}, {theirs.frame_bytes} B and {theirs.local_accesses}"
        )

    def first_cure(
        self, fix: str, variants: Iterable[Variant], cures: Callable[[Assembled], bool], *, is_ladder: bool = False
    ) -> Trial:
        """Return the first variant that cures. Failing that, report the one with the fewest spills.

        On a ladder each variant gives more room than the one before, so most of them need not be built.
        """
        pending = list(variants)
        best = Trial(fix, problem="there is no other setting to try")
        position = 0
        try:
            while pending:
                trial = self._trial(fix, pending[position], cures)
                if trial.cured is None:
                    return trial
                if trial.cured or (not best.cured and _spilled(trial) < _spilled(best)):
                    best = trial
                pending = pending[:position] if trial.cured else pending[position + 1 :]
                if is_ladder:  # if the top does not cure, none will
                    position = len(pending) // 2 if best.cured else len(pending) - 1
        except DiagnoseError as error:
            return best if best.cured else Trial(fix, problem=str(error))
        return best

    def _trial(self, fix: str, variant: Variant, cures: Callable[[Assembled], bool]) -> Trial:
        after = self.assemble(variant)
        before = self.baseline()
        if not before.spills:
            return Trial(fix, problem=f"the unchanged code does not spill under {self.compiler}")
        trial = Trial(
            fix, variant.setting, before.outcome, after.outcome, cures(after), edited=self.edited, values=variant.values
        )
        if trial.cured and not self._is_faithful(before):
            return replace(trial, cured=None, problem=_UNPROVED)
        return trial


class PtxAssembler(Rebuilder):
    edited = "ptx"

    def __init__(
        self,
        cubin: Cubin,
        facts: FunctionFacts,
        function: ptx.PtxFunction,
        deadline: Deadline,
        chosen_ptxas: str = "",
        dynamic_shared: int = 0,
    ) -> None:
        super().__init__(cubin, facts, deadline)
        self.function = ptx_edits.alone(function._replace(text=function.text.partition(_TILE_IR)[0]))
        self._dynamic_shared = dynamic_shared
        # Embedded PTX has lost its debug records, which do not change optimised code.
        self.options = [o for o in cubin.toolchain.options if not re.fullmatch(r"--?(lineinfo|generate-line-info)", o)]
        self.is_separate = cubin.is_relocatable or not function.is_kernel or cubin.toolchain.is_separate
        if not cubin.toolchain.options and (cap := facts.register_cap or 255) < 255 and not self._states_a_limit():
            self.options.append(f"-maxrregcount={cap}")  # old cubins do not record their options
        may_be_tritons = facts.has_fixed_block and cubin.toolchain.front_end != "cutile"
        self._setups = ptxas.setups(self._release, chosen_ptxas, may_be_tritons=may_be_tritons)
        self._setup = self._setups[0]

    @classmethod
    def of(cls, unit: Unit, symbol: str, deadline: Deadline, chosen_ptxas: str) -> Self | None:
        """Return an assembler for one function of a unit, if its PTX is known."""
        data = unit.load()
        if isinstance(data, str):
            return None
        cubin = Cubin(data)
        found = ptx.find_function([unit.ptx()] if unit.ptx else cubin.embedded_ptx(), symbol)
        if found is None:
            return None
        facts = next(facts for facts in cubin.functions if facts.symbol == symbol)
        return cls(cubin, facts, found, deadline, chosen_ptxas, unit.record.dynamic_shared.get(symbol, 0))

    def _states_a_limit(self) -> bool:
        return any(self.function.directive(name) for name in ("maxnreg", "maxntid", "reqntid"))

    @property
    def compiler(self) -> str:
        return f"ptxas {tools.release(self._setup.program)} (--ptxas chooses another)"

    def unchanged(self) -> Assembled:
        """Settle on the setup that gives the user's figures, else on the last."""
        for setup in self._setups[:-1]:
            with contextlib.suppress(ToolError):  # an older ptxas does not know the option
                if self._is_faithful(built := self._run(Variant(self.function.text), setup)):
                    self._setup = setup
                    return built
        self._setup = self._setups[-1]
        return self._run(Variant(self.function.text), self._setup)

    def assemble(self, variant: Variant) -> Assembled:
        if len(self._setups) > 1:
            self.baseline()
        return self._run(variant, self._setup)

    def _run(self, variant: Variant, setup: ptxas.Setup) -> Assembled:
        options = [*self.options, *setup.options]
        if variant.cap_by_flag:
            options = [
                *(option for option in options if "maxrregcount" not in option),
                f"-maxrregcount={variant.cap_by_flag}",
            ]
        if self.is_separate:
            options = [*(option for option in options if option not in ("-c", "--compile-only")), "-c"]
        else:
            options = [*options, f"--entry={self.facts.symbol}"]
        built = ptxas.assemble(variant.text, self.arch, options, self._deadline.left(), setup.program)
        facts = next((facts for facts in Cubin(built.cubin).functions if facts.symbol == self.facts.symbol), None)
        if facts is None:
            raise ToolError(f"ptxas left {self.facts.symbol} out")
        rows = [row for row in _PROPERTIES.findall(built.log) if not self.is_separate or row[0] == facts.symbol]
        stores, loads = (sum(max(0, int(row[column])) for row in rows) for column in (1, 2))
        threads = variant.values.threads or self.facts.max_threads
        return self._assembled(facts, (stores, loads), threads, self._dynamic_shared)


def _figures(facts: FunctionFacts) -> tuple[int | None, int, int]:
    return facts.registers, facts.frame_bytes, facts.local_accesses


def _spilled(trial: Trial) -> float:
    return trial.after.spill_store_bytes if trial.after else math.inf
