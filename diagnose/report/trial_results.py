"""What compiling a fix showed, and at what price."""

from collections.abc import Iterator

from diagnose.model.phrases import count
from diagnose.model.trial import Outcome, Trial
from diagnose.toolchain import architectures

_THREAD_STEP = architectures.SCHEDULERS * architectures.WARP


def described(trial: Trial) -> str:
    before, after = trial.before, trial.after
    if not before or not after:
        return f"not tried: {trial.problem}"
    if trial.edited == "source" or before.spill_store_bytes == after.spill_store_bytes == 0:
        what, old, new = "the frame goes", before.frame_bytes, after.frame_bytes
    else:
        what, old, new = "spill stores go", before.spill_store_bytes, after.spill_store_bytes
    change = ", ".join([f"{what} from {old} B to {new} B", *_price(before, after)])
    if trial.cured:
        return f"verified: {change}"
    if new == old:
        return "tried, no effect"
    return f"tried, {'not enough' if new < old else 'worse'}: {change}"


def _price(before: Outcome, after: Outcome) -> Iterator[str]:
    if after.registers and after.registers != before.registers:
        yield f"registers from {before.registers} to {after.registers}"
    if before.blocks_per_sm and after.blocks_per_sm and after.blocks_per_sm != before.blocks_per_sm:
        yield f"from {before.blocks_per_sm} to {count(after.blocks_per_sm, 'block')} an SM"
    elif not before.blocks_per_sm and _threads(after) < _threads(before):
        yield f"registers then allow {_threads(after)} threads an SM, not {_threads(before)}"
    if after.shared_bytes > before.shared_bytes:
        yield f"{after.shared_bytes - before.shared_bytes:,} B more shared memory a block"


def _threads(outcome: Outcome) -> int:
    each = architectures.round_up(outcome.registers or 1, architectures.REGISTER_STEP)
    return architectures.REGISTER_FILE // each // _THREAD_STEP * _THREAD_STEP
