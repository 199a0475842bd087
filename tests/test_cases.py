"""Kernels with known causes. tests/cases/expected.json is model-labelled, and checked by compiling."""

import itertools
import json
from collections import Counter
from pathlib import Path

import pytest
from support import CASES, KERNELS, built_here, cubin, listing, marked, needs_gcc

import diagnose
from diagnose.binary.cubin import Cubin

EXPECTED = json.loads((CASES / "expected.json").read_text())
BUILDS = [
    (name, arch) for name, case in EXPECTED.items() for arch in dict.fromkeys(case["archs"][:1] + case["archs"][-1:])
]
ALIGNMENT = 16  # padding is always shorter
NAMED_ONLY_BY_DEBUG_INFO = ["round_words"]  # a macro hides its array
pytestmark = needs_gcc  # the answers are nvcc's


def build(name, arch):
    return cubin(CASES / f"{name}.cu", *EXPECTED[name].get("flags", []), arch=arch)


def is_wanted(finding, want, case):
    names = [None] if case in NAMED_ONLY_BY_DEBUG_INFO else want.get("variables", [finding.variable])
    return (
        finding.cause in want["cause"]
        and finding.reason in want.get("reasons", [finding.reason])
        and finding.location.line in want["lines"]
        and finding.variable in names
        and 0 <= finding.bytes - want.get("bytes", finding.bytes) < ALIGNMENT
        and set(want.get("sites", ())) <= {site.line for site in finding.sites}
    )


def spills(report):
    accesses = [(f.symbol, a) for f in report.functions for finding in f.findings for a in finding.accesses]
    return {(symbol, a.address) for symbol, a in accesses if a.role == "spill" and not a.is_shared}


@pytest.mark.parametrize(("name", "arch"), BUILDS)
def test_cause_line_and_variable(name, arch):
    report, expected = diagnose.diagnose(build(name, arch)), EXPECTED[name]["findings"]
    assert {f.cause for f in report.findings} <= {cause for want in expected for cause in want["cause"]}
    for want in expected:
        assert any(is_wanted(finding, want, name) for finding in report.findings), report
    assert bool(report.findings) == bool(expected)
    assert not any(module.notes for module in report.modules)


@pytest.mark.parametrize(("name", "arch"), BUILDS)
def test_every_access_and_byte_is_accounted_for(name, arch):
    path = build(name, arch)
    counts = {facts.symbol: facts.local_accesses for facts in Cubin(path.read_bytes()).functions}
    for function in diagnose.diagnose(path).functions:
        local = [a.address for f in function.findings for a in f.accesses if a.opcode[:3] in ("STL", "LDL")]
        assert len(local) == len(set(local)) == counts[function.symbol]
        assert bool(function.frames) or not function.frame_bytes
        for frame in function.frames:
            parts = [part for f in function.findings for part in f.frame_ranges if part.frame == frame.frame]
            owned = Counter(byte for part in parts for byte in range(part.start, part.end))
            assert set(owned.values()) == {1} and max(owned) < frame.end
            gaps = [len(list(run)) for is_owned, run in itertools.groupby(range(frame.end), owned.get) if not is_owned]
            assert max(gaps, default=0) < ALIGNMENT


@pytest.mark.parametrize(("name", "arch"), BUILDS)
def test_the_code_alone_gives_the_compilers_marks(name, arch):
    """cuobjdump's listing has no marks, lines, limits or names of callees."""
    path = build(name, arch)
    whole, bare = diagnose.diagnose(path), diagnose.diagnose(listing(path, "cuobjdump", "-sass").encode())
    assert spills(bare) == spills(whole) <= marked(path)
    allowed = {cause for want in EXPECTED[name]["findings"] for cause in want.get("bare_cause", want["cause"])}
    assert {f.cause for f in bare.findings} <= allowed


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_120"])
@pytest.mark.parametrize("name", ["blame", "everyday"])
def test_the_lines_that_expect_a_finding_get_it(name, arch):
    source = KERNELS / f"{name}.cu"
    lines = enumerate(source.read_text().splitlines(), 1)
    wanted = [(n, *part.split()) for n, line in lines for part in line.partition("expect: ")[2].split(", ") if part]
    findings = [f for f in diagnose.diagnose(cubin(source, arch=arch)).findings if f.cause != "spill"]
    assert sorted((f.location.line, f.reason, *filter(None, [f.variable])) for f in findings) == sorted(wanted)
    assert [f.variable for f in findings if f.allowed] == ["accepted"] * (name == "blame")


def test_a_pivot_is_not_taken_for_a_loop_counter():
    (finding,) = diagnose.diagnose(cubin(KERNELS / "everyday.cu"), kernel="pivoting").findings
    assert "comparison" in finding.evidence.origins
    assert not any("unroll`" in fix.summary for fix in finding.fixes)


@pytest.mark.parametrize("flags", [(), ("-rdc=true",)])
def test_calls_that_the_caller_cannot_see(flags):
    report = diagnose.diagnose(cubin(KERNELS / "calls.cu", *flags, arch="sm_80"))
    named = {f.variable: f for f in report.findings if f.variable}
    assert {name: f.reason for name, f in named.items()} == dict.fromkeys(("disc", "box", "state"), "address-escapes")
    assert "called through a pointer" in named["state"].message
    assert "__forceinline__" not in named["state"].fixes[0].summary
    assert {f.evidence.callee for f in report.findings if f.reason == "recursion"} == {"is_even", "is_odd"}
    helpers = [f for function in report.functions if function.symbol.startswith("__") for f in function.findings]
    assert [f.location for f in helpers] == [None] * len(helpers) and bool(helpers) == bool(flags)


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_120"])
def test_trig_is_recognised_without_the_name_of_its_helper(arch):
    text = listing(cubin(KERNELS / "blame.cu", arch=arch), "cuobjdump", "-sass")
    for kernel in ("array_after_trig", "array_and_float_trig"):
        findings = diagnose.diagnose(text.encode(), kernel=kernel).findings
        assert sorted(f.reason for f in findings) == ["dynamic-index", "math-slow-path"]


def test_marks_elsewhere_in_a_cubin_show_that_a_function_has_no_spills():
    Path("both.cu").write_text(
        f'''#include "{CASES / "capped_by_flag.cu"}"
extern "C" __global__ void pinned(const float* in, float* out, int n) {{
  float sums[20] = {{}};
  const float* volatile cursor = in + threadIdx.x;
  for (int p = 0; p < n; ++p, cursor = cursor + 32)
    for (int i = 0; i < 20; ++i) sums[i] = fmaf(sums[i], *cursor, i);
  for (int i = 0; i < 20; ++i) out[i * 32 + threadIdx.x] = sums[i];
}}'''
    )
    path = built_here("both.cu", "both.cubin", "-maxrregcount=32")
    assert {symbol for symbol, _ in marked(path)} == {"capped_by_flag"}
    for shown in (path, listing(path.absolute(), "nvdisasm", "-c").encode()):
        assert [f.reason for f in diagnose.diagnose(shown, kernel="pinned").findings] == ["pinned-object"]


def test_jump_tables_keep_their_targets():
    cases = "".join(f"case {n}: x = x * in[{n}] + in[{n * n}]; out[{n}] = x; break;" for n in range(40))
    Path("k.cu").write_text(
        f"__global__ void k(const float* in, float* out, int n) {{ volatile float x = 0; switch (n) {{ {cases} }} }}"
    )
    code = diagnose.diagnose("k.cu").functions[0].analysed_code()
    jumps = code.where("BRX", "BRXU")
    assert jumps and all("BRANCH_TARGETS" in code.operations[at].annotation for at in jumps)


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_120"])
def test_alloca_shows_with_no_frame_and_no_local_access(arch):
    Path("k.cu").write_text(
        """extern __device__ void fill(float*, int);
        __global__ void handed_over(int n) { fill(static_cast<float*>(alloca(n * sizeof(float))), n); }
        __global__ void clean(float* x) { fill(x, 1); }"""
    )
    path = cubin(Path("k.cu").absolute(), "-rdc=true", arch=arch)
    assert sum(facts.uses_local_memory for facts in Cubin(path.read_bytes()).functions) == 1
    for given in (path, listing(path, "nvdisasm", "-c", "-g").encode()):
        assert [(f.reason, f.location.line) for f in diagnose.diagnose(given).findings] == [("alloca", 2)]
