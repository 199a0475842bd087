"""Why a source-level object has to live in memory."""

from diagnose.model.reasons.record import Lesson, Reason, Remedy, Sample, Shows, When

DYNAMIC_INDEX = Reason(
    name="dynamic-index",
    cause="array",
    headline="{it} is in local memory because its index is known only at run time",
    coldness=None,
    evidence=Shows.INDEX,
    remedies=(Remedy.UNROLL, Remedy.OTHER_MEMORY, Remedy.CONSTANT_INDEX),
    lesson=Lesson(
        title="An array is indexed by a run-time value",
        happens=(
            "Registers have no addresses, so an instruction cannot pick one by a computed index. One such index puts "
            "the whole array in local memory, however many registers are free."
        ),
        recognise=(
            "An address built from R1 and an index (`LEA R4, R0, R1, 0x2`), then `LDL` or `STL [R4]`. `ptxas -v` "
            "shows a stack frame and 0 bytes of spills."
        ),
        matters=(
            "It matters most when the lanes of a warp use different indices, which splits one access into many. With "
            "one index for the whole warp the array is often cheaper than a long chain of selects: see "
            "samples/select_chain.cu."
        ),
        sample=Sample(file="dynamic_index.cu"),
    ),
)

LOOP_NOT_UNROLLED = Reason(
    name="loop-not-unrolled",
    cause="array",
    headline="{it} is in local memory because the loop that indexes it was not unrolled",
    coldness=None,
    evidence=Shows.INDEX,
    remedies=(Remedy.UNROLL,),
    lesson=Lesson(
        title="The loop that indexes an array was not unrolled",
        happens=(
            "The index is a loop counter with constant bounds, so unrolling would make it a constant. The compiler "
            "left the loop rolled, because its body is large or a pragma says so."
        ),
        recognise="A pointer that starts at R1 and steps through a loop with a fixed trip count.",
        matters=(
            "It matters in hot code. Unrolling moves the array into registers and makes the code larger; with a large "
            "array or body that can spill instead."
        ),
        sample=Sample(file="loop_not_unrolled.cu"),
    ),
)

POINTER_SELECT = Reason(
    name="pointer-select",
    cause="array",
    headline="{it} is in local memory because its address is one of several chosen at run time",
    other_headlines={
        When.SEVERAL_VARIABLES: "{all} are in local memory because a pointer chooses among them at run time"
    },
    coldness=None,
    evidence=Shows.CHOICE,
    remedies=(Remedy.CHOOSE_VALUES,),
    lesson=Lesson(
        title="A pointer chooses between objects",
        happens=(
            "`c ? a : b` on references or pointers, as in `std::max`, needs an address for each side. A local that "
            "has an address lives in memory."
        ),
        recognise=(
            "`SEL` between addresses, at least one made from R1, then `LDL` or a generic `LD` through the result."
        ),
        matters=(
            "It matters in loops, where every update of the object becomes a store. Choosing between values costs one "
            "select a word."
        ),
        sample=Sample(file="pointer_select.cu"),
    ),
)

CONSTANT_TABLE = Reason(
    name="constant-table",
    cause="array",
    headline="{it} is a constant table that every thread rebuilds in local memory",
    coldness=None,
    evidence=Shows.INDEX,
    remedies=(Remedy.ONE_TABLE,),
    lesson=Lesson(
        title="Every thread rebuilds a constant table",
        happens=(
            "A `const` or `constexpr` array inside a function is still a local. If it is indexed at run time, each "
            "thread first writes all of it to its own stack."
        ),
        recognise="A run of `STL` of constants, then an indexed `LDL`.",
        matters=(
            "The stores can cost more than all the rest of a short kernel. A `static` table is read from global "
            "memory through the cache; `__constant__` suits it only if all lanes use one index."
        ),
        sample=Sample(file="constant_table.cu"),
    ),
)

PARAMETER_COPY = Reason(
    name="parameter-copy",
    cause="array",
    headline="{it} is a kernel parameter that every thread copies to local memory",
    coldness=None,
    evidence=Shows.PASSED_ADDRESS,
    remedies=(Remedy.READ_IN_PLACE, Remedy.INLINE),
    lesson=Lesson(
        title="A kernel parameter is copied to the stack",
        happens=(
            "Parameters live in constant memory. Taking the address of one, or writing to an indexed one, makes each "
            "thread copy it to its stack first."
        ),
        recognise="`LDC` from `c[0x0]` followed by `STL`, for the whole struct, at the top of the kernel.",
        matters=(
            "It grows with the size of the struct and the number of threads. `const __grid_constant__` lets the "
            "address point at the parameter itself."
        ),
        sample=Sample(file="parameter_copy.cu"),
    ),
)

ALLOCA = Reason(
    name="alloca",
    cause="array",
    headline="`alloca` takes local memory at run time",
    coldness=None,
    evidence=Shows.LINE_ALONE,
    remedies=(Remedy.FIXED_SIZE,),
    lesson=Lesson(
        title="alloca takes stack at run time",
        happens=(
            "`alloca` moves the stack pointer by an amount known only at run time. What it returns can never be "
            "registers."
        ),
        recognise="R1 is reduced by a register, after the prologue.",
        matters=(
            "The frame size does not count these bytes, so the launch can overflow its stack unless "
            "`cudaLimitStackSize` allows for them."
        ),
        sample=Sample(file="alloca.cu"),
    ),
)

PINNED_OBJECT = Reason(
    name="pinned-object",
    cause="array",
    headline="{it} is in local memory though neither indexed nor passed on, {pinning}",
    other_headlines={When.VOLATILE: "{it} is in local memory because it is `volatile`"},
    coldness=None,
    evidence=Shows.LINE_ALONE,
    remedies=(Remedy.UNPIN,),
    lesson=Lesson(
        title="An object is pinned in memory",
        happens=(
            "The object is neither indexed nor passed on, yet is in memory. `volatile` does that, and so can reading "
            "its bytes as another type."
        ),
        recognise="`STL` and `LDL` at `[R1+constant]`, as for spills, but unmarked and with registers to spare.",
        matters=(
            "Each use is a memory access. No other thread can see a local, so `volatile` on one is seldom needed; but "
            "dropping it lets the compiler merge or remove accesses."
        ),
        sample=Sample(file="pinned_object.cu"),
    ),
)

ADDRESS_STORED = Reason(
    name="address-stored",
    cause="array",
    headline="{it} is in local memory because its address is written to memory",
    coldness=None,
    evidence=Shows.STORED_ADDRESS,
    remedies=(Remedy.STORE_NO_ADDRESS,),
    lesson=Lesson(
        title="A local's address is written to memory",
        happens=(
            "Once a pointer to a local is stored anywhere, the compiler must assume that any later access may use it, "
            "and keeps the object in memory."
        ),
        recognise="R1 plus the local window (`c[0x0][0x20]`, or `c[0x0][0x2f8]` from sm_100) is the value of a store.",
        matters=(
            "It matters if the object is used in a loop. A struct that points to its own members or to its neighbours "
            "is the usual source."
        ),
        sample=Sample(file="address_stored.cu"),
    ),
)
