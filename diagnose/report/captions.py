"""What is written beside the code: places, and what happens at them."""

from diagnose.model.evidence import Location, Origin, Site
from diagnose.model.finding import Finding
from diagnose.model.phrases import listed, plural
from diagnose.model.reasons.array import ADDRESS_STORED, LOOP_NOT_UNROLLED, POINTER_SELECT
from diagnose.model.reasons.call import ADDRESS_ESCAPES
from diagnose.model.reasons.record import Shows

_ORIGINS: dict[Origin, str] = {
    "thread-index": "the thread index",
    "global-load": "a value loaded from global memory",
    "shared-load": "a value loaded from shared memory",
    "local-load": "a value loaded from local memory",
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
_LABELS = {
    Shows.CHOICE: "the address is chosen at run time",
    Shows.STORED_ADDRESS: "its address is stored here",
    Shows.RECURSIVE_CALL: "the recursive call",
}


def index_origin(finding: Finding) -> str:
    words = dict(_ORIGINS)
    if numbers := finding.evidence.parameters:
        words["parameter"] = f"kernel {plural('parameter', len(numbers))} {listed([str(n) for n in numbers[:4]])}"
    return listed([words[origin] for origin in finding.evidence.origins[:3]])


def place(location: Location, finding: Finding) -> str:
    """Return `line 8`, with the file's name if it is not the finding's own."""
    return place_from(location, finding.location)


def place_from(location: Location, home: Location | None) -> str:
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
