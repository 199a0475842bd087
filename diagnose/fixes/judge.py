"""What an edit did: to its finding, to the rest of the file, and most likely to the time."""

from diagnose.binary.cubin import FunctionFacts
from diagnose.fixes import launches
from diagnose.fixes.builder import Compiled
from diagnose.model import keys, names
from diagnose.model.finding import Finding
from diagnose.model.report import Function
from diagnose.model.trial import Outcome
from diagnose.toolchain import architectures

# docs/fixes.md has the timings behind these.
_FEW_THREADS = 256
_FEW_SPILLS = 150  # stores a thread


def count_like(function: Function, finding: Finding) -> int:
    """Count the findings that are this one, or hold its object for another reason."""

    def is_like(other: Finding) -> bool:
        if finding.evidence.pressure or other.evidence.pressure:
            return bool(finding.evidence.pressure and _local_spills(other))
        if finding.variable and other.variable:
            return other.variable == finding.variable
        return other.bytes == finding.bytes or keys.of_finding(other) == keys.of_finding(finding)

    return sum(map(is_like, function.findings))


def _local_spills(finding: Finding) -> int:
    return sum(access.bytes for access in finding.accesses if access.role == "spill" and not access.is_shared)


def cures(finding: Finding, before: Function, after: Function) -> bool:
    """The finding must go, and not by turning into spills or into another object."""

    def spills(function: Function) -> int:
        return sum(map(_local_spills, function.findings))

    def objects(function: Function) -> int:
        return sum(other.bytes for other in function.findings if not other.evidence.pressure)

    if finding.evidence.pressure:
        return not spills(after) and objects(after) <= objects(before)
    has_gone = count_like(after, finding) < count_like(before, finding)
    return has_gone and spills(after) <= spills(before) and 2 * (objects(before) - objects(after)) >= finding.bytes


def outcome(function: Function, facts: FunctionFacts, arch: str) -> Outcome:
    registers = facts.registers or 0
    threads = facts.max_threads
    return Outcome(
        registers=registers,
        frame_bytes=sum(frame.end for frame in function.frames),
        spill_store_bytes=function.spill_store_bytes,
        spill_load_bytes=function.spill_load_bytes,
        shared_bytes=facts.shared_bytes,
        blocks_per_sm=architectures.blocks_per_sm(arch, registers, threads, facts.shared_bytes) if threads else None,
        threads_per_sm=architectures.threads_per_sm(arch, registers) if registers else None,
        instructions=facts.instructions,
    )


def spill_instructions(facts: FunctionFacts) -> int:
    return min(len(facts.spill_marks), facts.local_accesses)  # spills to shared memory are marked too


def harm(before: Compiled, after: Compiled) -> str | None:
    """Say what gets worse anywhere in the file."""
    where = f"on {after.cubin.arch}"
    if any(facts.is_kernel and key not in after.facts for key, facts in before.facts.items()):
        return f"a kernel is no longer built {where}"
    for old, new in before.beside(after):
        name = names.shorten(names.demangle(old.symbol))
        if spill_instructions(new) > spill_instructions(old):
            return f"`{name}` spills more {where}"
        # Compiled apart, a function takes over the frame of what it inlines.
        if new.frame_bytes > old.frame_bytes and not after.cubin.is_relocatable:
            return f"the frame of `{name}` grows {where}"
    old_count, new_count = (sum(f.local_accesses for f in built.facts.values()) for built in (before, after))
    return f"the file has more STL and LDL {where}" if new_count > old_count else None


def doubt(finding: Finding, before: Compiled, after: Compiled) -> str | None:
    """Say why a cure is likely to lose time, whichever fix it is."""
    arch = after.cubin.arch
    has_few_spills = finding.evidence.pressure and finding.cost < _FEW_SPILLS
    for old, new in before.beside(after):
        were, are = (launches.resident_threads(arch, facts) for facts in (old, new))
        if new.is_kernel and has_few_spills and are <= _FEW_THREADS < were:
            return f"{are} threads an SM hide little latency, and the spills were few"
        if new.shared_bytes > old.shared_bytes and 2 * are <= were:
            return f"the shared memory leaves room for {are} threads an SM, not {were}"
    return None
