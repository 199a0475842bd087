"""How a kernel language spells what a report mentions and a fix may turn. The defaults are no language's."""

from dataclasses import dataclass, replace

_USE_RUN = "run the program under `why-local run`"


@dataclass(frozen=True, kw_only=True)
class Terms:
    # A fix that needs one of these does not apply where it is missing.
    register_cap: str | None = None  # the knob's name
    register_cap_of: str | None = None  # the knob, set to {registers}
    bounds: str | None = None  # the knob that promises a number of blocks an SM
    bounds_of: str | None = None  # the knob, set to {blocks} of {threads}
    role_budget: str | None = None  # the knob that divides registers among warp roles
    role_budgets_of: str | None = None  # {low} for {givers} and {high} for {takers} of {groups} warpgroups
    shared_spilling: str | None = None
    cheaper_math: str | None = None

    bounds_leave: str = "the size and number of its blocks leave"
    role_leaves: str = "its warp role leaves"
    assert_call: str = "an assertion"
    print_call: str = "printing"
    asserts: str = "the asserts"
    prints: str = "the printing"
    less_live: str = "keep fewer values alive at once in each thread"
    debug_build: str = "a debug build"
    pinning: str = "as when its bytes are read as another type"
    get_line_info: str = "rebuild with line info"
    apply_cap: str = "each cap was tried on the PTX alone"


CUDA = Terms(
    register_cap="__maxnreg__",
    register_cap_of="__maxnreg__({registers})",
    bounds="__launch_bounds__",
    bounds_of="__launch_bounds__({threads}, {blocks})",
    role_budget="setmaxnreg",
    role_budgets_of="setmaxnreg {low} for {givers} and {high} for {takers} of {groups} warpgroups",
    shared_spilling='asm volatile(".pragma \\"enable_smem_spilling\\";");',
    cheaper_math="`sinpi`, `cospi` and the less accurate `__sinf` need none",
    bounds_leave="the launch bounds leave",
    role_leaves="`setmaxnreg` leaves",
    assert_call="`assert`",
    print_call="`printf`",
    prints="the `printf`",
    less_live="keep fewer values alive at once: a smaller tile a thread, less unrolling, or loads nearer their use",
    debug_build="a debug build (`-G`)",
    pinning="as with `volatile` or type punning",
    get_line_info="rebuild with -lineinfo",
    apply_cap=(
        "launch bounds overrule -maxrregcount, so they were left out; to apply a cap, use `__maxnreg__` in their place"
    ),
)

TRITON = Terms(
    register_cap="maxnreg",
    register_cap_of="maxnreg={registers}",
    cheaper_math="`libdevice.fast_sinf` and `fast_cosf` need none, but are less accurate",
    bounds_leave="`num_warps` leaves",
    assert_call="`tl.device_assert`",
    print_call="`tl.device_print`",
    asserts="`tl.device_assert` (unset `TRITON_DEBUG` and `debug=True`)",
    prints="`tl.device_print`",
    less_live="use smaller block sizes, so that each thread holds less",
    debug_build="a build with `DISABLE_PTXAS_OPT`",
    get_line_info="unset TRITON_DISABLE_LINE_INFO",
    apply_cap="to apply a cap, launch with `maxnreg`",
)

GLUON = replace(
    TRITON,
    role_leaves="`worker_num_regs` leaves",
    assert_call="`gl.device_assert`",
    print_call="`gl.device_print`",
    asserts="`gl.device_assert` (unset `TRITON_DEBUG` and `debug=True`)",
    prints="`gl.device_print`",
    less_live="use smaller blocks, or a layout that spreads them over more warps, so that each thread holds less",
)

INDUCTOR = Terms(
    bounds_leave="the warps that torch.compile chose leave",
    assert_call="a check of an index",
    asserts="the checks of indices (`torch._inductor.config.assert_indirect_indexing = False`)",
    less_live='torch.compile wrote this kernel; `mode="max-autotune"` has it time more block sizes, and keep the best',
    get_line_info=TRITON.get_line_info,
)

CUTE = Terms(
    bounds="min_blocks_per_mp",
    bounds_of="min_blocks_per_mp={blocks}",
    role_budget="setmaxregister_*",
    role_budgets_of=(
        "`setmaxregister_decrease({low})` in {givers} and `setmaxregister_increase({high})` in {takers} of "
        "{groups} warpgroups"
    ),
    cheaper_math="the less accurate `fastmath=True` of `cute.math` needs none",
    bounds_leave="`block` and `min_blocks_per_mp` leave",
    role_leaves="`setmaxregister_*` leaves",
    assert_call="`assert_`",
    print_call="`cute.printf`",
    asserts="the assertions (drop `--enable-assertions`)",
    prints="`cute.printf`",
    less_live="spread the tile over more warps, in the tiled MMA and in `block`, or use a smaller tile",
    get_line_info=f"set CUTE_DSL_LINEINFO=1 or {_USE_RUN}",
    apply_cap="`min_blocks_per_mp` sets the cap: ask for the blocks an SM of the row that you want",
)

NUMBA = Terms(
    register_cap="max_registers",
    register_cap_of="max_registers={registers}",
    bounds="launch_bounds",
    bounds_of="launch_bounds=({threads}, {blocks})",
    cheaper_math="the less accurate `fastmath=True` needs none for a `float32`; a Python float makes it `float64`",
    bounds_leave="`launch_bounds` leaves",
    assert_call="`assert`",
    print_call="`print`",
    asserts="`debug=True`",
    prints="the `print`",
    less_live="keep fewer values alive at once: smaller local arrays, and `float32` where a literal made `float64`",
    debug_build="`debug=True`",
    get_line_info=f"compile with `lineinfo=True` or {_USE_RUN}",
    apply_cap="to apply a cap, use `max_registers` in place of `launch_bounds`",
)

WARP = Terms(
    register_cap="cuda_max_registers",
    register_cap_of="cuda_max_registers={registers}",
    bounds="launch_bounds",
    bounds_of="launch_bounds=({threads}, {blocks})",
    shared_spilling="enable_cuda_smem_spilling=True",
    cheaper_math='the less accurate `wp.set_module_options({"fast_math": True})` needs none',
    bounds_leave="`launch_bounds` leaves",
    assert_call="`assert`",
    print_call="`wp.printf`",
    asserts='`wp.config.mode = "debug"`',
    prints="`wp.printf`",
    less_live="keep fewer values alive at once: smaller vector and matrix types, or two kernels in place of one",
    debug_build='`wp.config.mode = "debug"`',
    get_line_info=f"set `wp.config.lineinfo = True` or {_USE_RUN}",
    apply_cap="to apply a cap, use `cuda_max_registers` in place of `launch_bounds`",
)

CUTILE = Terms(
    role_leaves="cuTile's split of the warps leaves",
    assert_call="`ct.assert_`",
    print_call="`ct.printf`",
    asserts="`ct.assert_`",
    prints="`ct.printf`",
    less_live="use smaller tile shapes, so that each thread holds less",
    apply_cap="cuTile takes no cap, but derives one from `occupancy`",
)

_BY_LANGUAGE = {
    "cuda": CUDA,
    "triton": TRITON,
    "gluon": GLUON,
    "inductor": INDUCTOR,
    "cute": CUTE,
    "numba": NUMBA,
    "warp": WARP,
    "cutile": CUTILE,
}
_NEUTRAL = Terms()


def of(language: str) -> Terms:
    return _BY_LANGUAGE.get(language, _NEUTRAL)
