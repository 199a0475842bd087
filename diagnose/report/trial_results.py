"""What compiling a fix showed, and at what price."""

from collections.abc import Iterator

from diagnose.model.phrases import count, listed
from diagnose.model.trial import Outcome, Patch, Trial

_NOTABLE = 0.1  # a change in the number of instructions


def described(trial: Trial) -> str:
    before, after = trial.before, trial.after
    if not before or not after:
        return f"not tried: {trial.problem}"
    gains = list(_gains(trial, before, after))
    change = ", ".join([*gains, *_price(before, after)]) or "its accesses go"
    if trial.cured:
        return "; ".join([f"verified: {change}", *_reservations(trial)])
    if trial.problem:
        return f"tried, but {trial.problem}"
    if not gains:
        return "tried, no effect"
    if after.spill_store_bytes > before.spill_store_bytes:
        return f"tried, spills more: {change}"
    return f"tried, {'worse' if after.frame_bytes > before.frame_bytes else 'not enough'}: {change}"


def _gains(trial: Trial, before: Outcome, after: Outcome) -> Iterator[str]:
    has_spills_changed = before.spill_store_bytes != after.spill_store_bytes
    if has_spills_changed:
        yield f"spill stores go from {before.spill_store_bytes} B to {after.spill_store_bytes} B"
    is_news = trial.edited == "source" or not has_spills_changed or after.frame_bytes > before.frame_bytes
    if before.frame_bytes != after.frame_bytes and is_news:
        yield f"the frame goes from {before.frame_bytes} B to {after.frame_bytes} B"


def _price(before: Outcome, after: Outcome) -> Iterator[str]:
    if after.registers and after.registers != before.registers:
        yield f"registers from {before.registers} to {after.registers}"
    if before.blocks_per_sm and after.blocks_per_sm and after.blocks_per_sm != before.blocks_per_sm:
        yield f"from {before.blocks_per_sm} to {count(after.blocks_per_sm, 'block')} an SM"
    elif not before.blocks_per_sm and after.threads_per_sm and after.threads_per_sm < (before.threads_per_sm or 0):
        yield f"registers then allow {after.threads_per_sm} threads an SM, not {before.threads_per_sm}"
    if after.shared_bytes > before.shared_bytes:
        yield f"{after.shared_bytes - before.shared_bytes:,} B more shared memory a block"
    if before.instructions and after.instructions and abs(after.instructions / before.instructions - 1) >= _NOTABLE:
        yield f"instructions from {before.instructions:,} to {after.instructions:,}"


def _reservations(trial: Trial) -> Iterator[str]:
    if trial.edited == "ptx":
        yield "the PTX was edited, not the source"
    if trial.risk:
        yield f"unsafe: {trial.risk}"
    if trial.doubt:
        yield f"likely slower, so not in the patch: {trial.doubt}"
    if trial.problem:
        yield f"not in the patch: {trial.problem}"


def totals(patch: Patch) -> str:
    before, after = patch.before, patch.after
    changes = [
        f"frames go from {before.frame_bytes:,} B to {after.frame_bytes:,} B",
        f"STL and LDL from {before.local_accesses:,} to {after.local_accesses:,}",
    ]
    if before.spill_instructions or after.spill_instructions:
        changes.append(f"the spills among them from {before.spill_instructions:,} to {after.spill_instructions:,}")
    return f"with the whole patch, {listed(changes)}"
