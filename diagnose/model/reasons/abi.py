"""Local memory that the toolchain put there."""

from diagnose.model.reasons.record import Lesson, Reason, Remedy, Sample, Shows, When

ASSERT = Reason(
    name="assert",
    cause="abi",
    headline="{spills} only because of {assert_call}",
    coldness=None,
    evidence=Shows.PRESSURE,
    remedies=(Remedy.DROP_CHECKS, Remedy.CHEAPER_CHECKS, Remedy.MORE_REGISTERS),
    lesson=Lesson(
        title="An assert makes a tight kernel spill",
        happens=(
            "`assert` stores nothing itself. It is a call, and the registers that a call needs can push a kernel that "
            "just fitted into spilling, also on the path where the check passes."
        ),
        recognise=(
            "`CALL.ABS.NOINC` to `__assertfail` in a kernel that spills. That alone proves nothing, so why-local "
            "takes the call out of the embedded PTX and assembles it again."
        ),
        matters=(
            "It matters as any spill does. `-DNDEBUG` drops the check; `__trap()` keeps it without the call or the "
            "message."
        ),
        sample=Sample(file="assert.cu"),
    ),
)

PRINTF = Reason(
    name="printf",
    cause="abi",
    headline="{print_call} passes its arguments in a buffer on the stack",
    other_headlines={When.SPILLING: "{spills} only because of {print_call}"},
    coldness="printf",
    evidence=Shows.LINE_ALONE,
    remedies=(Remedy.DROP_CHECKS, Remedy.CHEAPER_CHECKS, Remedy.MORE_REGISTERS),
    lesson=Lesson(
        title="printf needs a buffer",
        happens=(
            "Device `printf` packs its arguments into a buffer on the stack and passes its address. Like `assert`, "
            "the call can also make a tight kernel spill."
        ),
        recognise="A few `STL`, then `CALL.ABS.NOINC` to `vprintf` with the buffer's address in R6 and R7.",
        matters=(
            "The buffer is harmless. Spills that the call causes are not, and are reported as a finding of their own."
        ),
        sample=Sample(file="printf.cu"),
    ),
)

MATH_SLOW_PATH = Reason(
    name="math-slow-path",
    cause="abi",
    headline="a math function keeps a buffer for reducing huge arguments",
    coldness="slow-path",
    evidence=Shows.LINE_ALONE,
    remedies=(Remedy.CHEAPER_MATH,),
    lesson=Lesson(
        title="sin, cos or tan keep a buffer for huge arguments",
        happens=(
            "Past 105,615 (float) or 2^31 (double), these functions reduce their argument with a long multiplication "
            "held in a small indexed array."
        ),
        recognise=(
            "A frame of 28 to 40 bytes, and a test of the argument's size that branches around the accesses. For "
            "doubles they are in `__internal_trig_reduction_slowpathd`."
        ),
        matters=(
            "It does not, unless arguments really are that large: the path is never taken. `sinpi` and `cospi` have "
            "no such path."
        ),
        sample=Sample(file="math_slow_path.cu"),
    ),
)

DEBUG_BUILD = Reason(
    name="debug-build",
    cause="abi",
    headline="{debug_build} keeps variables on the stack",
    coldness=None,
    evidence=Shows.LINE_ALONE,
    remedies=(Remedy.OPTIMISE,),
    lesson=Lesson(
        title="A debug build keeps variables on the stack",
        happens="`-G` turns optimisation off, so objects stay in memory where a debugger can find them.",
        recognise=(
            "Frames that open with a check of `SR_LMEMHIOFF`, long runs of `MOV`, and generic `LD` and `ST` in place "
            "of `LDL` and `STL`."
        ),
        matters=(
            "It says nothing of the optimised kernel. Use `-lineinfo` to get source lines without changing the code."
        ),
        sample=Sample(file="debug_build.cu", flags=("-G",), fixed_flags=()),
    ),
)

ADDRESS_SPACE_DISPATCH = Reason(
    name="address-space-dispatch",
    cause="abi",
    headline="a generic pointer is tested in case it points to local memory",
    coldness="dispatch",
    evidence=Shows.LINE_ALONE,
    remedies=(Remedy.STATE_SPACE,),
    lesson=Lesson(
        title="A generic pointer is tested for local memory",
        happens=(
            "Atomics do not work on local memory, so `cuda::atomic_ref` and the like test a pointer of unknown origin "
            "and use plain accesses if it is local."
        ),
        recognise="`QSPC.E.L`, then `STL` or `LDL` under its predicate. The frame can be 0 bytes.",
        matters="It does not: the accesses never run unless the pointer is to a local.",
        sample=Sample(file="address_space_dispatch.cu"),
    ),
)

UNUSED_FRAME = Reason(
    name="unused-frame",
    cause="abi",
    headline="a stack frame is reserved but never used",
    coldness="unused",
    evidence=Shows.LINE_ALONE,
    remedies=(Remedy.DROP_OBJECT,),
    lesson=Lesson(
        title="A frame is reserved and never used",
        happens=(
            "The frame is sized before the last optimisations. They can remove every access to an object and leave "
            "its bytes."
        ),
        recognise="R1 is reduced in the prologue, and nothing reads or writes through it.",
        matters="It costs no time. A frame above 1 KB still makes the driver reserve more memory.",
        sample=Sample(file="unused_frame.cu"),
    ),
)

UNREACHABLE_CODE = Reason(
    name="unreachable-code",
    cause="abi",
    headline="local memory is used by code that this kernel holds but cannot call",
    coldness="unreachable",
    evidence=Shows.LINE_ALONE,
    remedies=(Remedy.DROP_METHODS,),
    lesson=Lesson(
        title="A kernel holds code that it cannot call",
        happens=(
            "A function whose address a kernel takes is copied into that kernel. Constructing an object takes the "
            "address of each of its virtual methods, and `ptxas -v` counts their frames."
        ),
        recognise="Callees in the kernel's section that no `CALL` leads to, and no call through a pointer.",
        matters="It never runs here, so it trips no gate. A kernel that does call these methods gets its own findings.",
        sample=Sample(file="unreachable_code.cu"),
    ),
)
