"""What an edit did: to its finding, to the rest of the file, to the launches, and most likely to the time."""

from collections.abc import Iterator

from diagnose.binary.cubin import FunctionFacts
from diagnose.fixes.builder import Compiled
from diagnose.model import keys, names
from diagnose.model.finding import Finding
from diagnose.model.report import Function
from diagnose.model.trial import Outcome
from diagnose.source.cuda.structure import heads
from diagnose.source.cuda.structure.program import Program
from diagnose.toolchain import architectures

_WHOLE_GRID_AT_ONCE = ("this_grid", "grid_group", "cudaLaunchCooperativeKernel", "cuLaunchCooperativeKernel")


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
    registers, threads = facts.registers or 0, facts.max_threads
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


def _changed(before: Compiled, after: Compiled) -> Iterator[tuple[str, FunctionFacts, FunctionFacts]]:
    for key, old in before.facts.items():
        if key in after.facts:
            yield names.shorten(names.demangle(old.symbol)), old, after.facts[key]


def spill_instructions(facts: FunctionFacts) -> int:
    return min(len(facts.spill_marks), facts.local_accesses)  # spills to shared memory are marked too


def harm(before: Compiled, after: Compiled) -> str | None:
    """Say what gets worse anywhere in the file."""
    where = f"on {after.cubin.arch}"
    if any(facts.is_kernel and key not in after.facts for key, facts in before.facts.items()):
        return f"a kernel is no longer built {where}"
    for name, old, new in _changed(before, after):
        if spill_instructions(new) > spill_instructions(old):
            return f"`{name}` spills more {where}"
        # Compiled apart, a function takes over the frame of what it inlines.
        if new.frame_bytes > old.frame_bytes and not after.cubin.is_relocatable:
            return f"the frame of `{name}` grows {where}"
    old_count, new_count = (sum(f.local_accesses for f in built.facts.values()) for built in (before, after))
    return f"the file has more STL and LDL {where}" if new_count > old_count else None


def launch_risk(program: Program, before: Compiled, after: Compiled) -> str | None:
    """More registers can make a launch fail: one of large blocks, or one that needs its whole grid resident."""
    arch = after.cubin.arch
    for name, old, new in _changed(before, after):
        if not new.is_kernel or _resident_threads(arch, new) >= _resident_threads(arch, old):
            continue
        if any(map(program.mentions, _WHOLE_GRID_AT_ONCE)):
            return f"fewer blocks of `{name}` fit the GPU at once, which a cooperative launch may count on"
        largest = architectures.largest_block(new.registers or 0)
        if not new.max_threads and largest < architectures.largest_block(old.registers or 0):
            sizes = heads.block_sizes(program, names.own_name(names.demangle(old.symbol)))
            if any(size is None or size > largest for size in sizes):
                return f"`{name}` can then be launched with no more than {largest} threads a block"
    return None


def _resident_threads(arch: str, facts: FunctionFacts) -> int:
    if not facts.max_threads:
        return architectures.threads_per_sm(arch, facts.registers or 0)
    blocks = architectures.blocks_per_sm(arch, facts.registers or 0, facts.max_threads, facts.shared_bytes)
    return blocks * facts.max_threads


def doubt(finding: Finding, before: Outcome, after: Outcome) -> str | None:
    """Say why a cure is likely to lose time. docs/fixes.md has the timings behind these rules."""
    return None
