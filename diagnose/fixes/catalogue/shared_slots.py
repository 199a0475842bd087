"""Any object can live in shared memory, in a slot for each thread, however its address is used."""

import functools
from collections.abc import Iterator

from diagnose.binary import ptx_addresses
from diagnose.fixes import slot_edits
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.slot_edits import BANK
from diagnose.fixes.worksite import Worksite
from diagnose.model import names
from diagnose.model.finding import Finding
from diagnose.model.phrases import listed
from diagnose.model.reasons.array import ADDRESS_STORED
from diagnose.model.reasons.record import Remedy
from diagnose.model.report import Function
from diagnose.source.cuda.structure import heads, launching, numbers
from diagnose.source.cuda.structure.heads import Head
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.variables import Variable
from diagnose.toolchain import architectures

_LIKELY_BLOCKS = (256, 128, 64)  # threads, where the launches do not say


class SharedSlots(SourceFix):
    name = "shared-slots"
    remedy = Remedy.OTHER_MEMORY
    rank = 4
    combines = False

    def is_worth_saying_untried(self, situation: Situation) -> bool:
        return False

    def says(self, situation: Situation) -> str:
        return f"move {situation.variable} to shared memory, one slot a thread"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        # For an object that is only passed to a call, it gained nothing in any program that was timed.
        threads = _block_size(work) if work.variables and situation.finding.cause == "array" else None
        if threads is None:
            return
        moved = listed([f"`{variable.name.text}`" for variable in work.variables])
        alignments = _alignments(situation.finding)
        for alignment in alignments:
            parts = [slot_edits.moving(work.program, variable, threads, alignment) for variable in work.variables]
            if all(parts):
                yield Attempt(
                    f"move {moved} to shared memory, one slot for each of {threads} threads",
                    tuple(sorted({edit for part in parts for edit in part})),
                    risk=next(filter(None, (_risk(work, variable, threads) for variable in work.variables)), None),
                    risk_in_ptx=functools.partial(_misalignment, work) if alignment < alignments[-1] else None,
                    block=threads,
                )


def _alignments(finding: Finding) -> list[int]:
    """The type's own has the fewest bank conflicts. That of the widest access is enough for any cast."""
    if finding.has_reason(ADDRESS_STORED):  # so its accesses are not known
        return [ptx_addresses.WIDEST_ACCESS]
    widest = max([BANK, *(access.bytes for access in finding.accesses)])
    return sorted({BANK, widest})


def _misalignment(work: Worksite, ptx: str) -> str | None:
    for variable in work.variables:
        if ptx_addresses.needs_more_alignment(ptx, slot_edits.storage_of(work.program, variable)):
            return f"`{variable.name.text}` may be accessed through a type that needs more alignment"
    return None


def _block_size(work: Worksite) -> int | None:
    """Return the most threads that the kernels with this object are launched with; else a likely number that fits."""
    declaration = work.finding.evidence.declaration
    instances = (one for peer in work.peers for one in peer.findings if one.evidence.declaration == declaration)
    spare = architectures.STATIC_SHARED_BYTES - max(peer.shared_bytes for peer in work.peers)
    room = spare // (max(instance.bytes for instance in instances) + BANK)
    stated = [_stated_block(work, peer) for peer in work.peers]
    known = max(filter(None, stated), default=0)
    choices = [known] if all(stated) else [threads for threads in (*_LIKELY_BLOCKS, known) if threads >= known]
    return max((threads for threads in choices if 0 < threads <= room), default=None)


def _stated_block(work: Worksite, kernel: Function) -> int | None:
    sizes = launching.block_sizes(work.program, names.own_name(kernel.name)) if kernel.is_kernel else None
    return min(filter(None, [max(sizes or [0]), kernel.max_threads]), default=None)


def _risk(work: Worksite, variable: Variable, threads: int) -> str | None:
    """The kernels of this build are judged once they are built. Other builds and files may have more."""
    program = work.program
    owner = heads.around(program, variable.name)
    if owner is None:
        return None
    name = heads.short_name(owner)
    callers = heads.leading_to(program, owner) or []
    may_recurse = variable.is_in_lambda and any(peer.unbounded_stack for peer in work.peers)
    if may_recurse or not any(head.is_kernel for head in callers):
        return f"not every call of `{name}` is in view: one may have larger blocks, or run while another holds the slot"
    for head in callers:
        if _is_open(program, head):
            return f"another file may use `{name}` with larger blocks, or with less shared memory to spare"
        if head.is_kernel and not _holds_to(program, head, threads):
            return f"a launch of `{heads.short_name(head)}` with more than {threads} threads a block then fails"
    return None


def _is_open(program: Program, head: Head) -> bool:
    is_included = program.is_included_outside(head.name.path)
    if head.is_kernel:
        return head.is_template and is_included
    is_linked = not head.is_internal and not head.is_inline and program.is_named_outside(heads.short_name(head))
    return is_included or is_linked


def _holds_to(program: Program, kernel: Head, threads: int) -> bool:
    bounds = numbers.attribute_arguments(program, kernel, "__launch_bounds__")
    bound = numbers.in_every_build(program, bounds[0].text) if bounds else None
    sizes = launching.block_sizes(program, heads.short_name(kernel))
    return any(0 < most <= threads for most in (bound or 0, max(sizes or [0])))
