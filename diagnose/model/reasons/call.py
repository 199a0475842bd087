"""What a call that was not inlined needs the stack for."""

from diagnose.model.reasons.record import Lesson, Reason, Remedy, Sample, Shows, When

SAVED_REGISTERS = Reason(
    name="saved-registers",
    cause="call",
    headline="{callee} {not_inlined}, and saves its caller's registers on the stack",
    other_headlines={When.SEVERAL_SAVERS: "{call} can reach {savers}, which save registers on the stack"},
    coldness=None,
    evidence=Shows.LINE_ALONE,
    remedies=(Remedy.INLINE,),
    lesson=Lesson(
        title="A callee saves its caller's registers",
        happens=(
            "A function compiled on its own must give back the registers that the ABI tells it to preserve, so it "
            "stores them on entry and loads them before it returns."
        ),
        recognise=(
            "A run of unmarked `STL` at the top of the frame, and the same registers loaded before `RET`. `ptxas -v` "
            "counts these as spills."
        ),
        matters=(
            "It is paid on every call, so it matters for a small function in a hot loop and not for a long one called "
            "once. Inlining or link-time optimisation (`-dlto`) removes it."
        ),
        sample=Sample(file="saved_registers.cu", flags=("-rdc=true",)),
    ),
)

RECURSION = Reason(
    name="recursion",
    cause="call",
    headline="{callee} is recursive, so each call takes a frame and the stack has no bound",
    coldness=None,
    evidence=Shows.RECURSIVE_CALL,
    remedies=(Remedy.ITERATE,),
    lesson=Lesson(
        title="A function is recursive",
        happens="Each level of recursion keeps its return address and live values in a frame of its own.",
        recognise=(
            "A function that opens a frame and calls itself. ptxas warns that it cannot determine the stack size."
        ),
        matters=(
            "Beside the traffic, it is a hazard: past the stack limit (1 KB a thread by default) the kernel faults."
        ),
        sample=Sample(file="recursion.cu"),
    ),
)

ADDRESS_ESCAPES = Reason(
    name="address-escapes",
    cause="call",
    headline="{it} is in local memory because its address goes to {callee}, which {not_inlined}",
    other_headlines={
        When.FRAME_IS_ELSEWHERE: "{callee} {not_inlined}, and reaches its caller's local memory through a pointer"
    },
    coldness=None,
    evidence=Shows.PASSED_ADDRESS,
    remedies=(Remedy.INLINE, Remedy.PASS_VALUES),
    lesson=Lesson(
        title="A local's address goes to a function that was not inlined",
        happens="The callee gets only a pointer, so the object must be in memory, in the caller too.",
        recognise=(
            "R1 plus the local window is an argument of a `CALL`. The callee uses `LDL` and `STL` through it, or "
            "generic `LD` and `ST`."
        ),
        matters=(
            "It matters when the call or the object's other uses are in a loop. Inlining removes it, at the price of "
            "larger code."
        ),
        sample=Sample(file="address_escapes.cu"),
    ),
)

STACK_ARGUMENTS = Reason(
    name="stack-arguments",
    cause="call",
    headline="arguments or the result of {callee} travel on the stack",
    coldness=None,
    evidence=Shows.LINE_ALONE,
    remedies=(Remedy.INLINE, Remedy.PASS_LESS),
    lesson=Lesson(
        title="Arguments travel on the stack",
        happens=(
            "Arguments and results that do not fit the ABI's registers, such as a large struct by value, are copied "
            "through the bottom of the caller's frame."
        ),
        recognise=(
            "The caller stores to `[R1+constant]` just before a `CALL`; the callee loads from above its own frame."
        ),
        matters="The whole struct is copied on every call, even if the callee reads one field.",
        sample=Sample(file="stack_arguments.cu", flags=("-rdc=true",)),
    ),
)
