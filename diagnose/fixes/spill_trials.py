"""The fixes for spills that can be tried on the embedded PTX alone."""

import functools
import re
from collections.abc import Callable, Iterator

from diagnose.fixes import ptx_edits
from diagnose.fixes.bench import Bench, Variant
from diagnose.model import Finding, Trial
from diagnose.toolchain import architectures
from diagnose.toolchain.architectures import MAX_REGISTERS, REGISTER_STEP

_WARPGROUP = 128
_FEWEST_THREADS = 64
_SMALLEST_BUDGET, _LARGEST_BUDGET = 24, 256


def caps_above(registers: int) -> list[int]:
    """Registers are allocated eight at a time, so the hardware tells no other caps apart."""
    first = registers // REGISTER_STEP * REGISTER_STEP + REGISTER_STEP
    return [*range(first, MAX_REGISTERS, REGISTER_STEP), MAX_REGISTERS] if registers < MAX_REGISTERS else []


def planned(bench: Bench, finding: Finding) -> Iterator[Callable[[], Trial]]:
    def trial(change: str, variants: Iterator[Variant]) -> Callable[[], Trial]:
        return functools.partial(bench.first_cure, change, variants)

    pressure = finding.evidence.pressure
    if pressure is None:
        return
    is_fixed_size = bench.function.directive("reqntid")  # as in Triton, where the only knob is a cap
    if pressure.set_by == "setmaxnreg":
        yield trial("role-budgets", _role_budgets(bench, pressure.limit))
    elif (
        pressure.threads
        and not is_fixed_size
        and pressure.set_by in ("__launch_bounds__", None)
        and pressure.limit < MAX_REGISTERS
    ):
        yield trial("launch-bounds", _launch_bounds(bench, pressure.threads, pressure.limit))
    elif pressure.limit < MAX_REGISTERS:
        yield trial("register-cap", _caps(bench, pressure.limit, pressure.set_by))
    if any(suspect.kind == "assert" for suspect in finding.evidence.suspects):
        yield trial("trap", iter([Variant(None, ptx_edits.without_calls(bench.function, ["assert"], "trap;"))]))
    if obstacle := _bars_shared_spilling(bench, finding):
        yield functools.partial(Trial, "shared-spilling", problem=obstacle)
    else:
        yield trial("shared-spilling", iter([Variant(None, ptx_edits.with_shared_spilling(bench.function))]))


def _launch_bounds(bench: Bench, threads: int, limit: int) -> Iterator[Variant]:
    """Ask for fewer blocks; when one block is still too tight, for a smaller block."""
    shapes = [(threads, blocks) for blocks in range(architectures.lookup(bench.arch).max_blocks, 0, -1)]
    shapes += [(threads >> halvings, 1) for halvings in (1, 2, 3) if threads >> halvings >= _FEWEST_THREADS]
    for size, blocks in shapes:
        budget = architectures.register_budget(size, blocks)
        if budget > limit and size * blocks <= architectures.lookup(bench.arch).max_threads:
            limit = budget
            limits = {"minnctapersm": blocks} | ({"maxntid": size} if size != threads else {})
            yield Variant(
                f"__launch_bounds__({size}, {blocks})", ptx_edits.with_limits(bench.function, **limits), threads=size
            )


def _caps(bench: Bench, limit: int, set_by: str | None) -> Iterator[Variant]:
    threads = bench.facts.max_threads
    for cap in caps_above(limit):
        if threads and not architectures.blocks_per_sm(bench.arch, cap, threads):
            return
        if set_by == "-maxrregcount" or not bench.function.is_kernel:
            yield Variant(f"-maxrregcount={cap}", bench.function.text, cap)
        else:
            yield Variant(f"__maxnreg__({cap})", ptx_edits.with_limits(bench.function, maxnreg=cap))


def _role_budgets(bench: Bench, tight: int) -> Iterator[Variant]:
    """Move registers to the role that spills, within what the block was launched with."""
    budgets, start = ptx_edits.role_budgets(bench.function), bench.facts.registers or 0
    groups = (bench.facts.max_threads or 0) // _WARPGROUP
    if len(budgets) != 2 or tight not in budgets:
        return
    low, high = budgets
    pool = groups * start
    # The PTX does not say how many warpgroups take each role. The split as written fits, and wastes least.
    large = max((n for n in range(1, groups) if n * high + (groups - n) * low <= pool), default=0)
    for wanted in (
        range(tight + REGISTER_STEP, (start if tight == low else _LARGEST_BUDGET) + 1, REGISTER_STEP) if large else ()
    ):
        takers = large if tight == high else groups - large
        other = min(
            high if tight == low else low,
            (pool - takers * wanted) // (groups - takers) // REGISTER_STEP * REGISTER_STEP,
        )
        new_low, new_high = (wanted, other) if tight == low else (other, wanted)
        if _SMALLEST_BUDGET <= new_low <= start <= new_high:
            text = ptx_edits.with_role_budgets(bench.function, {low: new_low, high: new_high})
            yield Variant(
                f"setmaxnreg {new_low} for {groups - large} and {new_high} for {large} of {groups} warpgroups", text
            )


def _bars_shared_spilling(bench: Bench, finding: Finding) -> str | None:
    function = bench.function
    body = function.text[function.body : function.end]
    dynamic = re.findall(r"\.extern\s+\.shared[^;]*?([\w$]+)\s*\[\s*\]", function.text)
    obstacles = {
        "it is already on": "enable_smem_spilling" in body,
        "it is not allowed with separate compilation": bench.is_separate,
        "it is not allowed with `setmaxnreg`": "setmaxnreg" in body,
        "it is not allowed with dynamic shared memory": any(name in body for name in dynamic),
        "it is not allowed with `assert` or `printf`": bool(finding.evidence.suspects),
        "it is not allowed with recursion": bench.facts.unbounded_stack,
    }
    return next((text for text, applies in obstacles.items() if applies), None)
