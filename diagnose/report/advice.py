"""The fixes to propose for a finding, and what compiling them showed. Advice states its trade and promises no speed."""

from collections.abc import Iterator

from diagnose.model import Finding, Fix, Function, Outcome, Trial, names
from diagnose.report.phrases import count
from diagnose.toolchain import architectures

_SHARED_SPILLING = 'spill to shared memory with `asm volatile(".pragma \\"enable_smem_spilling\\";");` (CUDA 13)'
_LESS_LIVE = "keep fewer values alive at once: a smaller tile a thread, less unrolling, or loads nearer their use"
_SHORT_ARRAY = 64  # bytes, up to which a select chain is worth trying
_FITS_SHARED = 512  # bytes a thread: 64 KB for a block of 128
_PLAIN = {
    "pointer-select": "choose between values, not addresses: pass and return by value, or select each element",
    "alloca": "use a fixed-size array with constant indices, or a slice of shared or global memory",
    "address-stored": "store a value or an index in place of the pointer, or keep the object in shared memory",
    "recursion": "turn the recursion into a loop",
    "math-slow-path": "if the frame is in the way, `sinpi`, `cospi` and the less accurate `__sinf` need none",
    "debug-build": "build with `-lineinfo` in place of `-G` to see the code that ships",
    "address-space-dispatch": "to remove the test, tell the compiler the space: `__builtin_assume(__isGlobal(p))`",
    "unused-frame": "to remove the frame, drop the local object whose address is taken but never used",
    "untraced-address": "read the instructions with `-v`; the address comes from memory or from inline PTX",
}


def fixes(function: Function, finding: Finding) -> list[Fix]:
    by_change: dict[str, Trial] = {}
    for trial in finding.trials:
        if not (trial.change in by_change and by_change[trial.change].cured):
            by_change[trial.change] = trial
    found = []
    for change, summary in _proposals(function, finding):
        tried = by_change.get(change) or (by_change.get("any") if change else None)
        if tried and change == "shared-spilling" and "allowed" in (tried.problem or ""):
            continue
        if tried and tried.setting and tried.after and change != "remove-checks":
            summary = _with_setting(function, tried, summary)
        found.append(Fix(summary, tried.cured, _result(tried), tried.patch) if tried else Fix(summary))
    return sorted(found, key=lambda fix: {True: 0, None: 1, False: 2}[fix.verified])


def is_volatile(finding: Finding) -> bool:
    declaration = finding.evidence.declaration
    return declaration is not None and "volatile" in (declaration.text or "")[: declaration.column]


def _proposals(function: Function, finding: Finding) -> Iterator[tuple[str, str]]:
    """Yield each fix, with the name of the trial that can prove it."""
    reason, evidence = finding.reason, finding.evidence
    it = f"`{finding.variable}`" if finding.variable else "it"
    callee = f"`{evidence.callee}`" if evidence.callee and " " not in evidence.callee[:4] else "the callee"
    inline = (
        "inline",
        f"mark {callee} `__forceinline__`, with its definition in view; the code grows with each call site",
    )
    if evidence.through_pointer:
        inline = "", f"call {callee} directly, by a `switch` or a template argument, so that it can be inlined"
    if evidence.pressure:
        yield from _for_spills(function, finding)
    elif function.language == "triton" and reason == "math-slow-path":
        yield (
            "",
            "if the frame itself is in the way, `libdevice.fast_sinf` and `fast_cosf` need none, but are less accurate",
        )
    elif reason in _PLAIN:
        yield "", _PLAIN[reason]
    elif reason == "printf":
        yield "", "leave `printf` out of builds that you time"
    elif reason == "loop-not-unrolled":
        yield "unroll", "put `#pragma unroll` on that loop; the array then takes registers, and the code grows"
    elif reason == "dynamic-index":
        if evidence.origins == ["loop-counter"] and finding.bytes <= _FITS_SHARED:
            yield (
                "unroll",
                "give the loop a constant bound (a template parameter, with an `if` inside) and `#pragma unroll`",
            )
        if finding.bytes <= _FITS_SHARED:
            yield (
                "",
                f"move {it} to shared memory, one column a thread, at {finding.bytes} B for each thread of a block",
            )
        if (
            finding.bytes <= _FITS_SHARED
            and "parameter" in evidence.origins
            and set(evidence.origins) <= {"parameter", "loop-counter"}
        ):
            yield "", "if that parameter takes few values, make it a template argument, so that the index is a constant"
        if finding.bytes <= _FITS_SHARED:
            odds = "time it" if finding.bytes <= _SHORT_ARRAY else "at this size that is often slower than the array"
            yield "", f"replace the index with an unrolled chain of selects; {odds}"
        else:
            yield "", f"{it} is too large for registers or shared memory; shrink it, or share one copy among threads"
    elif reason == "constant-table":
        yield "static", f"declare {it} `static`, so that one copy in global memory serves every thread"
    elif reason == "parameter-copy":
        yield "grid-constant", f"declare {it} `const __grid_constant__` (CUDA 11.7), so that it is read in place"
        if evidence.callee:
            yield inline
    elif reason == "pinned-object":
        meaning = "this changes meaning, as the compiler may then merge or remove its accesses"
        yield "drop-volatile", f"drop `volatile` from {it}{'' if is_volatile(finding) else ' if it has it'}; {meaning}"
        if not is_volatile(finding):
            yield "", "if its bytes are read as another type, use `memcpy` or shifts on whole values"
    elif names.is_helper(evidence.callee or ""):
        yield "", "this is a compiler helper; it needs a frame only under -rdc, recursion or calls through pointers"
    else:
        yield inline
        if reason == "stack-arguments":
            yield "", "pass only the fields that it reads, or a pointer to the original"
        elif reason == "address-escapes":
            yield "", "pass and return the values themselves, not their address"


def _for_spills(function: Function, finding: Finding) -> Iterator[tuple[str, str]]:
    pressure, kinds = finding.evidence.pressure, sorted({suspect.kind for suspect in finding.evidence.suspects})
    if pressure is None:
        return
    if function.language == "triton":
        yield from _for_triton(function, finding)
        return
    tried = next((t.setting for t in reversed(finding.trials) if t.change == "remove-checks" and t.setting), None)
    how = {"assert": "the asserts (`-DNDEBUG`)", "printf": "the `printf`"}
    removal = (
        "remove-checks",
        "build without " + " and ".join(how[kind] for kind in (tried.split(" and ") if tried else kinds)),
    )
    if finding.cause == "abi":
        yield removal
    if "assert" in kinds and (finding.cause == "abi" or any(trial.change == "trap" for trial in finding.trials)):
        yield "trap", "keep the check as `if (!(condition)) __trap();`, which makes no call but prints no message"
    if pressure.limit < architectures.MAX_REGISTERS:
        yield _more_registers(finding)
    if finding.cause == "spill":
        if kinds:
            yield removal
        yield "", _LESS_LIVE
    shared = any(access.is_shared for access in finding.accesses)
    if not (kinds or shared or function.unbounded_stack or pressure.set_by == "setmaxnreg") and function.is_kernel:
        yield "shared-spilling", _SHARED_SPILLING


def _more_registers(finding: Finding) -> tuple[str, str]:
    pressure, trade = finding.evidence.pressure, "fewer threads then fit an SM"
    threads, blocks, set_by = (pressure.threads, pressure.blocks, pressure.set_by) if pressure else (None, None, None)
    if set_by == "setmaxnreg":
        return "role-budgets", "give this branch more registers in `setmaxnreg`, taken from the other role"
    if threads and set_by == "__launch_bounds__":
        if blocks and blocks > 1:
            return "launch-bounds", f"ask for fewer than {blocks} blocks an SM in `__launch_bounds__`; {trade}"
        return (
            "launch-bounds",
            f"use blocks of fewer than {threads} threads, and say so in `__launch_bounds__`; {trade}",
        )
    if finding.reason == "compiler-choice":
        if threads:
            return "launch-bounds", f"let ptxas use more registers with `__launch_bounds__({threads}, 1)`; {trade}"
        return (
            "register-cap",
            f"let ptxas use more registers with `__launch_bounds__(threads, 1)` or `__maxnreg__`; {trade}",
        )
    change = "launch-bounds" if threads and not set_by else "register-cap"
    return (
        change,
        f"raise {f'`{set_by}`' if set_by else 'the limit'} (`why-local sweep` shows each cap's effect); {trade}",
    )


def _for_triton(function: Function, finding: Finding) -> Iterator[tuple[str, str]]:
    warps = (function.max_threads or 0) // architectures.WARP
    if finding.reason == "register-cap":
        yield "register-cap", "raise or drop `maxnreg`; fewer threads then fit an SM"
    elif finding.reason == "compiler-choice":
        yield (
            "register-cap",
            "set `maxnreg` above that, so that ptxas uses more registers; fewer threads then fit an SM",
        )
    if finding.evidence.suspects:
        yield "remove-checks", "run without `tl.device_assert` and `tl.device_print` (unset `TRITON_DEBUG`)"
    yield "", "use smaller block sizes (`BLOCK_M`, `BLOCK_N`, …) or fewer `num_stages`, so that each thread holds less"
    if finding.reason == "launch-bounds":
        yield "", f"`num_warps={warps}` already takes the whole register file; more warps only divide it further"
    else:
        yield "", f"raise `num_warps` (now {warps}), which spreads each block over more threads"


def _with_setting(function: Function, trial: Trial, summary: str) -> str:
    setting = trial.setting or ""
    if function.language == "triton" and trial.cured:
        return f"use `maxnreg={''.join(filter(str.isdigit, setting))}`"
    smaller = function.max_threads and setting.startswith("__launch") and f"({function.max_threads}," not in setting
    if trial.change == "role-budgets":
        return f"use {setting}"
    return f"use `{setting}`" + (", and launch blocks of that size" if smaller else "") if trial.cured else summary


def _result(trial: Trial) -> str:
    before, after = trial.before, trial.after
    if not before or not after:
        return f"not tried: {trial.problem}"
    is_source = trial.change in ("unroll", "inline", "static", "grid-constant", "drop-volatile")
    what, old, new = (
        ("the frame goes", before.frame_bytes, after.frame_bytes)
        if is_source or before.spill_store_bytes == after.spill_store_bytes == 0
        else ("spill stores go", before.spill_store_bytes, after.spill_store_bytes)
    )
    change = f"{what} from {old} B to {new} B"
    if trial.cured:
        return f"verified: {change}{_price(before, after)}"
    return (
        "tried, no effect"
        if new == old
        else f"tried, {'not enough' if new < old else 'worse'}: {change}{_price(before, after)}"
    )


def _price(before: Outcome, after: Outcome) -> str:
    parts = []
    if after.registers and after.registers != before.registers:
        parts.append(f"registers from {before.registers} to {after.registers}")
    if after.blocks_per_sm != before.blocks_per_sm and before.blocks_per_sm and after.blocks_per_sm:
        parts.append(f"from {before.blocks_per_sm} to {count(after.blocks_per_sm, 'block')} an SM")
    elif not before.blocks_per_sm and after.registers > before.registers:
        old, new = (
            architectures.REGISTER_FILE // architectures.round_up(o.registers or 1, 8) // 128 * 128
            for o in (before, after)
        )
        parts += [f"registers then allow {new} threads an SM, not {old}"] * (new < old)
    if after.shared_bytes > before.shared_bytes:
        parts.append(f"{after.shared_bytes - before.shared_bytes:,} B more shared memory a block")
    return "".join(f", {part}" for part in parts)
