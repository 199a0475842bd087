"""Each source fix finds its cure, and writes it as a colleague would."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest
from patching import filled, kernel, patched
from support import CASES, SAMPLES, as_written, git, needs_gcc, why_local

import diagnose
from diagnose.fixes import patches
from diagnose.source.cuda.structure.spans import Edit

pytestmark = needs_gcc
ROLLED = "#pragma unroll 1\n  for (int i = 0; i < 16; ++i) out[threadIdx.x] += a[i] * n;"


@pytest.mark.parametrize(
    ("name", "fix", "line"),
    [
        ("bounded_tile", "launch-bounds", "#define BLOCKS 2"),
        ("warp_roles", "role-budgets", '#define PRODUCER "40"'),
        ("row_dot", "selects", "pick_element(part[c], threadIdx.x)"),
        ("voxel_step", "selects", "element *= -1;"),
        ("band_scale", "grid-constant", "weigh(const IN(Buffers)& buf"),
        ("field_choice", "branch", "auto& target = arg.far;"),
        ("functor_call", "inline", "__device__ __forceinline__ void operator()"),
        ("expr_eval", "inline", "__device__ __forceinline__ void by_kind"),
        ("fir_lambda", "constant-bound", "j < 16 && j < taps"),
        ("held_prefix", "constant-bound", "i < 32 && i < m"),
        ("kept_lanes", "select-assignment", "kept[i] = i == r / 32 ? x : kept[i];"),
        ("turned_corners", "unroll", "#pragma unroll\n  for (int i = 0; i < 7; ++i) {"),
        ("tap_lookup", "static", "static constexpr Tap taps"),
        ("unrolled_gemm", "less-unrolling", "#pragma unroll 1\n  for (int step"),
    ],
)
def test_a_case_is_cured_by_its_patch(name, fix, line):
    shutil.copytree(CASES / "third_party", "third_party")
    arch = "sm_90a" if name == "warp_roles" else "sm_90"
    result = patched(as_written(CASES / f"{name}.cu"), flags=("--extended-lambda",), archs=(arch,))
    assert result.fix(fix).in_patch
    assert result.fix(fix).safe
    assert line in result.text
    assert diagnose.diagnose("k.cu", arch=arch, flags="--extended-lambda").findings == []


@pytest.mark.parametrize(
    ("name", "line"),
    [
        (
            "pointer_select",
            "__device__ Hit nearer(const Hit& a, const Hit& b) { if (b.distance < a.distance) return b;",
        ),
        ("register_cap", "__maxnreg__(56)"),
    ],
)
def test_a_sample_is_cured_by_its_patch(name, line):
    assert line in patched(as_written(SAMPLES / f"{name}.cu")).text


@pytest.mark.parametrize(
    ("loop", "becomes"),
    [
        ("for (int i = n; i < 30; ++i)", "for (int i = 0; i < 32 && i < 30; ++i) { if (i < int(n)) continue;"),
        ("for (int i = n - 1; i >= 0; --i)", "for (int i = 32 - 1; i >= 0; --i) { if (i > int(n - 1)) continue;"),
        ("int i;\n  for (i = 0; i < n; i++)", "for (i = 0; i < 32 && i < n; i++)"),
    ],
)
def test_loops_of_other_shapes_get_a_constant_bound(loop, becomes):
    body = f"{filled(32)}  float x = 1;\n  {loop} x = x * x + a[i];\n  out[threadIdx.x] = x;"
    assert becomes in patched(kernel(body)).text


def test_edits_are_combined_where_one_is_not_enough():
    result = patched(kernel(f"{filled(16)}{ROLLED}\n  out[n] = a[int(in[threadIdx.x])];"))
    assert re.fullmatch(r"put `#pragma unroll` on the loop on line \d+, and select .*", result.fix("unroll").summary)
    assert diagnose.diagnose("k.cu").findings == []


def test_an_array_is_followed_into_a_helper_that_only_this_file_calls():
    above = "static __device__ void count(float* bins, int i) { bins[i] += 1; }"
    body = f"{filled(8)}  for (int p = 0; p < n; ++p) count(a, int(in[p + threadIdx.x]));\n  *out = a[0] * a[7];"
    assert "put_among<8>(bins, i, element);" in patched(kernel(body, above)).text


def test_the_whole_chain_of_calls_is_inlined():
    above = """__device__ __noinline__ void inner(float* v) { v[1] += v[0]; }
__device__ __noinline__ void outer(float* v) { inner(v); v[0] *= v[1]; }"""
    result = patched(kernel(f"{filled(2)}  outer(a);\n  out[0] = a[0];", above))
    assert result.fix("inline").summary == "mark `outer` and `inner` `__forceinline__`"


def test_a_table_of_assignments_gets_an_initialiser():
    filling = "".join(f"  days[{i}] = {i * i % 31};  // month {i}\n" for i in range(40))
    result = patched(kernel(f"  int days[40];\n{filling}  out[threadIdx.x] = days[int(in[threadIdx.x])];"))
    assert "static constexpr int days[40] = {\n    0,  // month 0\n" in result.text


HISTOGRAM = """  float bins[32] = {};
  for (int p = 0; p < n; ++p) bins[int(in[p * 256 + threadIdx.x])] += 1;
  out[threadIdx.x] = bins[n];"""


def test_an_array_goes_to_shared_memory_where_the_block_size_is_known():
    launch = "void run() { dim3 block(16, 8); k<<<1, block>>>(0, 0, 0); }\n"
    result = patched(kernel(HISTOGRAM) + launch)
    assert "__shared__ float bins[32][128];" in result.text
    assert "__launch_bounds__(128) k(" in result.text
    assert "bins[k][bins_column] = 0;" in result.text


def test_a_cure_that_is_likely_to_lose_is_shown_and_left_out():
    result = patched(as_written(SAMPLES / "select_chain.cu") + "void run() { select_chain<<<1, 1024>>>(0, 0, 0); }")
    assert result.fix("selects").verified
    assert "likely slower" in result.fix("selects").result
    assert not result.diff


def test_ndebug_is_verified_only_by_building_with_it():
    assert patched(as_written(CASES / "checked_gemm.cu")).fix("ndebug").verified
    own_check = """extern "C" __device__ void __assertfail(const char*, const char*, unsigned, const char*, size_t);
#define assert(c) if (!(c)) __assertfail(#c, __FILE__, __LINE__, __func__, 1)"""
    text = as_written(CASES / "checked_gemm.cu").replace("#include <cassert>", own_check)
    result = patched(text)
    assert result.fix("ndebug").verified is False
    assert "the PTX was edited" in result.fix("remove-checks").result


def test_only_the_branch_that_is_built_is_edited():
    other = ROLLED.replace("* n", "+ n")
    result = patched(kernel(f"{filled(16)}#ifdef OTHER\n{other}\n#else\n{ROLLED}\n#endif"))
    assert other in result.text
    assert ROLLED not in result.text


def test_a_header_behind_a_link_is_edited():
    Path("include/project").mkdir(parents=True)
    Path("include/project/body.cuh").symlink_to("../../src/body.cuh")
    body = kernel(filled(16) + ROLLED, head="__device__ inline void body(const float* in, float* out, int n)")
    patched(kernel("  body(in, out, n);", "#include <project/body.cuh>"), {"src/body.cuh": body}, flags=("-Iinclude",))
    assert "unroll 1" not in Path("src/body.cuh").read_text()


def test_line_endings_and_other_encodings_are_kept():
    text = b"\xef\xbb\xbf// caf\xe9\n" + as_written(CASES / "row_dot.cu").encode()
    result = patched(text.replace(b"\n", b"\r\n"))
    assert result.fix("selects").in_patch
    content = Path("k.cu").read_bytes()
    assert content.startswith(b"\xef\xbb\xbf// caf\xe9\r\n")
    assert content.count(b"\n") == content.count(b"\r\n")


def test_the_replacements_are_the_patch():
    text = as_written(CASES / "row_dot.cu").replace("    if (thread", "/* é */ if (thread")
    result = patched(text)
    starts = [0, *(match.end() for match in re.finditer("\n", text))]
    for edit in reversed(result.fix("selects").edits):
        start, end = starts[edit.line - 1] + edit.column - 1, starts[edit.end_line - 1] + edit.end_column - 1
        text = text[:start] + edit.text + text[end:]
    assert text == result.text


def test_the_command_that_we_print_works_from_any_folder(monkeypatch):
    git("init")
    for folder in ("src", "inc"):
        Path(folder).mkdir()
    Path("inc/body.cuh").write_text(kernel(filled(16) + ROLLED))
    Path("src/k.cu").write_text('#include "../inc/body.cuh"\n')
    monkeypatch.chdir("src")
    said = why_local("k.cu", "--patch", "fix.diff").stderr
    assert "frames go from 64 B to 0 B" in said
    git(*re.search(r"`git (.*)`", said)[1].split())
    assert "unroll 1" not in Path("../inc/body.cuh").read_text()


def test_sarif_and_markdown_show_the_edit():
    Path("k.cu").write_text(kernel(filled(16) + ROLLED))
    (result,) = json.loads(why_local("k.cu", "--verify", "--format", "sarif").stdout)["runs"][0]["results"]
    (change,) = result["fixes"][0]["artifactChanges"]
    region = {"startLine": 5, "startColumn": 1, "endLine": 5, "endColumn": 17}
    assert change["replacements"] == [{"deletedRegion": region, "insertedContent": {"text": "#pragma unroll"}}]
    markdown = why_local("k.cu", "--verify", "--format", "markdown").stdout
    assert "    `k.cu:5`\n    ```suggestion\n    #pragma unroll\n    ```" in markdown


def test_the_helpers_of_a_patch_keep_clear_of_the_users_macros():
    macros = "".join(f"#define {name} 12\n" for name in ("N", "T", "V", "Size", "value"))
    loop = "  for (int p = 0; p < n; ++p) { a[int(in[p + threadIdx.x])] += 1; out[p] = a[int(in[p])]; }"
    assert "put_element(a, " in patched(kernel(filled("N") + loop, macros)).text


def test_a_trial_that_does_not_build_names_no_temporary_folder():
    table = ", ".join(str(i * i % 61) for i in range(40))
    body = f"  int a[40] = {{{table}}};\n  int* p = a;\n  *out = p[int(in[threadIdx.x])];"
    result = patched(kernel(body))
    assert f"failed: {Path('k.cu').resolve()}: error" in result.fix("static").result


def test_an_array_is_cured_though_a_larger_one_keeps_their_bytes():
    walked = "  float b[4096];\n  for (float* at = b + n; *at > 0; ++at) *at = n;\n  out[n] = b[int(*in)];"
    indexed = f"{filled(16, 'c')}  for (float* at = c + n; *at > 0; ++at) out[1] += *at;"
    result = patched(kernel(f"  {{\n{filled(16)}{ROLLED}\n  }}\n  {{\n{walked}\n  }}\n  {{\n{indexed}\n  }}"))
    assert result.fix("unroll").in_patch


def test_a_member_is_selected_though_another_struct_has_one_of_its_name():
    above = "struct Corners { float v[6]; };\nstruct Edges { float v[3]; };"
    loop = "  for (int p = 0; p < n; ++p) { c.v[int(in[p])] += 1; out[p] = c.v[int(in[p + n])]; }"
    body = f"  Corners c = {{}};\n{loop}"
    assert "pick_element(c.v, " in patched(kernel(body, above)).text


def vector_kernel(members, element):
    above = f"struct Vector {{ {members} __device__ float& operator[](int i) {{ return {element}; }} }};"
    step = "{ const int axis = in[p]; v[axis] += 1; out[p] = v[int(in[p + n])]; }"
    # Beside no larger array, ptxas would select by itself.
    large = "  float large[4096];\n  for (int i = 0; i < n; ++i) large[i] = in[i];"
    return kernel(f"{large}\n  Vector v = {{}};\n  for (int p = 0; p < n; ++p) {step}\n  *out = large[n / 2];", above)


def test_a_vector_type_is_selected_from_where_it_is_indexed():
    result = patched(vector_kernel("float x, y, z;", "reinterpret_cast<float*>(this)[i]"))
    assert "pick_among<sizeof(v) / sizeof(v[0])>(&v[0], axis)" in result.text
    assert [finding.variable for finding in diagnose.diagnose("k.cu").findings] == ["large"]


@pytest.mark.parametrize("element", ["((float*)this)[i & 3]", "((float*)this)[3 - i]", "((float*)this)[i - 1]"])
def test_an_operator_that_is_no_plain_index_is_left_alone(element):
    result = patched(vector_kernel("float x, y, z, w;", element), unsafe_fixes=True)
    assert "&v[0]" not in result.diff
    assert "selects" not in result.proved


def test_an_operator_that_cuts_its_index_short_is_left_alone():
    text = vector_kernel("float x, y, z;", "((float*)this)[i]").replace("(int i) {", "(unsigned char i) {")
    assert "selects" not in patched(text).proved


def test_an_operator_that_does_more_in_another_build_makes_selects_unsafe():
    check = "(int i) {\n#ifdef CHECK\n  if (i > 2) __trap();\n#endif\n"
    text = vector_kernel("float x, y, z;", "((float*)this)[i]").replace("(int i) {", check)
    assert "may do more than index" in patched(text).fix("selects").risk


def test_the_cure_of_one_array_is_not_claimed_for_its_neighbour():
    walk = "  for (float* at = b + n; *at > 0; ++at) out[1] += *at;"
    result = patched(kernel(f"{filled(16)}{filled(16, 'b')}{ROLLED}\n{walk}"))
    patched_ones = [one.variable for one in result.report.findings if any(fix.in_patch for fix in one.fixes)]
    assert patched_ones == ["a"]


def test_unrolling_that_takes_most_registers_to_save_few_accesses_is_left_out():
    loads = "#pragma unroll 1\n  for (int i = 0; i < 50; ++i) { a[i] = x += in[i]; b[i] = x *= in[i + n]; }"
    stores = "#pragma unroll 1\n  for (int i = 0; i < 50; ++i) out[i] = a[i] * x + b[i];"
    result = patched(kernel(f"  double a[50], b[50], x = 0;\n{loads}\n{stores}"))
    assert "hide little latency" in result.fix("unroll").doubt


def test_unrolling_may_repeat_the_accesses_of_an_object_that_stays():
    loop = "#pragma unroll 1\n  for (int i = 0; i < 16; ++i) big[int(in[i + threadIdx.x])] += a[i];"
    result = patched(kernel(f"{filled(16)}  float big[4096];\n{loop}\n  *out = big[n];"))
    assert result.fix("unroll").in_patch


@pytest.mark.parametrize("seed", range(20))
def test_each_line_of_an_edited_file_is_traced_to_the_line_that_it_was(seed):
    chance = random.Random(seed)
    path = Path("lines.cu")
    path.write_text("".join(f"old{number:02} = 0;\n" for number in range(1, 21)))
    edits = []
    for line in chance.sample(range(20), 6):
        start = line * len("old00 = 0;\n")
        above = Edit(path, start, start, "new;\n" * chance.randint(1, 3))
        within = Edit(path, start + 8, start + 9, "1" + ";\nnew" * chance.randint(0, 2))
        edits.append(chance.choice([above, within]))
    for number, text in enumerate(patches.applied(edits)[path].decode().splitlines(), 1):
        if text.startswith("old"):
            assert patches.line_before(edits, number) == int(text[3:5])
        elif patches.line_before(edits, number) is not None:
            assert text == "new;"  # the end of the statement that an edit split


def looking_up(method, qualifier="", before=""):
    body = f"{before} const float* from = i & 64 ? other : rows; return from[i & 31];"
    above = f"""struct Table {{
  float rows[32];
  __device__ float {method}(const float* other, int i) {qualifier} {{ {body} }}
}};"""
    head = "__global__ void k(Table table, float* out, int n)"
    return kernel(f"  out[threadIdx.x] = table.{method}(out, n + threadIdx.x);", above, head)


def test_a_kernel_is_told_from_a_method_of_its_name():
    assert "k(const __grid_constant__ Table table," in patched(looking_up("k", "const")).text


def test_a_parameter_whose_methods_are_not_const_is_read_in_place_on_request():
    assert not patched(looking_up("look")).diff
    assert "const_cast<Table&>(table_in_place)" in patched(looking_up("look"), unsafe_fixes=True).text
    assert not diagnose.diagnose("k.cu").findings


def test_a_parameter_that_a_method_writes_is_never_cast():
    result = patched(looking_up("look", before="rows[3] = i;"), unsafe_fixes=True)
    assert "grid-constant" not in result.proved
    assert "const_cast" not in result.text


def permuted(read, above=""):
    table = "__constant__ unsigned char order[3][8] = {{0,1,2,3,4,5,6,7}, {7,2,5,0,3,6,1,4}, {3,6,0,5,7,1,4,2}};"
    loop = f"""  float sum = 0;
#pragma unroll 1
  for (int round = 0; round < 3; ++round)
    for (int i = 0; i < 8; ++i) sum = sum * sum + {read};
  out[threadIdx.x] = sum;"""
    return kernel(filled(8) + loop, f"{table}\n#define WORD(r, j) a[order[r][j]]\n{above}")


@pytest.mark.parametrize("read", ["a[order[round][i]]", "WORD(round, i)"])
def test_a_table_of_indices_becomes_const(read):
    result = patched(permuted(read))
    assert "__constant__ const unsigned char order" in result.text
    assert not diagnose.diagnose("k.cu").findings


@pytest.mark.parametrize(
    ("above", "files"),
    [
        ("void set(const void* p) { cudaMemcpyToSymbol(order, p, 24); }", {}),
        ("void set(const void* p) { cudaMemcpyToSymbol(order[0][0], p, 24); }", {}),
        ("#ifdef TUNED\nvoid set(const void* p) { cudaMemcpyToSymbol(order, p, 24); }\n#endif", {}),
        ("#ifdef TUNED\n__global__ void set() { order[1][2] ^= 1; }\n#endif", {}),
        ("#define SET(end, p) cudaMemcpyToSymbol(or##end, p, 24)\nvoid set(const void* p) { SET(der, p); }", {}),
        ("#define SET(to, p) cudaMemcpyToSymbol(to, p, 1)\nvoid set(const void* p) { SET(order[0][0], p); }", {}),
        ("template <class T> void send(const T& to);\nvoid set() { send(order[0][0]); }", {}),
        ("#ifdef TUNED\n__global__ void set() { bump(order[0][threadIdx.x]); }\n#endif", {}),
        ("", {"other.cu": "extern __constant__ unsigned char order[3][8];"}),
    ],
)
def test_a_table_of_indices_that_may_be_written_stays_as_it_is(above, files):
    result = patched(permuted("WORD(round, i)", above), files)
    assert "may write `order`" in result.fix("known-indices").risk
    assert "const unsigned char order" not in result.text


READER = "float weigh(const float2& v, const float2& w) { float x = v.x * w.x; return x + v.y; }"


def lent(function):
    body = """  float2 a[12] = {};
  for (int p = 0; p < n; ++p) {
    const int j = int(in[p * 256 + threadIdx.x]);
    a[j / 12] = make_float2(in[p], in[p + n]);
    out[p * 256 + threadIdx.x] = weigh(a[j % 12], a[0]);
  }"""
    return kernel(body, f"__device__ {function}")


def test_an_element_is_selected_for_a_function_that_only_reads_it():
    result = patched(lent(READER))
    assert result.fix("selects").safe
    assert "weigh(pick_element(a, j % 12), a[0])" in result.fix("selects").patch


@pytest.mark.parametrize(
    "function",
    [
        "float weigh(const float2& v, float2& w) { w.x += 1; return v.x + v.y; }",
        "float weigh(const float2& v, const float2& w) { return v.x + (&v)[1].y; }",
        f"{READER}\n__device__ float weigh(float2& v, float2& w) {{ return v.x * w.y; }}",
        f"{READER}\n#ifdef SCALED\n__device__ float weigh(float2& v, float2& w) {{ return v.x *= w.y; }}\n#endif",
    ],
)
def test_a_function_that_needs_the_element_itself_gets_no_copy(function):
    assert "weigh(a[j % 12], a[0])" in patched(lent(function), unsafe_fixes=True).text


def test_an_element_is_not_copied_before_another_argument_writes_it():
    text = lent(READER).replace("a[0])", "make_float2(a[0].x += 1, 2))")
    assert "weigh(a[j % 12], " in patched(text, unsafe_fixes=True).text
