"""A finding's notes. A note gives evidence, and never proposes a change."""

from collections.abc import Iterator

from diagnose.model.evidence import Coldness, Loop
from diagnose.model.finding import Finding
from diagnose.model.phrases import count, first_few, listed
from diagnose.model.reasons.abi import UNREACHABLE_CODE
from diagnose.model.reasons.call import RECURSION
from diagnose.model.report import Function
from diagnose.report import captions, spill_notes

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


def of(function: Function, finding: Finding) -> Iterator[str]:
    evidence = finding.evidence
    terms = function.terms
    if finding.accesses:
        yield traffic(finding) + (". More registers will not help" if finding.cause == "array" else "")
    if finding.executed is not None:
        stalls = count(finding.stall_samples or 0, "stall sample")
        yield f"measured: {finding.executed:,} warp-level executions and {stalls}"
    if evidence.origins and not (finding.location and finding.location.text):
        yield captions.label(finding)
    yield from _object_notes(finding)
    if evidence.pressure:
        yield from spill_notes.of(function, finding, evidence.pressure)
    if finding.cause == "spill" and not any(trial.values.without and trial.after for trial in finding.trials):
        for kind in evidence.checks:
            at = next((s.location for s in evidence.suspects if s.kind == kind and s.location), None)
            call = terms.assert_call if kind == "assert" else terms.print_call
            yield f"untested suspect: {call}{f' at {captions.place(at, finding)}' if at else ''} also takes registers"
    if evidence.callee_definition and finding.location and evidence.callee_definition.line != finding.location.line:
        yield f"`{evidence.callee}` is defined at {captions.place(evidence.callee_definition, finding)}"
    if finding.has_reason(UNREACHABLE_CODE) and finding.frame_ranges:
        owners = dict.fromkeys(f"`{part.frame}`" for part in finding.frame_ranges)
        yield f"that code is {first_few(list(owners))}"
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
        yield f"the frame holds {first_few(largest)}"
    if evidence.may_be_several:
        yield "there is no PTX to state its bounds, so this range may hold several objects"
    if len(finding.sites) > 1:
        lines = list(dict.fromkeys(captions.place(site, finding) for site in finding.sites))
        every = "both" if len(finding.sites) == 2 else f"all {len(finding.sites)}"
        yield f"it stays in memory until {every} places are changed: {first_few(lines)}"
    if evidence.zeroed_at:
        zeroing = "is its constructor setting" if evidence.zeroed_by_constructor else "only sets"
        yield f"most of this traffic {zeroing} it to zero, at {captions.place(evidence.zeroed_at, finding)}"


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


def _loop(loop: Loop, finding: Finding) -> str:
    where = captions.place(loop.location, finding) if loop.location else f"{loop.address:#06x}"
    details = []
    if loop.trips:
        details.append(count(loop.trips, "pass", "passes"))
    if loop.depth > 1:
        details.append(f"{loop.depth} deep")
    return f"the loop at {where} ({', '.join(details)})" if details else f"the loop at {where}"
