"""An object that no other edit cures moves to shared memory, safely only where every launch is known to fit."""

import subprocess
from pathlib import Path

import pytest
from patching import kernel, patched
from support import needs_gcc, why_local

import diagnose
from diagnose.toolchain import tools

pytestmark = needs_gcc
WALK = """  float* top = FIRST;
  for (int p = 0; p < n; ++p) {
    if (in[p * 256 + threadIdx.x] > 0) *top++ = p;
    else out[p] = top[-1];
  }"""
STACK = "  float stack[24];\n" + WALK.replace("FIRST", "stack")


def launch(block="128", before=""):
    return f"void run(int wanted) {{\n  {before}\n  k<<<1, {block}>>>(0, 0, 0);\n}}\n"


def slots(result):
    fix = result.fix("shared-slots")
    assert fix.verified
    return fix


def builds_for_the_host_too():
    subprocess.run([tools.find("nvcc"), "-arch=sm_90", "-c", "k.cu", "-o", "k.o"], check=True)
    return diagnose.diagnose("k.cu").findings == []


@pytest.mark.parametrize(
    ("declaration", "first", "becomes"),
    [
        ("float a[24];", "a", "PerThread<float[24], 128> a_of_block;\n  float (&a)[24] = a_of_block.mine();\n  float*"),
        ("float x = 0, a[24] = {1}, y = x;", "a", "Placed<float[24]>{{1}})->value, y = x;"),
        ("Pile a(n);", "a.items", "Pile &a = (new (a_of_block.mine()) Placed<Pile>{Pile(n)})->value;"),
        ("Pile a{3};", "a.items", "Placed<Pile>{Pile{3}})"),
        ("Pile a = Pile(n + 1);", "a.items", "Placed<Pile>{Pile(n + 1)})"),
        ("Pile a;", "a.items", "Placed<Pile>)->value;"),
    ],
)
def test_each_kind_of_declaration_keeps_its_initial_value(declaration, first, becomes):
    above = "struct Pile { float items[24]; __device__ Pile(int n = 0) { items[0] = n; } };"
    result = patched(kernel(f"  {declaration}\n{WALK.replace('FIRST', first + ' + 1')}", above) + launch())
    assert slots(result).in_patch
    assert becomes in result.text
    assert builds_for_the_host_too()


def test_a_function_that_the_host_runs_too_keeps_its_own_variable_there():
    walk = kernel(
        STACK.replace("threadIdx.x", "1"), head="__host__ __device__ void walk(const float* in, float* out, int n)"
    )
    result = patched(kernel("  walk(in + threadIdx.x, out, n);", walk) + launch())
    assert "#else\n  float stack[24];\n#endif" in result.text
    assert builds_for_the_host_too()


@pytest.mark.parametrize(
    ("block", "before", "threads"),
    [
        ("block", "int wide = 16, high = 4; dim3 block(wide, high);", 64),
        ("block", "dim3 block; block.x = 32; block.y = 3;", 96),
        ("std::min(wanted, 192)", "", 192),
        ("wanted > 9 ? 64u : 1 << 7", "", 128),
        ("(dim3)threads", "int warps = 2;\n  int threads = 32 * warps;", 64),
    ],
)
def test_the_slots_are_as_many_as_the_largest_launch_needs(block, before, threads):
    result = patched(kernel(STACK, "#include <algorithm>") + launch(block, before.replace("; d", ";\n  d")))
    assert f"PerThread<float[24], {threads}>" in result.text


@pytest.mark.parametrize(
    ("block", "before"),
    [
        ("wanted", ""),
        ("block", "dim3 block; block.x = 32; block.y = wanted;"),
        ("block", "dim3 block(32); block.y = wanted;"),
        ("wanted > 9 ? wanted : 64", ""),
        ("threads", "int threads = 64;\n  dim3 block(threads);\n  threads *= 16;"),
    ],
)
def test_a_launch_with_no_bound_makes_it_unsafe(block, before):
    result = patched(kernel(STACK) + launch(block, before))
    assert "threads a block then fails" in slots(result).risk
    assert not result.diff


@pytest.mark.parametrize(("block", "threads"), [("WIDTH * 2", 192), ("wanted", None)])
def test_a_launch_in_another_file_counts(block, threads):
    header = "const int WIDTH = 96;\n__global__ void k(const float* in, float* out, int n);\n"
    files = {"k.h": header, "host/run.cu": '#include "../k.h"\n' + launch(block)}
    result = patched(kernel(STACK, '#include "k.h"') + launch("64").replace("run", "own"), files)
    assert (f"PerThread<float[24], {threads}>" in result.text) if threads else not result.diff


@pytest.mark.parametrize("files", [{}, {"host.cpp": 'void run() { launch_by_name("k", 1024); }\n'}])
def test_a_kernel_with_no_launch_in_view_gets_no_safe_slots(files):
    assert "threads a block then fails" in slots(patched(kernel(STACK), files)).risk


def test_slots_that_are_unsafe_say_too_that_they_are_likely_to_lose():
    result = patched(two_stacks(20, 4000).replace("<<<1, 64>>>", "<<<1, wanted>>>"))
    assert "takes cache" in slots(result).doubt


@pytest.mark.parametrize(
    "text",
    [
        "extern int threads;\nvoid other() { const int threads = 64; }\n" + launch("threads"),
        "constexpr int BS = 64;\nstruct Plan { int BS; " + launch("BS") + "};",
        "#ifdef __CUDA_ARCH__\nconst int BS = 64;\n#else\nconst int BS = 256;\n#endif\n" + launch("BS"),
        "#ifndef BS\n#define BS 64\n#endif\n" + launch("BS"),
        launch("64, 48000"),
    ],
)
def test_a_block_that_may_differ_or_ask_for_more_memory_makes_it_unsafe(text):
    result = patched(kernel(STACK) + text)
    assert slots(result).risk
    assert not result.diff


def test_a_constant_with_one_meaning_bounds_the_block():
    files = {"size.h": "#ifndef SIZE_H\n#define SIZE_H\n#define WARPS 3\nconst int BS = WARPS * 32;\n#endif\n"}
    assert "<float[24], 96>" in patched(kernel(STACK, '#include "size.h"') + launch("BS"), files).text


PLAIN = kernel(STACK, head="__device__ void walk(const float* in, float* out, int n)")
WIDE = "template <class T> __global__ void wide(T* out) { walk(out, out, 3); }\n"


@pytest.mark.parametrize(
    ("more", "files"),
    [
        (WIDE + "#ifdef BIG\nvoid big(float* out) { wide<<<1, 512>>>(out); }\n#endif\n", {}),
        ("#ifdef BIG\n" + WIDE + "#endif\n", {}),
        ("", {"o.cu": '#include "k.cu"\n' + launch("512").replace("run", "big")}),
        ("", {"o.cu": "extern __device__ void walk(const float*, float*, int);\n" + WIDE}),
        ("", {"o.cu": "__global__ void k(const float*, float*, int);\n" + launch("512")}),
    ],
)
def test_a_larger_launch_that_this_build_lacks_still_counts(more, files):
    assert "<float[24], 128>" not in patched(kernel("  walk(in, out, n);", PLAIN) + launch() + more, files).diff


WALKER = kernel(STACK, head="__device__ inline void walk(const float* in, float* out, int n)")
CALLER = kernel("  walk(in, out, n);", '#include "walk.cuh"') + launch()


def test_a_helper_has_room_for_each_kernel_that_calls_it():
    other = kernel("  walk(in, out + 1, n);", head="__global__ void wide(const float* in, float* out, int n)")
    patched(CALLER + other + "void more() { wide<<<1, 256>>>(0, 0, 0); }\n", {"walk.cuh": WALKER})
    assert "<float[24], 256>" in Path("walk.cuh").read_text()
    assert builds_for_the_host_too()


def test_a_header_that_another_file_reaches_is_not_patched():
    files = {"walk.cuh": WALKER, "all.cuh": '#include "walk.cuh"\n', "other/more.cu": '#include "../all.cuh"\n'}
    result = patched(CALLER.replace("walk.cuh", "all.cuh"), files)
    assert "another file may use `walk`" in slots(result).risk


def test_a_header_behind_one_that_this_build_skips_is_not_patched():
    files = {"walk.cuh": WALKER, "more.cuh": '#include "walk.cuh"\n'}
    assert not patched(CALLER, files).diff


def test_a_recursive_function_gets_no_safe_slot():
    body = f"{STACK}\n  if (n > 1) walk(in, out, n / 2);\n  *out += stack[n];"
    walk = kernel(body, head="__device__ __noinline__ void walk(const float* in, float* out, int n)")
    result = patched(kernel("  walk(in, out, n);", walk) + launch())
    assert "PerThread" not in result.diff


def test_a_function_that_is_called_back_while_it_runs_gets_no_safe_slot():
    head = "__device__ __forceinline__ void walk(const float* in, float* out, int n, void (*visit)(float*))"
    above = kernel(f"{STACK}\n  visit(out);\n  *out += stack[n];", head=head)
    above += "__device__ void rest(float*) {}\n__device__ void again(float* out) { walk(out, out + 9, *out, rest); }"
    assert "PerThread" not in patched(kernel("  walk(in, out, n, again);", above) + launch()).diff


def test_dynamic_shared_memory_makes_it_unsafe():
    result = patched(kernel(f"{STACK}\n  extern __shared__ float tile[];\n  *out = tile[n];") + launch())
    assert "dynamic shared memory" in slots(result).risk


def test_an_object_with_a_destructor_stays_where_it_is():
    above = "struct Pile { float items[24]; float* out; __device__ ~Pile() { *out = 0; } };"
    body = f"  Pile a;\n  a.out = out;\n{WALK.replace('FIRST', 'a.items')}"
    assert "shared-slots" not in patched(kernel(body, above) + launch()).proved


def test_a_cast_to_a_wider_type_gets_its_alignment():
    result = patched(kernel(f"{STACK}\n  *(float4*)out = ((float4*)stack)[n];") + launch())
    assert "PerThread<float[24], 128, 16>" in result.text


def two_stacks(first, second):
    other = STACK.replace("stack", "other").replace("top", "end").replace("> 0", "> 1").replace("24", str(second))
    return kernel(f"{STACK.replace('24', str(first))}\n{other}\n  *out = stack[n] + other[n];") + launch("64")


def test_all_of_a_kernels_objects_move_together():
    assert patched(two_stacks(8, 12)).text.count("__shared__") == 2


@pytest.mark.parametrize(("second", "doubt"), [(40, "leaves room for"), (4000, "takes cache from what stays")])
def test_slots_are_left_out_where_they_crowd_the_sm_or_its_cache(second, doubt):
    result = patched(two_stacks(20, second))
    assert doubt in slots(result).doubt
    assert not result.diff


def test_the_diagnostic_shows_the_changed_line_before_the_helper():
    Path("k.cu").write_text(kernel(STACK) + launch())
    said = why_local("k.cu", "--verify").stdout
    assert said.index("stack_of_block.mine()") < said.index("// Shared memory for one")
    assert "one column a thread" not in said
