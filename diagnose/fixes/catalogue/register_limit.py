"""Raise the limit that the whole kernel is allocated under."""

from collections.abc import Iterator

from diagnose.fixes import ptx_edits
from diagnose.fixes.assembler import PtxAssembler, Variant
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import PtxFix, Situation
from diagnose.fixes.worksite import Worksite
from diagnose.model.evidence import Pressure
from diagnose.model.reasons.record import Remedy
from diagnose.model.reasons.spill import COMPILER_CHOICE, REGISTER_CAP
from diagnose.model.trial import Change, Trial
from diagnose.source.cuda.language import Cuda
from diagnose.source.cuda.structure import heads, numbers
from diagnose.source.language import Language
from diagnose.source.python.triton import Triton
from diagnose.source.ways import FEWER_THREADS
from diagnose.toolchain import architectures

_FEWEST_THREADS = 64


def _raisable(situation: Situation) -> Pressure | None:
    pressure = situation.evidence.pressure
    if pressure and pressure.limit < architectures.MAX_REGISTERS and pressure.set_by != "setmaxnreg":
        return pressure
    return None


def _follows_from_bounds(pressure: Pressure) -> bool:
    return bool(pressure.threads) and pressure.set_by in ("__launch_bounds__", None)


def _bounds(situation: Situation, threads: int | None, blocks: int) -> str:
    return (situation.language.terms.bounds_of or "").format(threads=threads, blocks=blocks)


def _states_block_size(situation: Situation) -> bool:
    """Where the bounds do not, the block size is part of the kernel's design, and is not ours to try."""
    return "{threads}" in (situation.language.terms.bounds_of or "")


def _raise(knob: str | None) -> str:
    what = f"`{knob}`" if knob else "the limit"
    return f"raise {what} (`why-local sweep` shows each cap's effect); {FEWER_THREADS}"


class LaunchBounds(PtxFix):
    name = "launch-bounds"
    remedy = Remedy.MORE_REGISTERS
    is_ladder = True

    def speaks(self, language: Language) -> bool:
        return language.terms.bounds is not None

    def applies(self, situation: Situation) -> bool:
        pressure = _raisable(situation)
        return pressure is not None and _follows_from_bounds(pressure)

    def says(self, situation: Situation) -> str:
        pressure = situation.pressure
        knob = situation.language.terms.bounds
        if pressure.blocks and pressure.blocks > 1:
            return f"ask for fewer than {pressure.blocks} blocks an SM in `{knob}`; {FEWER_THREADS}"
        if pressure.blocks and not _states_block_size(situation):
            return f"use blocks of fewer than {pressure.threads} threads; {FEWER_THREADS}"
        if pressure.blocks:
            return f"use blocks of fewer than {pressure.threads} threads, and say so in `{knob}`; {FEWER_THREADS}"
        if situation.finding.has_reason(COMPILER_CHOICE):
            return f"let ptxas use more registers with `{_bounds(situation, pressure.threads, 1)}`; {FEWER_THREADS}"
        return _raise(None)

    def says_when_tried(self, situation: Situation, trial: Trial) -> str:
        if not trial.cured:
            return self.says(situation)
        if trial.values.threads != situation.function.max_threads:
            return f"use `{trial.setting}`, and launch blocks of that size"
        return f"use `{trial.setting}`"

    def variants(self, situation: Situation, assembler: PtxAssembler) -> Iterator[Variant]:
        """Ask for fewer blocks; when one block is still too tight, for a smaller block."""
        gpu = architectures.lookup(assembler.arch)
        threads = situation.pressure.threads or 0
        limit = situation.pressure.limit
        shapes = [(threads, blocks) for blocks in range(gpu.max_blocks, 0, -1)]
        if _states_block_size(situation):
            shapes += [(threads >> halvings, 1) for halvings in (1, 2, 3) if threads >> halvings >= _FEWEST_THREADS]
        for size, blocks in shapes:
            budget = architectures.register_budget(size, blocks)
            if budget > limit and size * blocks <= gpu.max_threads:
                limit = budget
                directives = {"minnctapersm": blocks}
                if size != threads:
                    directives["maxntid"] = size
                text = ptx_edits.with_limits(assembler.function, **directives)
                yield Variant(text, _bounds(situation, size, blocks), Change(threads=size, blocks=blocks))

    def attempts(self, situation: Situation, work: Worksite, proved: Trial) -> Iterator[Attempt]:
        threads, blocks = proved.values.threads, proved.values.blocks
        edits = []
        risk = None
        for head in heads.alike(work.program, work.head) if work.head else ():
            bounds = numbers.attribute_arguments(work.program, head, "__launch_bounds__")
            if len(bounds) == 1:
                edits.append(bounds[0].suffixed(f", {blocks}"))
            elif bounds and work.program.evaluate(bounds[1].text) != blocks:
                edits.append(numbers.where_written(work.program, bounds[1]).replaced(str(blocks)))
            if bounds and threads != situation.function.max_threads:
                edits.append(bounds[0].replaced(str(threads)))
                risk = f"a launch with more than {threads} threads a block then fails"
        yield Attempt(self.says_when_tried(situation, proved), tuple(edits), risk=risk)


class RegisterCap(PtxFix):
    name = "register-cap"
    remedy = Remedy.MORE_REGISTERS
    is_ladder = True

    def speaks(self, language: Language) -> bool:
        return language.terms.register_cap is not None and not isinstance(language, Triton)  # see triton_options.py

    def applies(self, situation: Situation) -> bool:
        pressure = _raisable(situation)
        if pressure and situation.language.terms.bounds is None:
            return situation.finding.has_reason(REGISTER_CAP, COMPILER_CHOICE)
        return pressure is not None and not _follows_from_bounds(pressure)

    def says(self, situation: Situation) -> str:
        is_choice = situation.finding.has_reason(COMPILER_CHOICE)
        if not isinstance(situation.language, Cuda):
            knob = situation.language.terms.register_cap
            if is_choice:
                return f"set `{knob}` above that, so that ptxas uses more registers; {FEWER_THREADS}"
            return f"raise or drop `{knob}`; {FEWER_THREADS}"
        if is_choice:
            return (
                f"let ptxas use more registers with `__launch_bounds__(threads, 1)` or `__maxnreg__`; {FEWER_THREADS}"
            )
        return _raise(situation.pressure.set_by)

    def says_when_tried(self, situation: Situation, trial: Trial) -> str:
        return f"use `{trial.setting}`" if trial.cured else self.says(situation)

    def variants(self, situation: Situation, assembler: PtxAssembler) -> Iterator[Variant]:
        threads = assembler.facts.max_threads
        by_flag = situation.pressure.set_by == "-maxrregcount" or not assembler.function.is_kernel
        for cap in architectures.caps_above(situation.pressure.limit):
            if threads and not architectures.blocks_per_sm(assembler.arch, cap, threads):
                return
            setting = (situation.language.terms.register_cap_of or "").format(registers=cap)
            if not by_flag:
                yield Variant(ptx_edits.with_limits(assembler.function, maxnreg=cap), setting, Change(registers=cap))
                continue
            if isinstance(situation.language, Cuda):
                setting = f"-maxrregcount={cap}"
            yield Variant(assembler.function.text, setting, Change(registers=cap), cap_by_flag=cap)

    def attempts(self, situation: Situation, work: Worksite, proved: Trial) -> Iterator[Attempt]:
        words = self.says_when_tried(situation, proved)
        cap = proved.values.registers
        if situation.pressure.set_by == "-maxrregcount" or not situation.function.is_kernel:
            yield Attempt(words, flags=(f"-maxrregcount={cap}",))
        elif work.head:
            declarations = heads.alike(work.program, work.head)
            caps = [n for head in declarations for n in numbers.attribute_arguments(work.program, head, "__maxnreg__")]
            if caps:
                yield Attempt(words, tuple(numbers.where_written(work.program, n).replaced(str(cap)) for n in caps))
            else:
                yield Attempt(f"{words} (CUDA 12.4)", (work.head.name.prefixed(f"__maxnreg__({cap}) "),))
