"""A finding's headline and notes. The headline stands alone; a note gives evidence and never proposes a change."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from diagnose.model.evidence import Coldness, Evidence, Limiter, LiveValues, Location, Loop, Origin, Pressure, Site
from diagnose.model.finding import Finding
from diagnose.model.phrases import count, listed, plural
from diagnose.model.reasons.abi import UNREACHABLE_CODE
from diagnose.model.reasons.array import ADDRESS_STORED, LOOP_NOT_UNROLLED, POINTER_SELECT
from diagnose.model.reasons.call import ADDRESS_ESCAPES, RECURSION
from diagnose.model.reasons.record import Shows, When
from diagnose.model.reasons.spill import COMPILER_CHOICE
from diagnose.model.report import Function, Report
from diagnose.model.terms import CUDA, Terms
from diagnose.report import trial_results

_ORIGINS: dict[Origin, str] = {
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
_SITES = {
    LOOP_NOT_UNROLLED.name: "also indexed here, by the counter of a rolled loop",
    POINTER_SELECT.name: "its address is also chosen here",
    ADDRESS_STORED.name: "its address is also stored here",
    ADDRESS_ESCAPES.name: "its address is also passed here",
}
_MOST_LISTED = 8
_LABELS = {
    Shows.CHOICE: "the address is chosen at run time",
    Shows.STORED_ADDRESS: "its address is stored here",
    Shows.RECURSIVE_CALL: "the recursive call",
}
_COLD: dict[Coldness, str] = {
    "slow-path": "only arguments past 105,615 (float) or 2^31 (double) take this path",
    "dispatch": "these accesses run only if the pointer really is to local memory",
    "unused": "no instruction touches the frame",
    "printf": "the buffer costs little beside the printing itself",
    "failing-check": "it runs only on the way to a failed assert or a trap",
    "rare-operands": "only unusual operands, such as denormals and infinities, take this path",
    "unreachable": "no call in this kernel can lead there",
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
_MOST_VALUES = 4
_CONSTRAINTS = {
    "calls": "a call needs registers of its own",
    "alignment": "wide values need aligned neighbouring registers",
}


def worded(report: Report) -> Report:
    """Give each finding its message and notes, and each fix its result. This comes last, and nothing reads it back."""

    def with_words(function: Function, finding: Finding) -> Finding:
        if finding.is_known and finding.message:  # it was taken from a baseline, which keeps no evidence
            return finding
        fixes = [
            replace(fix, result=trial_results.described(trial)) if (trial := finding.trial_of(fix.name)) else fix
            for fix in finding.fixes
        ]
        return replace(
            finding,
            message=_headline(finding, function.terms),
            notes=list(_notes(function, finding)),
            fixes=fixes,
        )

    return report.with_each_function(lambda _, f: f.with_each_finding(functools.partial(with_words, f)))


def title(finding: Finding) -> str:
    return f"{finding.cause}[{finding.reason}]"


def subject_of(finding: Finding) -> str:
    evidence = finding.evidence
    if others := [f"`{name}`" for name in evidence.variables[1:]]:
        return f"`{finding.variable}` (like {listed(others)})"
    if finding.variable:
        return f"`{finding.variable}`"
    if evidence.library_variable:
        return f"a library's local of {finding.bytes} B"
    thing = "array" if finding.record.evidence is Shows.INDEX else "object"
    return f"an {thing} of {finding.bytes} B"


def _holds(circumstance: When, finding: Finding) -> bool:
    match circumstance:
        case When.SPILLING:
            return finding.evidence.pressure is not None
        case When.FRAME_IS_ELSEWHERE:
            return not finding.frame_ranges
        case When.VOLATILE:
            return finding.evidence.is_volatile
        case When.SEVERAL_VARIABLES:
            return len(finding.evidence.variables) > 1
        case When.SEVERAL_SAVERS:
            return len(finding.evidence.savers) > 1


def _headline(finding: Finding, terms: Terms) -> str:
    evidence, reason = finding.evidence, finding.record
    special = (text for circumstance, text in reason.other_headlines.items() if _holds(circumstance, finding))
    return next(special, reason.headline).format(
        it=subject_of(finding),
        all=listed([f"`{name}`" for name in evidence.variables]),
        callee=_callee(evidence),
        call="a call through a pointer" if evidence.through_pointer else "a call that was not inlined",
        savers=_some([f"`{name}`" for name in evidence.savers]),
        not_inlined="is called through a pointer" if evidence.through_pointer else "was not inlined",
        spills=_spills(finding),
        limit=evidence.pressure.limit if evidence.pressure else 0,
        **vars(terms),
    )


def _spills(finding: Finding) -> str:
    whose = f", `{finding.variable}` among them," if finding.variable else ""
    return f"{finding.bytes} B of registers{whose} spill" if finding.bytes else "registers spill to shared memory"


def _some(items: Sequence[str]) -> str:
    if len(items) > _MOST_VALUES:
        return listed([*items[: _MOST_VALUES - 1], f"{len(items) - _MOST_VALUES + 1} more"])
    return listed(items)


def _callee(evidence: Evidence) -> str:
    if not evidence.callee and len(evidence.savers) == 1:
        return f"`{evidence.savers[0]}`"
    if not evidence.callee:
        return "another function"
    return f"`{evidence.callee}`" if evidence.callee_is_named else evidence.callee


def index_origin(finding: Finding) -> str:
    words = dict(_ORIGINS)
    if numbers := finding.evidence.parameters:
        words["parameter"] = f"kernel {plural('parameter', len(numbers))} {listed([str(n) for n in numbers[:4]])}"
    return listed([words[origin] for origin in finding.evidence.origins[:3]])


def place(location: Location, finding: Finding) -> str:
    """Return `line 8`, with the file's name if it is not the finding's own."""
    return _line(location, finding.location)


def _line(location: Location, home: Location | None) -> str:
    if home and home.file == location.file:
        return f"line {location.line}"
    return f"{location.file.rpartition('/')[2]}:{location.line}"


def label(finding: Finding) -> str:
    """Return what to write under the blamed code."""
    evidence = finding.evidence
    if evidence.in_library:
        return f"configures this kernel; the code itself is at {place(evidence.in_library, finding)}"
    if evidence.pressure and finding.cause == "spill":
        return f"{evidence.pressure.peak} registers are live here"
    if evidence.pressure:
        return "the spills go when this call does"
    if evidence.origins:
        inside = f" in `{evidence.indexed_in}`" if evidence.indexed_in else ""
        if inside and evidence.inline_chain:
            inside += f" ({place(evidence.inline_chain[0], finding)})"
        return f"indexed{inside} by {index_origin(finding)}"
    if finding.record.evidence is Shows.PASSED_ADDRESS and finding.frame_ranges and evidence.callee:
        return "its address is passed here"
    return _LABELS.get(finding.record.evidence, "")


def _loop(loop: Loop, finding: Finding) -> str:
    where = place(loop.location, finding) if loop.location else f"{loop.address:#06x}"
    details = []
    if loop.trips:
        details.append(count(loop.trips, "pass", "passes"))
    if loop.depth > 1:
        details.append(f"{loop.depth} deep")
    return f"the loop at {where} ({', '.join(details)})" if details else f"the loop at {where}"


def traffic(finding: Finding) -> str:
    """Return `4 stores once; 1 load in the loop at line 8`."""
    parts = []
    for looped in (False, True):
        some = [access for access in finding.accesses if bool(access.loop_depth) == looped]
        stores = sum([access.is_store for access in some])
        amounts = [count(n, word) for n, word in ((stores, "store"), (len(some) - stores, "load")) if n]
        if amounts and looped and finding.evidence.loop:
            where = _loop(finding.evidence.loop, finding)
            if len({access.loop_depth for access in some}) > 1:
                where = f"loops such as {where}"
            parts.append(f"{listed(amounts)} in {where}")
        elif amounts:
            parts.append(f"{listed(amounts)} outside loops")
    return "; ".join(parts)


def _notes(function: Function, finding: Finding) -> Iterator[str]:
    evidence = finding.evidence
    terms = function.terms
    if finding.accesses:
        yield traffic(finding) + (". More registers will not help" if finding.cause == "array" else "")
    if finding.executed is not None:
        stalls = count(finding.stall_samples or 0, "stall sample")
        yield f"measured: {finding.executed:,} warp-level executions and {stalls}"
    if evidence.origins and not (finding.location and finding.location.text):
        yield label(finding)
    yield from _object_notes(finding)
    if evidence.pressure:
        yield from _pressure_notes(function, finding, evidence.pressure)
    if finding.cause == "spill" and not any(trial.values.without and trial.after for trial in finding.trials):
        for kind in evidence.checks:
            at = next((s.location for s in evidence.suspects if s.kind == kind and s.location), None)
            call = terms.assert_call if kind == "assert" else terms.print_call
            yield f"untested suspect: {call}{f' at {place(at, finding)}' if at else ''} also takes registers"
    if evidence.callee_definition and finding.location and evidence.callee_definition.line != finding.location.line:
        yield f"`{evidence.callee}` is defined at {place(evidence.callee_definition, finding)}"
    if finding.has_reason(UNREACHABLE_CODE) and finding.frame_ranges:
        yield f"that code is {_some([f'`{name}`' for name in dict.fromkeys(r.frame for r in finding.frame_ranges)])}"
    if finding.has_reason(RECURSION):
        yield "no tool can size this stack; past `cudaLimitStackSize` (1 KB a thread by default) the kernel faults"
    if evidence.cold and finding.harmless:
        yield f"ignore this: {_COLD[evidence.cold]}"


def _object_notes(finding: Finding) -> Iterator[str]:
    evidence = finding.evidence
    if evidence.member:
        whole = f"all {finding.bytes} B of `{finding.variable}` are in local memory because"
        is_whole = finding.bytes >= (evidence.declared_bytes or 0)
        yield f"{whole} `{evidence.member}` is indexed" if is_whole else f"only `{evidence.member}` is in local memory"
    if evidence.library_variable:
        yield f"the library calls it `{evidence.library_variable}`"
    if evidence.locals:
        largest = [f"`{local.name}` ({local.type}, {local.bytes} B)" for local in evidence.locals]
        yield f"the frame holds {_first_few(largest)}"
    if evidence.may_be_several:
        yield "there is no PTX to state its bounds, so this range may hold several objects"
    if len(finding.sites) > 1:
        lines = list(dict.fromkeys(place(site, finding) for site in finding.sites))
        every = "both" if len(finding.sites) == 2 else f"all {len(finding.sites)}"
        yield f"it stays in memory until {every} places are changed: {_first_few(lines)}"
    if evidence.zeroed_at:
        zeroing = "is its constructor setting" if evidence.zeroed_by_constructor else "only sets"
        yield f"most of this traffic {zeroing} it to zero, at {place(evidence.zeroed_at, finding)}"


def _first_few(items: list[str]) -> str:
    if len(items) <= _MOST_LISTED:
        return listed(items)
    return listed([*items[:_MOST_LISTED], f"{len(items) - _MOST_LISTED} more"])


def size_of(finding: Finding) -> str:
    declared = finding.evidence.declared_bytes
    if declared is None and len(finding.evidence.variables) > 1:
        return f"{finding.bytes} B with the others"
    if declared is None or declared == finding.bytes:
        return f"{finding.bytes} B"
    if declared < finding.bytes:
        return f"{declared} B of these {finding.bytes}"
    return f"{finding.bytes} B of its {declared}"


def site_label(site: Site) -> str:
    return _SITES.get(site.reason, "also indexed here")


def holders(groups: Sequence[LiveValues], home: Location | None) -> str:
    """Return ``39 hold `sums`, 4 from line 12``. Lines in the file of `home` go without its name."""
    totals = Counter[str]()
    for group in groups:
        if group.variable:
            words = f"{'holds' if group.registers == 1 else 'hold'} `{group.variable}`"
        elif group.location:
            words = f"from {_line(group.location, home)}"
        else:
            words = next((kind for kind, opcodes in _MAKERS.items() if group.made_by in opcodes), "other")
        totals[words] += group.registers
    return ", ".join(f"{registers} {words}" for words, registers in totals.most_common(_MOST_VALUES))


def _knob(limiter: Limiter, terms: Terms) -> str | None:
    if terms is CUDA:
        return limiter
    return terms.role_budget if limiter == "setmaxnreg" else terms.register_cap


def _pressure_notes(function: Function, finding: Finding, pressure: Pressure) -> Iterator[str]:
    if pressure.set_by == "__launch_bounds__" and pressure.threads:
        shape = f"{count(pressure.blocks or 1, 'block')} of {pressure.threads} threads"
        yield f"65,536 registers an SM, shared by {shape}, leave {pressure.limit} a thread"
    elif pressure.set_by and not pressure.set_at:
        if knob := _knob(pressure.set_by, function.terms):
            yield f"the limit of {pressure.limit} comes from `{knob}`"
    elif finding.has_reason(COMPILER_CHOICE):
        yield f"up to {function.register_cap} registers were allowed; ptxas preferred more threads to fewer spills"
    if pressure.overruled and pressure.blocks:
        yield f"ptxas ignored the request for {pressure.overruled} blocks, which cannot fit an SM"
    elif pressure.overruled:
        yield f"ptxas applied {pressure.limit} in place of the {pressure.overruled} registers that were asked for"
    if pressure.live:
        where = "" if finding.location and finding.cause == "spill" else f" at {pressure.peak_address:#06x}"
        yield f"of {pressure.peak} registers live at the peak{where}: {holders(pressure.live, finding.location)}"
    if pressure.spilled:
        yield f"among the spilled registers: {holders(pressure.spilled, finding.location)}"
    if pressure.peak < pressure.limit - 2:
        reasons = ["it is counted after spilling", "ptxas reserves 2", *(_CONSTRAINTS[c] for c in pressure.constraints)]
        yield f"the peak is below the limit of {pressure.limit} because {listed(reasons)}"
    if not pressure.marked and not any(".LU" in access.opcode for access in finding.accesses):
        yield "with no spill marks, the code alone cannot tell these from a variable that is kept in memory on purpose"
    if shared := sum([access.is_shared for access in finding.accesses]):
        yield f"{shared} of these accesses go to shared memory, not local memory"
