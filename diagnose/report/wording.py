"""A finding's headline and notes. The headline stands alone; a note gives evidence and never proposes a change."""

from collections.abc import Iterator

from diagnose.model import Finding, Function, LiveValues, Location, Loop, Pressure
from diagnose.report import advice
from diagnose.report.phrases import count, listed

_ORIGINS = {
    "thread-index": "the thread index",
    "global-load": "a value loaded from global memory",
    "shared-load": "a value loaded from shared memory",
    "local-load": "a value loaded from another local array",
    "other-threads": "a value from other threads",
    "call-result": "the result of a call",
    "comparison": "a comparison of run-time values",
    "argument": "a function argument",
    "parameter": "a kernel parameter",
    "constant-memory": "a value in constant memory",
    "block-index": "the block index",
    "launch-shape": "the launch shape",
    "hardware": "a hardware register",
    "running-value": "a value that changes as a loop runs",
    "loop-counter": "a loop counter",
    "choice": "a choice among constants",
}
_HEADLINES = {
    "launch-bounds": "{spills} because the launch bounds leave {limit} registers a thread",
    "register-cap": "{spills} because registers are capped at {limit} a thread",
    "warp-role-budget": "{spills} because `setmaxnreg` leaves this branch {limit} registers a thread",
    "hardware-limit": "{spills} because even 255 registers a thread are too few",
    "compiler-choice": "{spills} because ptxas chose to stay at {limit} registers a thread",
    "unstated-limit": "{spills} at {limit} registers a thread; this input does not say what set that limit",
    "dynamic-index": "{it} is in local memory because its index is known only at run time",
    "loop-not-unrolled": "{it} is in local memory because the loop that indexes it was not unrolled",
    "pointer-select": "{it} is in local memory because its address is one of several chosen at run time",
    "constant-table": "{it} is a constant table that every thread rebuilds in local memory",
    "parameter-copy": "{it} is a kernel parameter that every thread copies to local memory",
    "alloca": "`alloca` takes local memory at run time",
    "pinned-object": "{it} is in local memory though neither indexed nor passed on, as with `volatile` or type punning",
    "address-stored": "{it} is in local memory because its address is written to memory",
    "saved-registers": "{callee} was not inlined, and saves its caller's registers on the stack",
    "recursion": "{callee} is recursive, so each call takes a frame and the stack has no bound",
    "address-escapes": "{it} is in local memory because its address goes to {callee}, which was not inlined",
    "stack-arguments": "arguments or the result of {callee} travel on the stack",
    "assert": "{spills} only because of `assert`",
    "printf": "`printf` passes its arguments in a buffer on the stack",
    "math-slow-path": "a math function keeps a buffer for reducing huge arguments",
    "debug-build": "a debug build (`-G`) keeps variables on the stack",
    "address-space-dispatch": "a generic pointer is tested in case it points to local memory",
    "unused-frame": "a stack frame is reserved but never used",
    "untraced-address": "local memory is reached through an address that could not be traced to a frame",
}
_COLD = {
    "slow-path": "only arguments past 105,615 (float) or 2^31 (double) take this path",
    "dispatch": "these accesses run only if the pointer really is to local memory",
    "unused": "no instruction touches the frame",
    "printf": "the buffer costs little beside the `printf` itself",
    "failing-check": "it runs only on the way to a failed assert or a trap",
    "never-ran": "it never ran in the profile",
    "trifle": "these few accesses run once a thread, outside any loop",
}
_MAKERS = {
    "loaded": ("LDG", "LD", "LDS", "LDSM", "LDC", "TEX", "TLD"),
    "refilled": ("LDL",),
    "matrix accumulator": ("HMMA", "IMMA", "DMMA", "QMMA", "HGMMA", "IGMMA", "QGMMA", "LDTM"),
    "floating-point": (
        "FFMA",
        "FADD",
        "FMUL",
        "DFMA",
        "DADD",
        "DMUL",
        "HFMA2",
        "HADD2",
        "MUFU",
        "FSEL",
        "FMNMX",
    ),
    "integer or address": ("IMAD", "IADD3", "IADD", "LEA", "VIADD", "LOP3", "SHF", "SEL", "PRMT", "S2R"),
    "copied or constant": ("MOV", "CS2R"),
    "argument": ("argument",),
}
_CONSTRAINTS = {
    "calls": "a call needs registers of its own",
    "alignment": "wide values need aligned neighbouring registers",
}


def describe(function: Function) -> None:
    """Fill in the message, notes and fixes of each finding from its evidence and trials."""
    for finding in function.findings:
        finding.message = _headline(finding)
        finding.notes = list(_notes(function, finding))
        finding.fixes = advice.fixes(function, finding)


def subject_of(finding: Finding) -> str:
    names = [f"`{name}`" for name in finding.evidence.variables]
    if finding.variable:
        return f"`{finding.variable}`" + (f" (like {listed(names[1:])})" if names[1:] else "")
    thing = "array" if finding.reason in ("dynamic-index", "loop-not-unrolled", "constant-table") else "object"
    return listed(names, "or") if names else f"an {thing} of {finding.bytes} B"


def _headline(finding: Finding) -> str:
    evidence, template = finding.evidence, _HEADLINES[finding.reason]
    if finding.reason == "printf" and evidence.pressure:
        template = "{spills} only because of `printf`"
    elif finding.reason == "address-escapes" and not finding.frame_ranges:
        template = "{callee} was not inlined, and reaches its caller's local memory through a pointer"
    elif finding.reason == "pinned-object" and advice.is_volatile(finding):
        template = "{it} is in local memory because it is `volatile`"
    elif finding.reason == "pointer-select" and evidence.variables[1:]:
        template = "{all} are in local memory because a pointer chooses among them at run time"
    if evidence.through_pointer:
        template = template.replace("was not inlined", "is called through a pointer")
    callee = evidence.callee or ""
    return template.format(
        it=subject_of(finding),
        all=listed([f"`{name}`" for name in evidence.variables]),
        callee=callee if callee.startswith("the function at ") else f"`{callee}`" if callee else "another function",
        spills=f"{finding.bytes} B of registers spill" if finding.bytes else "registers spill to shared memory",
        limit=evidence.pressure.limit if evidence.pressure else 0,
    )


def index_origin(finding: Finding) -> str:
    words, numbers = dict(_ORIGINS), finding.evidence.parameters
    if numbers:
        words["parameter"] = f"kernel parameter{'s' * bool(numbers[1:])} {listed([str(n) for n in numbers[:4]])}"
    return listed([words[origin] for origin in finding.evidence.origins[:3]])


def place(location: Location, finding: Finding) -> str:
    """Return `line 8`, with the file's name if it is not the finding's own."""
    if finding.location and finding.location.file == location.file:
        return f"line {location.line}"
    return f"{location.file.rpartition('/')[2]}:{location.line}"


def label(finding: Finding) -> str:
    """Return what to write under the blamed code."""
    evidence = finding.evidence
    if evidence.in_library:
        return f"configures this kernel; the code itself is at {place(evidence.in_library, finding)}"
    if evidence.pressure:
        return (
            f"{evidence.pressure.peak} registers are live here"
            if finding.cause == "spill"
            else "the spills go when this call does"
        )
    if finding.reason == "pointer-select":
        return "the address is chosen at run time"
    if evidence.origins:
        inside = f" in `{evidence.indexed_in}`" if evidence.indexed_in else ""
        if inside and evidence.inline_chain:
            inside += f" ({place(evidence.inline_chain[0], finding)})"
        return f"indexed{inside} by {index_origin(finding)}"
    if finding.frame_ranges and finding.reason in ("address-escapes", "parameter-copy") and evidence.callee:
        return "its address is passed here"
    return {"recursion": "the recursive call", "address-stored": "its address is stored here"}.get(finding.reason, "")


def _loop(loop: Loop, finding: Finding) -> str:
    where = place(loop.location, finding) if loop.location else f"{loop.address:#06x}"
    details = [
        text
        for text in (loop.trips and count(loop.trips, "pass", "passes"), loop.depth > 1 and f"{loop.depth} deep")
        if text
    ]
    return f"the loop at {where}" + (f" ({', '.join(details)})" if details else "")


def traffic(finding: Finding) -> str:
    """Return `4 stores once; 1 load in the loop at line 8`."""
    parts = []
    for looped in (False, True):
        some = [access for access in finding.accesses if bool(access.loop_depth) == looped]
        stores = sum([access.is_store for access in some])
        amounts = [count(n, word) for n, word in ((stores, "store"), (len(some) - stores, "load")) if n]
        if amounts and looped and finding.evidence.loop:
            several = len({access.loop_depth for access in some}) > 1
            parts.append(f"{listed(amounts)} in {'loops such as ' * several}{_loop(finding.evidence.loop, finding)}")
        elif amounts:
            parts.append(f"{listed(amounts)} outside loops")
    return "; ".join(parts)


def _notes(function: Function, finding: Finding) -> Iterator[str]:
    evidence = finding.evidence
    if finding.accesses:
        yield traffic(finding) + (". More registers will not help" if finding.cause == "array" else "")
    if finding.executed is not None:
        stalls = count(finding.stall_samples or 0, "stall sample")
        yield f"measured: {finding.executed:,} warp-level executions and {stalls}"
    if evidence.origins and not (finding.location and finding.location.text):
        yield label(finding)
    if evidence.pressure:
        yield from _pressure_notes(function, finding, evidence.pressure)
    if finding.cause == "spill" and not any(
        trial.change == "remove-checks" and trial.after for trial in finding.trials
    ):
        for kind in sorted({suspect.kind for suspect in evidence.suspects}):
            at = next((s.location for s in evidence.suspects if s.kind == kind and s.location), None)
            yield f"untested suspect: the `{kind}`{f' at {place(at, finding)}' if at else ''} also takes registers"
    if evidence.callee_definition and finding.location and evidence.callee_definition.line != finding.location.line:
        yield f"`{evidence.callee}` is defined at {place(evidence.callee_definition, finding)}"
    if finding.reason == "recursion":
        yield "no tool can size this stack; past `cudaLimitStackSize` (1 KB a thread by default) the kernel faults"
    if evidence.cold and finding.harmless:
        yield f"ignore this: {_COLD[evidence.cold]}"


def _values(groups: list[LiveValues], finding: Finding) -> str:
    totals: dict[str, int] = {}
    for group in groups:
        kind = next((kind for kind, opcodes in _MAKERS.items() if group.made_by in opcodes), "other")
        key = f"from {place(group.location, finding)}" if group.location else kind
        totals[key] = totals.get(key, 0) + group.registers
    return ", ".join(f"{n} {key}" for key, n in sorted(totals.items(), key=lambda pair: -pair[1])[:4])


def _pressure_notes(function: Function, finding: Finding, pressure: Pressure) -> Iterator[str]:
    if pressure.set_by == "__launch_bounds__" and pressure.threads:
        shape = f"{count(pressure.blocks or 1, 'block')} of {pressure.threads} threads"
        yield f"65,536 registers an SM, shared by {shape}, leave {pressure.limit} a thread"
    elif pressure.set_by and not pressure.set_at:
        yield f"the limit of {pressure.limit} comes from `{pressure.set_by}`"
    elif finding.reason == "compiler-choice":
        yield f"up to {function.register_cap} registers were allowed; ptxas preferred more threads to fewer spills"
    if pressure.live:
        where = "" if finding.location and finding.cause == "spill" else f" at {pressure.peak_address:#06x}"
        yield f"of {pressure.peak} registers live at the peak{where}: {_values(pressure.live, finding)}"
    if pressure.spilled:
        yield f"among the spilled registers: {_values(pressure.spilled, finding)}"
    if pressure.peak < pressure.limit - 2:
        reasons = ["it is counted after spilling", "ptxas reserves 2", *(_CONSTRAINTS[c] for c in pressure.constraints)]
        yield f"the peak is below the limit of {pressure.limit} because {listed(reasons)}"
    if shared := sum([access.is_shared for access in finding.accesses]):
        yield f"{shared} of these accesses go to shared memory, not local memory (`enable_smem_spilling`)"
