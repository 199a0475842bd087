"""The right object, with its name, type and sites, from what the compiler states."""

import json
from pathlib import Path

import pytest
from support import CASES, KERNELS, built_here, cubin, listing, needs_gcc, sample, tool, why_local

import diagnose
from diagnose.source.cuda import outline
from diagnose.source.sources import Sources
from diagnose.toolchain import compilers

pytestmark = needs_gcc
HIDDEN = KERNELS / "hidden_names.cu"


def expected(source):
    lines = enumerate(source.read_text().splitlines(), 1)
    return sorted(
        (number, *line.partition("// expect: ")[2].split()) for number, line in lines if "// expect: " in line
    )


def described(finding):
    words = finding.variable, finding.evidence.type, str(finding.bytes), finding.evidence.member
    return finding.location.line, *filter(None, words)


def kernel(body, before=""):
    Path("k.cu").write_text(f"{before}\n__global__ void k(const float* in, float* out, int n) {{\n{body}\n}}\n")
    return "k.cu"


@pytest.fixture
def debug_builds(monkeypatch, tmp_path):
    """A file with a line for each, since workers make them."""
    log, real = tmp_path / "builds", compilers.compile_to_ptx
    log.touch()

    def logged(*arguments):
        with log.open("a") as file:
            print("built", file=file)
        return real(*arguments)

    monkeypatch.setattr(compilers, "compile_to_ptx", logged)
    return lambda: len(log.read_text().splitlines())


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_debug_info_names_what_the_text_hides(arch, debug_builds):
    findings = diagnose.diagnose(HIDDEN, arch=arch, jobs=2).findings
    assert sorted(described(finding) for finding in findings if finding.cause == "array") == expected(HIDDEN)
    assert debug_builds() == 1


def test_parameters_of_one_size_are_named_in_every_call_of_their_function():
    above = """struct Record { double weights[3]; int keys[4]; };
struct By { int key; __device__ bool operator()(Record a, Record b) const { return a.keys[key] < b.keys[key]; } };"""
    body = """  const Record* all = (const Record*)in + threadIdx.x;
  if (By{n}(all[0], all[32])) out[0] = 1;
  for (int i = 0; i < n; ++i) if (By{i}(all[64 + i], all[96])) out[i] += 2;"""
    findings = diagnose.diagnose(kernel(body, above)).findings
    assert {finding.variable for finding in findings} == {"a", "b"}
    assert {finding.location.line for finding in findings} == {2}


FOUR = "struct Four { float v[4]; };\n"
SUM = (
    FOUR + "__device__ Four operator+(const Four& a, const Four& b) { return {{a.v[0] + b.v[0], a.v[1], b.v[2], 1}}; }"
)


def test_a_temporary_is_not_taken_for_the_variables_that_it_is_made_of():
    body = "  Four a = ((const Four*)in)[n], b = ((const Four*)in)[1];\n  *out = norm(a + b);"
    source = kernel(body, SUM + "\n__device__ float norm(const Four&);")
    (finding,) = diagnose.diagnose(source, flags="-rdc=true").findings
    assert (finding.variable, finding.evidence.is_temporary) == (None, True)
    assert "a temporary of 16 B" in why_local(source, "--", "-rdc=true").stdout


def test_a_temporary_goes_by_the_name_of_the_reference_that_keeps_it():
    above = """struct Row { float v[40]; };
__device__ Row load(const float* p) { Row r; float x = 0; for (float& v : r.v) v = x += *p++; return r; }"""
    body = "  Row&& kept = load(in);\n  for (int i = 0; i < n; ++i) out[i] = kept.v[int(in[i])]++;"
    (finding,) = diagnose.diagnose(kernel(body, above)).findings
    assert (finding.variable, finding.evidence.type) == ("kept", "Row")


def test_the_room_for_a_large_result_is_no_object():
    above = "struct Wide { float v[80]; };\n__device__ Wide make(const float*);"
    body = "  const Wide made = make(in);\n  for (int i = 0; i < 80; ++i) out[i] = made.v[i];"
    findings = diagnose.diagnose(kernel(body, above), flags="-rdc=true").findings
    assert [finding.reason for finding in findings] == ["stack-arguments"]


def test_each_array_of_a_call_with_many_arguments_is_named():
    names = [f"a{number}" for number in range(14)]
    above = f"__device__ void fill(float*);\n__device__ float mix({', '.join(['float*'] * len(names))});"
    body = "".join(f"  float {name}[4];\n  fill({name});\n" for name in names) + f"  *out = mix({', '.join(names)});"
    findings = [one for one in diagnose.diagnose(kernel(body, above), flags="-rdc=true").findings if one.variable]
    assert sorted(one.variable for one in findings) == sorted(names)
    assert all(len(one.sites) == 2 and f"fill({one.variable})" in one.location.text for one in findings)


def test_an_array_that_shares_bytes_with_the_arguments_of_printf_is_named():
    array = "  {\n  float pair[2] = {in[0], in[1]};\n  pair[n] += 1;\n  *out = pair[0] * pair[1];\n  }"
    said = '  if (n > 1) printf("%f %f %f", in[0], in[1], in[2]);'
    findings = diagnose.diagnose(kernel(f"{array}\n{said}", "#include <cstdio>")).findings
    assert [(one.reason, one.variable, one.bytes) for one in findings] == [
        ("dynamic-index", "pair", 8),
        ("printf", None, 24),
    ]


def test_an_index_below_an_arrays_start_finds_its_array_in_a_callee():
    above = """__device__ __noinline__ float sorted(const float* in, int n) {
  float low[64], high[64];
  for (int i = 0; i < n; ++i) { low[i] = in[i]; high[i] = in[i + n]; }
  for (int j = int(*in); j > 0 && high[j - 1] > in[1]; --j) high[j] = high[j - 1];
  return low[n / 2] + high[n / 2];
}"""
    findings = diagnose.diagnose(kernel("  *out = sorted(in, n);", above)).findings
    assert {one.variable: 4 in [site.line for site in one.sites] for one in findings} == {"low": False, "high": True}


def test_the_line_is_that_of_the_index_though_a_helper_makes_the_access():
    above = """struct Point { float x, y; };
__device__ void trade(Point* a, Point* b) {
  const Point kept = *a;
  *a = *b;
  *b = kept;
}"""
    body = """  Point points[20];
  for (int i = 0; i < 20; ++i) points[i] = {in[i], in[i + n]};
  for (int i = 0; i < n; ++i) {
    Point* first = &points[int(in[i])];
    trade(first, points);
  }
  *out = points[0].x * points[0].y;"""
    (finding,) = diagnose.diagnose(kernel(body, above)).findings
    assert "Point* first" in finding.location.text


def test_the_line_is_the_callers_where_an_element_is_passed_by_reference():
    above = """__device__ float weigh(const float2& v, const float2& w) {
  return v.x * w.x + v.y;
}"""
    body = """  float2 a[16];
  for (int i = 0; i < 16; ++i) a[i] = make_float2(in[i * 256 + threadIdx.x], in[i]);
  for (int p = 0; p < n; ++p) out[p * 256 + threadIdx.x] = weigh(a[int(in[p])], a[0]);"""
    (finding,) = diagnose.diagnose(kernel(body, above)).findings
    place = finding.location
    assert place.text[place.column - 1 : place.end_column - 1] == "a[int(in[p])]"


def test_an_array_that_is_volatile_behind_a_macro_and_a_pointer_is_one_finding():
    above = """#define AT(i) cells[(i) - 1]
__device__ float fold(volatile float* cells, float x) {
  AT(1) = x; AT(2) = x * x; AT(3) = AT(1) + AT(2);
  return AT(3) * AT(1);
}"""
    (finding,) = diagnose.diagnose(kernel("  float work[5];\n  *out = fold(work, *in);", above)).findings
    assert (finding.variable, finding.reason, finding.evidence.declared_bytes) == ("work", "pinned-object", 20)


def test_arrays_that_a_callee_chooses_among_stay_apart():
    above = """__device__ __noinline__ float larger(const float* a, const float* b, int n) {
  float total = 0;
  for (int i = 0; i < n; ++i) total += *(*a > *b ? a++ : b++);
  return total;
}"""
    body = """  float left[8], right[12];
  for (int i = 0; i < 8; ++i) left[i] = in[i];
  for (int i = 0; i < 12; ++i) right[i] = in[i + n];
  *out = larger(left, right, n);"""
    findings = diagnose.diagnose(kernel(body, above)).findings
    assert {finding.variable: finding.bytes for finding in findings} == {"left": 32, "right": 48}


WIDE = """struct Wide { float v[40]; };
__device__ Wide made(const float* p) { Wide w; for (int i = 0; i < 40; ++i) w.v[i] = p[i] * i; return w; }
"""


@pytest.mark.parametrize("built", [False, True])
def test_a_temporary_does_not_take_the_name_of_another_argument_on_its_line(built):
    above = WIDE + "__device__ __noinline__ float at(const Wide& w, int i) { return w.v[i]; }"
    source = kernel("  Wide kept = made(in);\n  *out = at(kept, n) + at(made(in + 99), n + 1);", above)
    findings = diagnose.diagnose(built_here(source, "k.cubin") if built else source).findings
    assert sorted(finding.variable or "" for finding in findings) == ["", "" if built else "kept"]


def test_a_parameter_that_is_indexed_is_named_and_not_what_it_is_a_copy_of():
    above = (
        WIDE + "__device__ float bumped(Wide copy, int n) { while (--n) copy.v[n * n % 40] += 3; return copy.v[7]; }"
    )
    body = "  Wide original = *(const Wide*)in;\n  *out = bumped(original, n) + original.v[2];"
    assert [finding.variable for finding in diagnose.diagnose(kernel(body, above)).findings] == ["copy"]


def test_a_load_that_is_moved_to_the_line_of_another_array_keeps_its_name():
    body = """  float weights[Count], gains[Count];
  for (int i = 0; i < 40; ++i) { weights[i] = in[i] * in[i + n]; gains[i] = in[2 * i]; }
#pragma unroll 1
  for (int i = 0; i < 40; ++i)
    for (int j = 0; j < 3; ++j) {
      const float weight = weights[i] * j;
      atomicAdd(out + i + j, gains[0] * weight + gains[39]);
    }
  *out += gains[1];"""
    source = kernel(body, "enum { Count = sizeof(long) * 5 };")
    assert [finding.variable for finding in diagnose.diagnose(source).findings] == ["weights"]


def test_only_a_line_in_the_body_of_a_short_function_is_an_accessors():
    Path("at.h").write_text("float at(const float* cells,\n         int index)\n{\n  return cells[index];\n}\n")
    text = outline.of(Sources(()).file(str(Path("at.h").absolute())))
    assert [text.accessor_at(line) for line in (2, 4)] == [None, "at"]


def test_a_cubin_gives_the_right_name_or_none():
    wanted = {line: name for line, name, *_ in expected(HIDDEN)}
    said = {finding.location.line: finding.variable for finding in diagnose.diagnose(cubin(HIDDEN)).findings}
    assert said.keys() == wanted.keys()
    assert [name for line, name in said.items() if name not in (None, wanted[line])] == []
    assert sum(name is None for name in said.values()) <= 1


def test_text_that_leaves_no_doubt_costs_no_second_build(debug_builds):
    (finding,) = diagnose.diagnose(CASES / "row_dot.cu").findings
    assert (finding.variable, finding.evidence.type, debug_builds()) == ("part", "float[8][8]", 0)


def test_a_file_that_refuses_a_debug_build_is_still_diagnosed():
    source = kernel(
        "float a[N];\nfor (int i = 0; i < N; ++i) a[i] = in[i];\n*out = a[n];",
        "#ifdef __CUDACC_DEBUG__\n#error optimised only\n#endif",
    )
    (finding,) = diagnose.diagnose(source, flags=["-DN=370"]).findings
    assert (finding.variable, finding.bytes) == ("a", 1480)


def test_a_declaration_of_another_size_is_not_named():
    source = kernel(
        "float a[N];\nfor (int i = 0; i < N; ++i) a[i] = in[i];\n*out = a[n];", "#ifndef TUNED\n#define N 8\n#endif"
    )
    (finding,) = diagnose.diagnose(built_here(source, "k.cubin", "-DTUNED", "-DN=370")).findings
    assert (finding.variable, finding.bytes) == (None, 1480)


def test_the_default_of_a_macro_is_not_taken_for_the_size():
    source = kernel(
        "volatile float a[N];\nfor (int i = 0; i < N; ++i) a[i] = in[i];\n*out = a[n];",
        "#ifndef N\n#define N 1\n#endif",
    )
    (finding,) = diagnose.diagnose(built_here(source, "k.cubin", "-DN=4")).findings
    assert (finding.variable, finding.bytes) == ("a", 16)


def test_the_report_names_the_member_and_the_type():
    text = why_local(HIDDEN, "--kernel", "one_member").stdout
    assert "all 1296 B of `state` are in local memory because `state.history` is indexed" in text
    assert "State, 1296 B" in text


def test_a_debug_cubin_lists_its_own_variables():
    (finding,) = diagnose.diagnose(cubin(HIDDEN, "-G"), kernel="small_beside_large").findings
    assert [(one.name, one.type, one.bytes) for one in finding.evidence.locals] == [
        ("table", "float[331]", 1324),
        ("pair", "float2", 8),
    ]


def test_the_ptx_beside_a_cubin_states_its_objects():
    tool("nvcc", "-arch=sm_90", "-c", CASES / "strided_copy.cu", "-o", "k.o")
    findings = [finding for module in diagnose.diagnose("k.o").modules[:1] for finding in module.functions[0].findings]
    assert sorted(finding.bytes for finding in findings) == [104, 104, 208]
    assert not any(finding.evidence.may_be_several for finding in findings)


def test_with_no_ptx_a_range_is_said_to_be_possibly_several_objects():
    (finding,) = diagnose.diagnose(listing(cubin(CASES / "strided_copy.cu"), "cuobjdump", "-sass").encode()).findings
    assert finding.bytes == 416 and finding.evidence.may_be_several


def test_the_depot_is_found_above_outgoing_arguments():
    source = kernel(
        """float own[370];
        for (int i = 0; i < 370; ++i) own[i] = in[i];
        take(TEN(*in), TEN(*out));
        *out = own[n];""",
        "#define TEN(x) x, x, x, x, x, x, x, x, x, x\n__device__ void take(TEN(float), TEN(float));",
    )
    findings = diagnose.diagnose(built_here(source, "k.cubin", "-rdc=true")).findings
    ranges = {f.reason: (f.frame_ranges[0].start, f.bytes) for f in findings}
    assert ranges == {"stack-arguments": (0, 32), "dynamic-index": (32, 1480)}


def test_the_temporary_behind_a_struct_argument_is_part_of_its_finding():
    findings = diagnose.diagnose(sample("stack_arguments", "-rdc=true"), kernel="stack_arguments").findings
    assert [(finding.reason, finding.bytes) for finding in findings] == [("stack-arguments", 1024)]


def test_every_site_is_listed_and_shown():
    source = kernel(
        """float a[64];
        for (int i = 0; i < 64; ++i) a[i] = in[i];
        a[n] = 1;
        keep(a);
        *out = a[threadIdx.x];""",
        "__device__ void keep(float*);",
    )
    path = built_here(source, "k.cubin", "-rdc=true")
    (finding,) = diagnose.diagnose(path).findings
    sites = [(site.line, site.reason, site.text[site.column - 1 : site.end_column - 1]) for site in finding.sites]
    assert sites == [
        (6, "address-escapes", "keep(a)"),
        (5, "dynamic-index", "a[n]"),
        (7, "dynamic-index", "a[threadIdx.x]"),
    ]
    assert why_local(path).stdout.count("also indexed here") == 2


def test_what_a_closure_captures_is_one_finding_with_it():
    (finding,) = diagnose.diagnose(CASES / "expr_eval.cu").findings
    assert (finding.evidence.variables, finding.evidence.declared_bytes) == (["result", "row"], 16)


def test_a_local_filled_from_a_parameter_is_no_parameter_copy():
    Path("k.cu").write_text(
        """struct Table { float v[80]; };
        __global__ void local(Table given, float* out, int n) {
          Table mine = given; mine.v[n] = 0; *out = mine.v[*(int*)out];
        }
        __global__ void itself(Table given, float* out, int n) { given.v[n] = 0; *out = given.v[*(int*)out]; }"""
    )
    said = {finding.variable: finding.reason for finding in diagnose.diagnose("k.cu").findings}
    assert said == {"mine": "dynamic-index", "given": "parameter-copy"}


def test_a_constructor_that_zeroes_is_said_to_be_most_of_the_traffic():
    zeroed = "struct Sum { float re, im;\n__device__ Sum() : re(0), im(0) {} };"
    body = "Sum sums[48];\nsums[n].re = *in;\n*out = sums[threadIdx.x].re;"
    (finding,) = diagnose.diagnose(kernel(body, zeroed)).findings
    assert finding.evidence.zeroed_at.line == 2 and "its constructor" in " ".join(finding.notes)
    (finding,) = diagnose.diagnose(CASES / "hashed_bins.cu").findings[:1]
    assert finding.evidence.zeroed_at is None


def taking_turns(early, late):
    helpers = [
        f"""__device__ float {function}(const float* in, int n) {{
          float {own}[{count}];
          for (int i = 0; i < {count}; ++i) {own}[i] = in[i];
          return {own}[n];
        }}
        """
        for function, own, count in (("f", "early", early), ("g", "late", late))
    ]
    return kernel("*out = f(in, n);\nfor (int k = 1; k < n; ++k) out[k] = g(in + k, *out);", "".join(helpers))


@pytest.mark.parametrize("late", [300, 100])
def test_from_a_cubin_variables_that_take_turns_at_the_same_bytes_are_both_named(late):
    (finding,) = diagnose.diagnose(built_here(taking_turns(300, late), "k.cubin")).findings
    assert sorted(finding.evidence.variables) == ["early", "late"]
    assert f"{finding.variable}[n]" in finding.location.text


@pytest.mark.parametrize("late", [300, 100])
def test_debug_info_gives_each_of_them_a_finding_of_its_own(late):
    source = taking_turns(300, late)
    findings = {finding.variable: finding for finding in diagnose.diagnose(source).findings}
    assert {name: finding.bytes for name, finding in findings.items()} == {"early": 1200, "late": 4 * late}
    for name, finding in findings.items():
        assert f"{name}[n]" in finding.location.text
        assert all(name in Path(source).read_text().split("\n")[site.line - 1] for site in finding.sites)
    assert why_local(source).stdout.count("in turn with others") == 2


def test_a_parameter_of_unknown_size_is_not_named_for_an_array_on_its_line():
    Path("shape.h").write_text("struct Shape { int steps[3]; };\n#define OWN(i) own[i]")
    Path("k.cu").write_text(
        """#include "shape.h"
        __global__ void k(Shape shape, float* x, int n) {
          float own[300];
          for (int i = 0; i < 300; ++i) OWN(i) = x[i];
          x[shape.steps[n]] = OWN(n);
        }"""
    )
    findings = diagnose.diagnose(built_here("k.cu", "k.cubin")).findings
    assert [finding.variable for finding in findings if finding.bytes == 1200] == [None]


def test_one_declaration_is_not_named_for_objects_of_two_sizes():
    Path("sizes.h").write_text("#define SIZE 300\n#define OTHER(i) other[i]")
    Path("k.cu").write_text(
        """#include "sizes.h"
        __global__ void k(float* x, int n) {
          float one[SIZE], other[2 * SIZE];
          for (int i = 0; i < SIZE; ++i) one[i] = OTHER(2 * i) = OTHER(2 * i + 1) = x[i];
          *x = one[n] + OTHER(n);
        }"""
    )
    findings = diagnose.diagnose(built_here("k.cu", "k.cubin")).findings
    assert [finding.variable for finding in findings if finding.bytes == 2400] == [None]


def test_pointers_that_are_set_from_each_other_lead_to_their_array():
    swaps = "".join(f"if (n == {a * 9 + b}) p{a} = p{b} + 1;\n" for a in range(9) for b in range(9) if a != b)
    pointers = "".join(f"float* p{number} = own;\n" for number in range(9))
    source = kernel(f"float own[300];\nfor (int i = 0; i < 300; ++i) own[i] = in[i];\n{pointers}{swaps}*out = p0[n];")
    assert [finding.variable for finding in diagnose.diagnose(built_here(source, "k.cubin")).findings] == ["own"]


SHAPES = """#define BIG 300
#define FEW 4
#define OWN(i) own[i]
struct Big { float v[BIG]; __device__ float& operator()(int i) { return v[i]; } };
__device__ inline float& element(Big& big, int i) { return big.v[i]; }
__device__ inline Big made(const float* in) { Big big; for (int i = 0; i < BIG; ++i) big.v[i] = in[i]; return big; }
"""


def beside_a_small_array(declaration, element):
    """No size can be read from the file itself, and `few` stays in registers."""
    Path("shapes.h").write_text(SHAPES)
    body = f"""{declaration}
        float few[FEW];
        for (int i = 0; i < FEW; ++i) few[i] = in[i + n];
        for (int i = 0; i < FEW; ++i) out[i] = {element};"""
    return kernel(body, '#include "shapes.h"')


BY_MACRO = "float own[BIG];\nfor (int i = 0; i < BIG; ++i) own[i] = in[i];"


@pytest.mark.parametrize(
    ("declaration", "element", "name"),
    [
        ("Big own = made(in);", "few[i] * own.v[n + i]", "own"),
        ("Big own = made(in);", "own.v[(int)few[i]]", "own"),
        ("Big own = made(in);", "few[i] * own(n + i)", None),
        ("Big own = made(in);", "few[0] * element(own, n + i)", None),
        ("Big own = made(in);", "few[FEW - 1] * element(own, n + i)", None),
        ("Big own = made(in);\nint last = FEW - 1;", "few[last - i] * element(own, n + i)", None),
        (BY_MACRO, "few[i] * OWN(n + i)", None),
        (f"{BY_MACRO}\nconst int last = 3;", "few[last] * OWN(n + i)", None),
        ("const int last = 3;", "few[last] * made(in).v[n + i]", None),
    ],
)
def test_an_array_in_registers_is_not_named_for_another_object_on_its_line(declaration, element, name):
    findings = diagnose.diagnose(built_here(beside_a_small_array(declaration, element), "k.cubin")).findings
    assert [finding.variable for finding in findings if finding.cause == "array"] == [name]


def test_a_compile_database_lets_debug_info_name_the_objects_of_a_binary():
    binary = built_here(beside_a_small_array(BY_MACRO, "few[i] * OWN(n + i)"), "k.cubin")
    database = Path("compile_commands.json")
    assert diagnose.diagnose(binary).findings[0].variable is None
    database.write_text(json.dumps([{"directory": ".", "file": "k.cu", "command": "nvcc -c k.cu"}]))
    finding = diagnose.diagnose(binary).findings[0]
    assert (finding.variable, finding.evidence.type) == ("own", "float[300]")
    database.write_text("not JSON")
    assert diagnose.diagnose(binary).findings[0].variable is None


@pytest.mark.parametrize("built", [False, True])
def test_an_array_that_is_split_into_its_elements_is_one_finding(built):
    source = kernel(
        "int a[6], b[6];\nscan(a, in);\nscan(b, in + 9);\nfor (int i = 0; i < 6; ++i) out[i] = a[i] + b[i];",
        """__device__ void scan(volatile int* r, const float* in) {
          for (int i = 0; i < 6; ++i) r[i] = in[i];
          for (int i = 1; i < 6; ++i) r[i] = r[i] * r[i - 1];
        }""",
    )
    findings = diagnose.diagnose(built_here(source, "k.cubin") if built else source).findings
    assert sorted((finding.variable, finding.bytes) for finding in findings) == [("a", 24), ("b", 24)]


@pytest.mark.parametrize("built", [False, True])
def test_a_table_of_pointers_does_not_take_the_size_of_what_it_points_to(built):
    Path("shapes.h").write_text("struct Big { float v[16]; };\ntypedef Big* BigPointer;\ntypedef float* Pointer;")
    source = kernel(
        "Big own = *(Big*)in;\nmark(&own, n);\n*(Big*)out = own;",
        """#include "shapes.h"
        __device__ void mark(BigPointer big, int n) {
          Pointer ends[3] = {&big->v[0], &big->v[7], &big->v[15]};
          *ends[n] = 1;
        }""",
    )
    (finding,) = diagnose.diagnose(built_here(source, "k.cubin") if built else source).findings
    said = finding.variable, finding.evidence.declared_bytes
    assert said == ((None, None) if built else ("ends", 24))
