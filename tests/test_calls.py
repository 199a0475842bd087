"""Calls as a graph: one finding a call site, loops and coldness carried into callees, and code that cannot run."""

from pathlib import Path

import pytest
from support import cubin, listing, needs_gcc, sample, why_local

import diagnose

pytestmark = needs_gcc
SHAPES = """struct Hit { float t, u; };
struct Shape { __device__ virtual bool probe(float x, Hit& hit) const = 0; };
struct Disc : Shape {
  float r = 2;
  __device__ bool probe(float x, Hit& hit) const override { hit = {sqrtf(x) / r, r / x}; return x < r; }
};
struct Pair : Shape {
  Shape *first, *second;
  __device__ bool probe(float x, Hit& hit) const override { return first->probe(x, hit) | second->probe(x + 1, hit); }
};
extern "C" __global__ void make(Shape** all) { all[0] = new Disc; all[1] = new Pair; }
extern "C" __global__ void trace(Shape** all, const float* in, float* out, int n) {
  for (int p = 0; p < n; ++p) {
    Hit hit;
    if (all[1]->probe(in[p] / in[p + 1], hit)) out[p] = hit.t + hit.u;
  }
}"""
SPLIT = """struct Sink { float* at; int count; };
__device__ void split(Sink& sink, float lo, float hi, int depth) {
  if (depth == 0) { sink.at[sink.count++] = lo; return; }
  split(sink, lo, (lo + hi) / 2, depth - 1);
  Sink spare{sink.at + 7, depth};
  if (hi > 1) split(spare, (lo + hi) / 2, hi, depth - 1);
  sink.count += spare.count;
}
__global__ void k(float* out, int* counts, int depth) {
  Sink sink{out + threadIdx.x * 64, 0};
  split(sink, 0, out[0], depth);
  counts[threadIdx.x] = sink.count;
}"""


def built(text, *flags, arch="sm_90"):
    Path("k.cu").write_text(text)
    return cubin(Path("k.cu").absolute(), *flags, arch=arch)


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_120"])
def test_a_virtual_call_is_one_finding_in_its_callers_loop(arch):
    findings = diagnose.diagnose(built(SHAPES, arch=arch), kernel="trace").findings
    (saves,) = (finding for finding in findings if finding.reason == "saved-registers" and not finding.harmless)
    assert (saves.location.line, saves.evidence.loop.location.line) == (15, 13)
    assert set(saves.evidence.savers) == {"Disc::probe", "Pair::probe"}
    assert all(access.loop_depth for access in saves.accesses)
    assert not findings[0].harmless


def test_code_that_cannot_run_is_one_finding_and_trips_no_gate():
    path = built(SHAPES)
    (function,) = diagnose.diagnose(path, kernel="make").functions
    (finding,) = function.findings
    assert (finding.reason, finding.harmless) == ("unreachable-code", True)
    assert finding.frame_ranges == function.frames
    why_local(path, "--kernel", "make", "--fail-on", "any")
    why_local(path, "--kernel", "trace", "--fail-on", "call", status=1)


def test_a_listing_that_names_no_callee_calls_nothing_unreachable():
    text = listing(built(SHAPES), "cuobjdump", "-sass")
    assert "unreachable-code" not in {finding.reason for finding in diagnose.diagnose(text.encode()).findings}


def test_a_call_through_a_global_pointer_can_reach_any_function():
    source = """__device__ __noinline__ float twice(float x) { volatile float kept = x; return kept + kept; }
    __device__ float (*chosen)(float) = twice;
    __global__ void k(float* x) { x[0] = chosen(x[1]); }"""
    assert [finding.reason for finding in diagnose.diagnose(built(source)).findings] == ["pinned-object"]


def test_a_callee_of_a_failing_check_is_cold():
    source = """__device__ __noinline__ void log(float* to, int n) { volatile float kept = n; to[0] = kept; }
    __global__ void k(float* x, int n) {
      for (int p = 0; p < n; ++p) { if (x[p] < 0) { log(x, p); __trap(); } x[p] += 1; }
    }"""
    assert [finding.evidence.cold for finding in diagnose.diagnose(built(source)).findings] == ["failing-check"]


@pytest.mark.parametrize("flags", [(), ("-rdc=true",)])
def test_references_are_followed_through_recursion(flags):
    findings = diagnose.diagnose(built(SPLIT, *flags)).findings
    assert {finding.cause for finding in findings} == {"call"}
    assert {"sink", "spare"} <= {finding.variable for finding in findings}
    assert not any("__forceinline__" in fix.summary for finding in findings for fix in finding.fixes)


def test_a_function_that_is_defined_elsewhere_is_not_to_be_inlined():
    source = """extern __device__ void fill(float*);
    __global__ void k(float* x) { float pair[2]; fill(pair); x[0] = pair[0] + pair[1]; }"""
    (finding,) = diagnose.diagnose(built(source, "-rdc=true")).findings
    assert finding.evidence.callee_kind == "external"
    assert not any("__forceinline__" in fix.summary for fix in finding.fixes)


@pytest.mark.parametrize("line", [1, 5])
def test_an_allow_comment_counts_in_the_helper_and_where_it_is_called(line):
    source = """__device__ void add(float* bins, int at) { bins[at] += 1; }
    __global__ void k(const int* in, float* out, int n) {
      float bins[300] = {};
      for (int p = 0; p < n; ++p)
        add(bins, in[p]);
      out[0] = bins[7];
    }"""
    lines = source.splitlines()
    lines[line - 1] += "  // why-local: allow(dynamic-index)"
    assert [finding.allowed for finding in diagnose.diagnose(built("\n".join(lines))).findings] == [True]


def test_a_debug_build_owns_the_frames_of_its_callees_too():
    for function in diagnose.diagnose(sample("debug_build", "-G")).functions:
        assert [part for finding in function.findings for part in finding.frame_ranges] == function.frames
