"""The notes on spills: the limit, and what the registers hold."""

from collections import Counter
from collections.abc import Iterator, Sequence

from diagnose.model.evidence import Limiter, LiveValues, Location, Pressure
from diagnose.model.finding import Finding
from diagnose.model.phrases import count, listed
from diagnose.model.reasons.spill import COMPILER_CHOICE
from diagnose.model.report import Function
from diagnose.model.terms import CUDA, Terms
from diagnose.report import captions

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


def holders(groups: Sequence[LiveValues], home: Location | None) -> str:
    """Return ``39 hold `sums`, 4 from line 12``. Lines in the file of `home` go without its name."""
    totals = Counter[str]()
    for group in groups:
        if group.variable:
            words = f"{'holds' if group.registers == 1 else 'hold'} `{group.variable}`"
        elif group.location:
            words = f"from {captions.place_from(group.location, home)}"
        else:
            words = next((kind for kind, opcodes in _MAKERS.items() if group.made_by in opcodes), "other")
        totals[words] += group.registers
    return ", ".join(f"{registers} {words}" for words, registers in totals.most_common(_MOST_VALUES))


def _knob(limiter: Limiter, terms: Terms) -> str | None:
    if terms is CUDA:
        return limiter
    return terms.role_budget if limiter == "setmaxnreg" else terms.register_cap


def of(function: Function, finding: Finding, pressure: Pressure) -> Iterator[str]:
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
