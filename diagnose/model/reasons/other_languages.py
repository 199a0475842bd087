"""The lessons speak CUDA C++. These are the parts that read otherwise in any other language; `Terms` fills them in."""

from dataclasses import replace

from diagnose.model.reasons import abi, array, spill
from diagnose.model.reasons.record import Lesson, Reason
from diagnose.model.terms import Terms

_PARTS: dict[Reason, dict[str, str]] = {
    spill.LAUNCH_BOUNDS: {
        "title": "The blocks on an SM leave too few registers",
        "happens": (
            "An SM has 65,536 registers, so {bounds_leave} each thread about 65,536 / (threads x blocks). What does "
            "not fit under that cap is stored to the stack and loaded back."
        ),
    },
    spill.REGISTER_CAP: {"happens": "The kernel has a cap on its registers. The allocator spills what does not fit."},
    spill.WARP_ROLE_BUDGET: {
        "title": "A warp role's register budget is too small",
        "happens": (
            "A warp-specialised kernel moves registers between the warpgroups of a block. Each branch is allocated "
            "within what {role_leaves} it, so a producer can spill while the consumers have registers to spare."
        ),
    },
    spill.COMPILER_CHOICE: {
        "matters": (
            "It rarely does: ptxas places such spills outside hot loops. Stating a limit turns the choice off, and "
            "can be slower."
        )
    },
    spill.UNSTATED_LIMIT: {
        "happens": "These are ordinary spills. A listing records no limit, nor does a separately compiled function.",
        "matters": "As for any spill, it matters inside a hot loop. Diagnose the kernel's cubin to learn the limit.",
    },
    array.DYNAMIC_INDEX: {
        "matters": (
            "It matters most when the lanes of a warp use different indices, which splits one access into many. With "
            "one index for the whole warp the array is often cheaper than a long chain of selects."
        )
    },
    array.LOOP_NOT_UNROLLED: {
        "happens": (
            "The index is a loop counter with constant bounds, so unrolling would make it a constant. The compiler "
            "left the loop rolled, because its body is large or it was told to."
        )
    },
    array.POINTER_SELECT: {
        "happens": "A choice between arrays needs an address for each. A local that has an address lives in memory."
    },
    array.CONSTANT_TABLE: {
        "happens": (
            "A table of constants inside a function is still a local. If it is indexed at run time, each thread "
            "first writes all of it to its own stack."
        ),
        "matters": "The stores can cost more than all the rest of a short kernel. One copy can serve every thread.",
    },
    array.PARAMETER_COPY: {"matters": "It grows with the size of the parameter and the number of threads."},
    array.PINNED_OBJECT: {
        "happens": "The object is neither indexed nor passed on, yet is in memory, {pinning}.",
        "matters": "Each use is a memory access.",
    },
    abi.ASSERT: {
        "happens": (
            "A check by {assert_call} stores nothing itself. It is a call, and the registers that a call needs can "
            "push a kernel that just fitted into spilling, also on the path where the check passes."
        ),
        "matters": "It matters as any spill does.",
    },
    abi.PRINTF: {
        "title": "Printing needs a buffer",
        "happens": (
            "The arguments of {print_call} are packed into a buffer on the stack, whose address is passed. The call "
            "can also make a tight kernel spill."
        ),
    },
    abi.MATH_SLOW_PATH: {"matters": "It does not, unless arguments really are that large: the path is never taken."},
    abi.DEBUG_BUILD: {
        "happens": "With {debug_build}, optimisation is off, so objects stay in memory where a debugger can find them.",
        "matters": "It says nothing of the optimised kernel.",
    },
    abi.ADDRESS_SPACE_DISPATCH: {
        "happens": (
            "Atomics do not work on local memory, so they test a pointer of unknown origin and use plain accesses if "
            "it is local."
        )
    },
}


def lesson(reason: Reason, terms: Terms) -> Lesson:
    own = reason.lesson
    parts = {part: text.format_map(vars(terms)) for part, text in _PARTS.get(reason, {}).items()}
    return replace(
        own,
        title=parts.get("title", own.title),
        happens=parts.get("happens", own.happens),
        matters=parts.get("matters", own.matters),
    )
