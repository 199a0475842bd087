"""From analysed code to the report's entry for one function."""

import hashlib
from collections import Counter

from diagnose.analysis import roles
from diagnose.analysis.code import AnalysedCode
from diagnose.causes import classify
from diagnose.causes.case import Case
from diagnose.model import Finding, FrameRange, Function, names
from diagnose.source import staleness
from diagnose.source.sources import Sources


def fill(function: Function, code: AnalysedCode, sources: Sources) -> None:
    case = Case(code, sources)
    staleness.check(code, sources)
    function.findings = classify.findings(case)
    function.registers = code.registers
    own_frames = [routine for routine in code.flow.routines if routine.frame_bytes] or code.flow.routines[:1]
    function.frames = [FrameRange(case.name_of(r), 0, size) for r in own_frames if (size := code.frame_bytes(r))]
    function.unbounded_stack |= any(finding.reason == "recursion" for finding in function.findings)
    if (opening := code.section.positions[0]) and opening[-1][0].endswith(".py"):
        function.language = "numba" if function.symbol.startswith("_Z") else "triton"
    counted = [
        access for access in (*case.layout.spills, *case.layout.saves) if access.operation.name in ("STL", "LDL")
    ]
    function.spill_store_bytes = sum(access.size for access in counted if access.is_store)
    function.spill_load_bytes = sum(access.size for access in counted if not access.is_store)
    function.notes += _differences_from_ptxas(case, counted)


def _differences_from_ptxas(case: Case, counted: list[roles.StackAccess]) -> list[str]:
    notes, flow = [], case.code.flow
    in_callees = {flow.routine_at(access.at) for access in counted} - {flow.routines[0]} if flow.routines[1:] else set()
    if any(names.is_helper(routine.symbol) for routine in in_callees):
        notes.append("some spills are inside a compiler helper, where `ptxas -v` may not count them")
    elif in_callees:
        notes.append("spills and saves include those of callees, which `ptxas -v` lists under their own names")
    if len(counted) < len(case.layout.spills) + len(case.layout.saves):
        notes.append(
            "the spill bytes here are those of local memory; `ptxas -v` offsets them by what goes to shared memory"
        )
    return notes


def identity(finding: Finding) -> tuple[str, ...]:
    """Return what stays the same when lines move, addresses shift or the checkout is elsewhere."""
    if finding.cause == "spill":
        return ("spill",)  # which limit binds can change while the spills stay
    return finding.reason, finding.variable or names.stable(finding.evidence.callee or "")


def add_fingerprints(function: Function) -> None:
    seen = Counter[tuple[str, ...]]()
    for finding in sorted(function.findings, key=lambda f: (f.location.line if f.location else 0, f.bytes)):
        key = identity(finding)
        text = "\0".join((names.stable(function.name), *key, str(seen[key])))
        finding.fingerprint = hashlib.sha256(text.encode()).hexdigest()[:20]
        seen[key] += 1
