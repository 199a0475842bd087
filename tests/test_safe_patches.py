"""A default patch keeps a program's meaning, its links and its launches, and makes nothing else in the file worse."""

from pathlib import Path

import pytest
from patching import filled, kernel, patched
from support import CASES, as_written, needs_gcc

import diagnose
from diagnose.source.cuda.structure import launching
from diagnose.source.cuda.structure.program import Program

pytestmark = needs_gcc
TABLE = "{" + ", ".join(str(i * i % 61) for i in range(40)) + "}"


def test_a_table_that_another_instance_writes_is_not_made_static():
    body = f"""  short a[40] = {TABLE};
  if (W) ((char*)a)[n] = threadIdx.x;
  out[threadIdx.x] = a[int(in[threadIdx.x])];"""
    text = kernel(body, "template <bool W>") + "template __global__ void k<false>(const float*, float*, int);"
    assert "static" not in patched(text, unsafe_fixes=True).proved


def test_a_table_that_a_skipped_branch_writes_is_not_made_static():
    body = f"  int a[40] = {TABLE};\n#ifdef TUNE\n  a[0] = n;\n#endif\n  out[threadIdx.x] = a[int(in[threadIdx.x])];"
    result = patched(kernel(body))
    assert result.fix("static").risk
    assert not result.diff


def test_dropping_volatile_needs_asking_and_never_touches_a_pointer():
    text = as_written(CASES / "window_mean.cu")
    assert not patched(text).diff
    assert "volatile" not in patched(text, unsafe_fixes=True).text
    body = """  volatile float most = 0, *flag = out;
  for (int p = 0; p < n; ++p) most = fmaxf(most, in[p]);
  while (*flag == 0) {}
  out[1] = most;"""
    assert not patched(kernel(body), unsafe_fixes=True).diff


@pytest.mark.parametrize("write", ["s[i & 15] += 1", "const_cast<State*>(this)->t[i & 15] += 1"])
def test_a_parameter_that_is_written_past_const_is_not_shared(write):
    above = f"""struct State {{
  mutable float s[16];
  float t[16];
  __device__ __noinline__ float next(int i) const {{ return {write}; }}
}};"""
    result = patched(
        kernel("  out[threadIdx.x] = state.next(n);", above, "__global__ void k(State state, float* out, int n)")
    )
    assert "__grid_constant__" not in result.text


def test_a_write_in_another_instance_is_seen_in_the_ptx():
    above = """struct State { mutable float s[64]; };
template <bool W> __device__ __noinline__
float at(const State& state, int i) { return W ? state.s[i] += 1 : state.s[i]; }
template <bool W>"""
    text = kernel(
        "  out[threadIdx.x] = at<W>(state, n);", above, "__global__ void k(const State state, float* out, int n)"
    )
    text += "".join(f"template __global__ void k<{w}>(const State, float*, int);\n" for w in ("false", "true"))
    result = patched(text)
    assert "may be written" in result.risks
    assert "__grid_constant__" not in result.text


def test_const_must_not_choose_another_overload():
    above = """struct Table {
  float cells[64];
  __device__ __noinline__ float at(int i) { return cells[i]; }
  __device__ __noinline__ float at(int i) const { return -cells[i]; }
};"""
    result = patched(kernel("  out[0] = table.at(n);", above, "__global__ void k(Table table, float* out, int n)"))
    assert "other overloads" in result.fix("grid-constant").risk
    assert "__grid_constant__" not in result.text


@pytest.mark.parametrize(("space", "flags"), [("__device__", ("-rdc=true",)), ("__host__ __device__", ())])
def test_a_function_that_other_files_can_call_keeps_its_symbol(space, flags):
    above = f"{space} __noinline__ void turn(float* v) {{ v[0] += v[1]; }}"
    result = patched(kernel(f"{filled(2)}  turn(a);\n  out[0] = a[0];", above), flags=flags)
    assert f"{space} void turn" in result.text


def test_a_library_is_not_edited():
    header = "__device__ __noinline__ inline void turn(float* v) { v[0] += v[1]; }\n"
    text = kernel(f"{filled(2)}  turn(a);\n  out[0] = a[0];", '#include "third_party/lib/turn.h"')
    assert not patched(text, {"third_party/lib/turn.h": header}, unsafe_fixes=True).diff


@pytest.mark.parametrize(
    ("above", "statement"),
    [
        ("", "out[i] = 1; if (in[i] < 0) continue; out[i] = a[i];"),
        ("#define SKIP_IF(c) if (c) continue", "out[i] = 1; SKIP_IF(in[i] < 0); out[i] = a[i];"),
        ("", "out[i] = in[i] < 0 ? a[i] : 1;"),
        ("", "out[i] = in[i] < 0 ? a[i] : 1; for (int i = 0; i < 32; ++i) out[n] += a[i];"),
    ],
)
def test_a_loop_that_may_run_past_the_array_is_not_cut_short(above, statement):
    result = patched(kernel(f"{filled(32)}  for (int i = 0; i < n; ++i) {{ {statement} }}", above))
    assert "nothing shows" in result.fix("constant-bound").risk
    assert "i < 32 &&" not in result.text


@pytest.mark.parametrize(
    ("length", "head", "bounded"),
    [
        ("40", "int i = 0; i < n--; ++i", "int i = 0; i < n-- && i < 40; ++i"),
        ("N", "int i = -1; i < n; ++i", "int i = -1; i < int(N) && i < n; ++i"),
        ("40", "int i = -n; i <= n; ++i", "int i = -n; i <= n; ++i"),
    ],
)
def test_a_bounded_loop_keeps_its_passes_and_their_effects(length, head, bounded):
    body = f"{filled(length)}  float s = 0;\n  for ({head}) s = s * 2 + a[i + 1];\n  *out = s + n;"
    assert bounded in patched(kernel(body, "constexpr unsigned N = 40;")).text


def test_a_length_that_another_build_changes_is_not_relied_on():
    text = as_written(CASES / "held_prefix.cu")
    result = patched(text.replace("  float held[32];", "#ifdef WIDE\nfloat held[64];\n#else\nfloat held[32];\n#endif"))
    assert result.fix("constant-bound").risk
    assert "i < 32 &&" not in result.text


def test_an_array_that_threads_may_share_is_not_written_back_whole():
    above = "struct Bins { float b[8]; __device__ void add(int i) { b[i] += 1; } };"
    body = """  __shared__ Bins all;
  Bins mine = {};
  for (int p = 0; p < n; ++p) mine.add(int(in[p + threadIdx.x]));
  if (threadIdx.x < 8) all.add(threadIdx.x);
  __syncthreads();
  out[threadIdx.x] = mine.b[0] * mine.b[7] + all.b[1];"""
    result = patched(kernel(body, above))
    assert "a race" in result.fix("selects").risk
    assert not result.diff


def test_an_array_in_global_memory_on_the_same_line_is_left_alone():
    body = f"""{filled(12)}  const Row& first = *rows;
  for (int p = 0; p < n; ++p) {{
    int j = in[p + threadIdx.x];
    a[j] += rows[p].w[j];
    *out += a[int(in[j])] * first.w[j];
  }}"""
    head = "__global__ void k(const float* in, float* out, const Row* rows, int n)"
    text = patched(kernel(body, "struct Row { float w[12]; };", head)).text
    assert "pick_element(a, j)" in text
    assert "rows[p].w[j]" in text
    assert "first.w[j]" in text


def test_a_cast_that_may_run_into_the_next_member_is_not_bounded():
    result = patched(as_written(CASES / "voxel_step.cu").replace("&ph.dir)[axis]", "&ph.pos)[axis + 4]"))
    assert "may run past `ph.pos`" in result.risks
    assert not result.diff


@pytest.mark.parametrize(
    "statement",
    ["a[NEXT] += in[p];", "a[j++] += in[p];", "bump(a[j]); j = in[p];", "float& r = a[j]; r += 1; j = in[p];"],
)
def test_an_index_is_evaluated_once_and_an_element_is_not_bound_as_a_copy(statement):
    above = "#define NEXT (j++ & 7)\ntemplate <class T> __device__ void bump(T&& x) { x += 1; }"
    loop = f"  int j = threadIdx.x & 1;\n  for (int p = 0; p < n; ++p) {{ {statement} }}\n"
    assert not patched(kernel(f"{filled(8)}{loop}  out[threadIdx.x] = a[0] * a[7];", above)).diff


def test_a_barrier_is_not_put_in_two_arms():
    text = as_written(CASES / "field_choice.cu").replace("    for (int k", "    __syncthreads();\n    for (int k")
    result = patched(text)
    assert "barriers" in result.fix("branch").risk
    assert "} else {" not in result.text


def summed(length, bounds=""):
    loops = f"""  float total = 0;
  for (int p = 0; p < n; ++p) {{
#pragma unroll 1
    for (int i = 0; i < {length}; ++i) total = fmaf(total, 0.5f, a[i]);
  }}
  out[threadIdx.x] = total;"""
    return kernel(filled(length) + loops, head=f"__global__ void {bounds} k(const float* in, float* out, int n)")


@pytest.mark.parametrize(
    ("launch", "elsewhere", "is_safe"),
    [
        ("k<<<1, 256>>>(0, 0, 0);", "", True),
        ("k<<<1, 1024>>>(0, 0, 0);", "", False),
        ("k<<<1, threads>>>(0, 0, 0);", "", False),
        ("\n#ifdef BIG\nk<<<1, 1024>>>(0, 0, 0);\n#endif\nk<<<1, 32>>>(0, 0, 0);", "", False),
        ("", "module.get_function('k')", False),
    ],
)
def test_more_registers_must_not_break_a_launch(launch, elsewhere, is_safe):
    result = patched(summed(96) + f"void run(int threads) {{ {launch} }}\n", {"run.py": elsewhere})
    assert result.fix("unroll").verified
    assert result.fix("unroll").safe == is_safe
    assert bool(result.diff) == is_safe


@pytest.mark.parametrize(
    ("setup", "sizes"),
    [
        ("int size = 64;", [64]),
        ("int side = 8; dim3 size(side, 8);", [64]),
        ("int side = 8; dim3 size = dim3(side, 4); show(side);", [32]),
        ("const int size = 64; other(size);", [64]),
        ("int size = 64; tune(size);", None),
        ("dim3 size(64); other(size);", None),
        ("int size = 64; other(&size);", None),
        ("int size = 64; std::cin >> size;", None),
        ("int size = 64; int& same = size; same = 512;", None),
        ("int size = global;", None),
        ("for (const int size : {32, 8})", None),
    ],
)
def test_a_block_size_that_may_change_is_not_known(setup, sizes):
    above = "int global = 64;\nvoid tune(int& n);\nvoid show(int n);\n__global__ void k() {}\n"
    path = Path("k.cu")
    path.write_text(f"{above}void run() {{ {setup} k<<<1, size>>>(); }}\n")
    assert launching.block_sizes(Program(path, {path: set()}, None), "k") == sizes


@pytest.mark.parametrize("check", ["{ finish(); }", "finish();"])
def test_a_launch_is_read_after_a_macro_that_needs_no_semicolon(check):
    path = Path("k.cu")
    launch = "void run(int grid) {\n  const int size = 64;\n  CHECK\n  k<<<grid, size>>>(grid);\n  CHECK\n}\n"
    path.write_text(f"#define CHECK {check}\n__global__ void k(int n) {{}}\n{launch}")
    assert launching.block_sizes(Program(path, {path: set()}, None), "k") == [64]


def launched(text):
    path = Path("k.cu")
    path.write_text(f"__global__ void k_sum() {{}}\n{text}\n")
    return Program(path, {path: set()}, None)


def test_a_launch_by_a_pasted_name_is_out_of_view():
    program = launched("#define RUN(what) k_##what<<<1, 1024>>>()\nvoid run() { k_sum<<<1, 64>>>(); RUN(sum); }")
    assert launching.block_sizes(program, "k_sum") is None


@pytest.mark.parametrize(("change", "asks"), [("", False), ("if (n) bytes = 4096;", True), ("tune(bytes);", True)])
def test_a_size_that_stays_zero_asks_for_no_shared_memory(change, asks):
    program = launched(f"void run(int n) {{ size_t bytes = 0; {change} k_sum<<<1, 64, bytes>>>(); }}")
    assert launching.asks_for_shared_memory(program, "k_sum") is asks


def test_trading_an_array_for_spills_is_no_cure():
    result = patched(summed(200, "__launch_bounds__(256, 4)"))
    assert result.fix("unroll").verified is False
    assert "spills more" in result.fix("unroll").result
    assert not result.diff


def test_a_fix_is_judged_on_every_instance():
    text = "template <int N>" + summed("N", "__launch_bounds__(256, 4)")
    text += "".join(f"template __global__ void k<{n}>(const float*, float*, int);\n" for n in (16, 100))
    result = patched(text)
    assert any("`k<100>` spills more" in (fix.result or "") for found in result.report.findings for fix in found.fixes)
    assert "unroll 1" in result.text


def test_a_fix_is_judged_on_every_architecture():
    text = "#if __CUDA_ARCH__ == 800\n#define N 100\n#else\n#define N 16\n#endif" + summed(
        "N", "__launch_bounds__(256, 4)"
    )
    assert "unroll 1" in patched(text, archs=("sm_80", "sm_90")).text


def test_fixes_that_spill_together_do_not_go_out_together():
    loops = "".join(
        f"#pragma unroll 1\n    for (int i = 0; i < 44; ++i) total = fmaf(total, 0.5f, {name}[i]);\n" for name in "ab"
    )
    body = f"{filled(44)}{filled(44, 'b').replace('in[', 'in[n + ')}  float total = 0;\n"
    body += f"  for (int p = 0; p < n; ++p) {{\n{loops}  }}\n  out[threadIdx.x] = total;"
    result = patched(
        kernel(body, head="__global__ void __launch_bounds__(256, 4) k(const float* in, float* out, int n)")
    )
    assert result.text.count("unroll 1") == 1
    assert [finding.cause for finding in diagnose.diagnose("k.cu").findings] == ["array"]


SPILLING = as_written(CASES / "work_share.cu").replace("54", "80")
COUNTING = "  float a[100] = {};\n  for (int p = 0; p < n; ++p) a[int(in[p])] += 1;\n  *out = a[n];"
CANNOT_APPLY = {
    "dynamic shared memory": ("extern __shared__ float tile[];\n" + SPILLING.replace("= in[", "= tile["), (), "smem"),
    "separate compilation": (SPILLING, ("-rdc=true",), "smem"),
    "too large": (kernel(COUNTING).replace("void", "void __launch_bounds__(1024)"), (), "to shared memory"),
    "external": (
        kernel(f"{filled(2)}  turn(a);\n  *out = a[0];", "extern __device__ void turn(float*);"),
        ("-rdc=true",),
        "forceinline",
    ),
    "written": (
        "struct T { float c[32]; };\n__global__ void k(T t, float* out, int n) { t.c[n] *= 2; *out = t.c[n + 1]; }",
        (),
        "grid_constant",
    ),
}


@pytest.mark.parametrize(("text", "flags", "words"), CANNOT_APPLY.values(), ids=CANNOT_APPLY)
def test_advice_that_cannot_apply_is_not_given(text, flags, words):
    findings = diagnose.diagnose(text, flags=flags).findings
    assert findings
    assert not [fix.summary for finding in findings for fix in finding.fixes if words in fix.summary]


def test_a_kernel_that_waits_for_its_whole_grid_keeps_its_blocks():
    wait = "  atomicAdd((int*)c, 1);\n  while (*(volatile int*)c < gridDim.x) {}\n  float acc"
    result = patched(as_written(CASES / "bounded_tile.cu").replace("  float acc", wait))
    assert "may need all of them running" in result.fix("launch-bounds").risk
    assert not result.diff
