"""The register allocator ran out; each reason is a limit that can bind."""

from diagnose.model.reasons.record import Lesson, Reason, Remedy, Sample, Shows

_REMEDIES = (
    Remedy.CHEAPER_CHECKS,
    Remedy.MORE_REGISTERS,
    Remedy.DROP_CHECKS,
    Remedy.FEWER_VALUES,
    Remedy.SPILL_ELSEWHERE,
)

LAUNCH_BOUNDS = Reason(
    name="launch-bounds",
    cause="spill",
    headline="{spills} because {bounds_leave} {limit} registers a thread",
    coldness=None,
    evidence=Shows.PRESSURE,
    remedies=_REMEDIES,
    lesson=Lesson(
        title="Launch bounds leave too few registers",
        happens=(
            "An SM has 65,536 registers. `__launch_bounds__(threads, blocks)` promises that many blocks fit at once, "
            "which caps each thread at about 65,536 / (threads x blocks). What does not fit under the cap is stored "
            "to the stack and loaded back."
        ),
        recognise=(
            "`STL [R1+constant]` and `LDL` or `LDL.LU` of the same slots, marked `SpillRefill` by recent tools. The "
            "register count equals the cap."
        ),
        matters=(
            "It matters inside a hot loop. A few spills outside loops can be a fair price for the extra blocks, so "
            "time both."
        ),
        sample=Sample(file="launch_bounds.cu"),
    ),
)

REGISTER_CAP = Reason(
    name="register-cap",
    cause="spill",
    headline="{spills} because registers are capped at {limit} a thread",
    coldness=None,
    evidence=Shows.PRESSURE,
    remedies=_REMEDIES,
    lesson=Lesson(
        title="A register cap is too low",
        happens=(
            "`-maxrregcount` caps every kernel of a file that has no launch bounds, and `__maxnreg__` caps one. The "
            "allocator spills what does not fit."
        ),
        recognise="Spill stores and refills at `[R1+constant]`, with a register count equal to the cap.",
        matters=(
            "It matters inside a hot loop. A cap set for one kernel or GPU often outlives its reason; `why-local "
            "sweep` shows what each cap buys."
        ),
        sample=Sample(file="register_cap.cu"),
    ),
)

WARP_ROLE_BUDGET = Reason(
    name="warp-role-budget",
    cause="spill",
    headline="{spills} because {role_leaves} this branch {limit} registers a thread",
    coldness=None,
    evidence=Shows.PRESSURE,
    remedies=_REMEDIES,
    lesson=Lesson(
        title="A warp role's setmaxnreg budget is too small",
        happens=(
            "`setmaxnreg` moves registers between the warpgroups of a block. Each branch is allocated within its own "
            "budget, so a producer can spill while the consumers have registers to spare."
        ),
        recognise=(
            "`USETMAXREG` before the spills. The kernel's register count is what it is launched with, and is neither "
            "budget."
        ),
        matters=(
            "A spilling producer delays every consumer. The budgets of all warpgroups must still fit the registers "
            "that the block was launched with."
        ),
        sample=Sample(file="warp_role_budget.cu", arch="sm_90a", threads=384),
    ),
)

HARDWARE_LIMIT = Reason(
    name="hardware-limit",
    cause="spill",
    headline="{spills} because even 255 registers a thread are too few",
    coldness=None,
    evidence=Shows.PRESSURE,
    remedies=_REMEDIES,
    lesson=Lesson(
        title="More than 255 registers are needed",
        happens="No thread can have more than 255 registers. No flag lifts this; only less live data does.",
        recognise="Spills at `[R1+constant]` with 255 registers in use.",
        matters=(
            "It matters inside a hot loop. Shrink the tile that a thread holds, split the work into passes, or spread "
            "it over more threads."
        ),
        sample=Sample(file="hardware_limit.cu"),
    ),
)

COMPILER_CHOICE = Reason(
    name="compiler-choice",
    cause="spill",
    headline="{spills} because ptxas chose to stay at {limit} registers a thread",
    coldness=None,
    evidence=Shows.PRESSURE,
    remedies=_REMEDIES,
    lesson=Lesson(
        title="ptxas chose to spill",
        happens=(
            "When nothing says how many blocks should fit, ptxas picks a register count just under a step in "
            "occupancy, and accepts a few spills to stay there."
        ),
        recognise="Spills with a round register count (32, 40, 64, 72) well below the cap.",
        matters=(
            "It rarely does: ptxas places such spills outside hot loops. Giving `__launch_bounds__` its second "
            "argument turns the choice off, and can be slower."
        ),
        sample=Sample(file="compiler_choice.cu"),
    ),
)

UNSTATED_LIMIT = Reason(
    name="unstated-limit",
    cause="spill",
    headline="{spills} at {limit} registers a thread; this input does not say what set that limit",
    coldness=None,
    evidence=Shows.PRESSURE,
    remedies=_REMEDIES,
    lesson=Lesson(
        title="Spills under a limit that the input does not state",
        happens=(
            "These are ordinary spills. A listing holds no launch bounds or flags, and a separately compiled function "
            "records no cap, so the limit that binds cannot be named."
        ),
        recognise="Spills at `[R1+constant]` below 255 registers, in a listing or a device function.",
        matters=(
            "As for any spill, it matters inside a hot loop. Diagnose the cubin, or look for `-maxrregcount` in the "
            "build and at the bounds of the calling kernels."
        ),
        sample=Sample(file="register_cap.cu", as_listing=True),
    ),
)
