"""What can stop the analysis."""

from diagnose.model.reasons.record import Lesson, Reason, Remedy, Sample, Shows

UNTRACED_ADDRESS = Reason(
    name="untraced-address",
    cause="unknown",
    headline="local memory is reached through an address that could not be traced to a frame",
    coldness=None,
    evidence=Shows.LINE_ALONE,
    remedies=(Remedy.READ_THE_CODE,),
    lesson=Lesson(
        title="The address could not be traced",
        happens=(
            "A local access uses an address that was not made from a stack pointer in any way that why-local follows. "
            "It says so, and does not guess."
        ),
        recognise="`LDL` or `STL` through a register that was loaded from memory or set by inline PTX.",
        matters="It may be of any cause, so it trips every gate. Read the instructions with `-v`.",
        sample=Sample(file="untraced_address.cu"),
    ),
)
