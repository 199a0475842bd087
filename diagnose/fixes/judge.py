"""What an edit did: to its finding, to the rest of the file, and most likely to the time."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from diagnose.binary.cubin import FunctionFacts
from diagnose.fixes import launches
from diagnose.fixes.builder import Builder, Compiled
from diagnose.model import keys, names
from diagnose.model.finding import Finding
from diagnose.model.report import Function
from diagnose.model.trial import Outcome
from diagnose.toolchain import architectures

# docs/fixes.md has the timings behind these.
_FEW_THREADS = 256
_FEW_STORES = 150  # a thread

# Gives a line of a trial's source as it stands in the user's. A line that the trial added has none.
Original = Callable[[str, int], tuple[Path, int] | None]


def count_like(function: Function, finding: Finding) -> int:
    """Count the findings that are this one, or hold its object for another reason."""

    def is_like(other: Finding) -> bool:
        if finding.evidence.pressure or other.evidence.pressure:
            return bool(finding.evidence.pressure and _local_spills(other))
        if finding.variable and other.variable:
            return finding.variable in other.evidence.variables
        return other.bytes == finding.bytes or keys.of_finding(other) == keys.of_finding(finding)

    return sum(map(is_like, function.findings))


def _local_spills(finding: Finding) -> int:
    return sum(access.bytes for access in finding.accesses if access.role == "spill" and not access.is_shared)


def cures(finding: Finding, before: Function, after: Function, original: Original) -> bool:
    """The finding must go, and not by turning into spills or into another object."""

    def spills(function: Function) -> int:
        return sum(map(_local_spills, function.findings))

    def objects(function: Function) -> int:
        ranges = (part for other in function.findings if not other.evidence.pressure for part in other.frame_ranges)
        return len({(part.frame, byte) for part in ranges for byte in range(part.start, part.end)})

    if finding.evidence.pressure:
        return not spills(after) and objects(after) <= objects(before)
    if spills(after) > spills(before):
        return False
    has_freed_bytes = 2 * (objects(before) - objects(after)) >= finding.bytes
    # Objects take turns at the same bytes, so the frame need not shrink when one of them goes.
    has_saved_traffic = 2 * (_cost(before) - _cost(after)) >= finding.cost
    if _indexing_lines(finding):
        return _is_no_longer_indexed(finding, before, after, original) and (has_freed_bytes or has_saved_traffic)
    return count_like(after, finding) < count_like(before, finding) and has_freed_bytes


def _indexing_lines(finding: Finding) -> set[tuple[str, int]]:
    indexed = (access for access in finding.accesses if access.indexed_runs)
    return {(access.file, access.line) for access in indexed if access.file and access.line}


def _is_no_longer_indexed(finding: Finding, before: Function, after: Function, original: Original) -> bool:
    """Names cannot tell, since a trial is diagnosed without debug info. Each line must index one object fewer."""

    def lines(one: Finding) -> set[tuple[Path, int]]:
        return {(Path(file).resolve(), line) for file, line in _indexing_lines(one)}

    were = Counter(line for one in before.findings for line in lines(one))
    are = Counter(line for one in after.findings for line in {original(*own) for own in _indexing_lines(one)})
    return not are[None] and all(are[line] < were[line] for line in lines(finding))


def _cost(function: Function) -> float:
    return sum(finding.cost for finding in function.findings)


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


def harm(builder: Builder, before: Compiled, after: Compiled) -> str | None:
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
    return f"more STL and LDL run {where}" if _runs_more_accesses(builder, before, after) else None


def _runs_more_accesses(builder: Builder, before: Compiled, after: Compiled) -> bool:
    """An unrolled loop has more instructions for the objects that stay, but runs them no more often."""

    def instructions(built: Compiled) -> int:
        return sum(facts.local_accesses for facts in built.facts.values())

    def cost(built: Compiled, other: Compiled) -> float:
        changed = (facts for facts in built.differing_from(other) if facts.local_accesses)
        return sum(_cost(builder.function(built, facts)) for facts in changed)

    return instructions(after) > instructions(before) and cost(after, before) > cost(before, after)


def doubt(finding: Finding, before: Compiled, after: Compiled, block: int | None) -> str | None:
    """Say why a cure is likely to lose time, whichever fix it is."""
    arch = after.cubin.arch
    for old, new in before.beside(after):
        were, are = (launches.resident_threads(arch, facts, block) for facts in (old, new))
        # An object's registers replace its accesses, so it takes a larger loss of threads to outweigh that.
        loses_threads = were > (_FEW_THREADS if finding.evidence.pressure else 2 * _FEW_THREADS)
        if new.is_kernel and finding.cost < _FEW_STORES and are <= _FEW_THREADS and loses_threads:
            return f"{are} threads an SM hide little latency, and the accesses were few"
    return crowding(before, after, block)


def crowding(before: Compiled, after: Compiled, block: int | None) -> str | None:
    for old, new in before.beside(after):
        were, are = (launches.resident_threads(after.cubin.arch, facts, block) for facts in (old, new))
        if new.shared_bytes > old.shared_bytes and 2 * are <= were:
            return f"the shared memory leaves room for {are} threads an SM, not {were}"
    return None
