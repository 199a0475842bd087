"""Spills: the limit that ptxas really applied, and what the registers hold."""

from pathlib import Path

import pytest
from support import CASES, cubin, listing, marked, needs_gcc

import diagnose

pytestmark = needs_gcc
SUMS = """__global__ void {heading} k(const float* in, float* out, int n) {{
  float sums[{count}] = {{}};
#pragma unroll 1
  for (int p = 0; p < n; ++p) {{
    const float x = in[p * 256 + threadIdx.x];
    for (int i = 0; i < {count}; ++i) sums[i] = fmaf(sums[i], x, i);
  }}
  for (int i = 0; i < {count}; ++i) out[i * 256 + threadIdx.x] = sums[i];
}}"""


def spills(text, **options):
    Path("k.cu").write_text(text)
    (finding,) = diagnose.diagnose("k.cu", **options).findings
    return finding


def test_a_block_count_that_cannot_fit_is_not_the_limit():
    finding = spills(SUMS.format(heading="__launch_bounds__(512, 4)", count=140), arch="sm_89")
    pressure = finding.evidence.pressure
    assert (pressure.limit, pressure.blocks, pressure.overruled) == (128, 1, 4)
    assert any("ignored the request for 4 blocks" in note for note in finding.notes)


@pytest.mark.parametrize(
    ("heading", "flags", "expected"),
    [
        ("", ["-maxrregcount=16"], ("-maxrregcount", 24, 16)),
        ("", ["-maxrregcount=40"], ("-maxrregcount", 40, None)),
        ("__maxnreg__(32)", ["-maxrregcount=48"], ("__maxnreg__", 32, None)),
        ("__launch_bounds__(256, 6)", ["-maxrregcount=32"], ("__launch_bounds__", 40, None)),
    ],
)
def test_the_limit_is_the_one_that_ptxas_applied(heading, flags, expected):
    pressure = spills(SUMS.format(heading=heading, count=52), flags=flags).evidence.pressure
    assert (pressure.set_by, pressure.limit, pressure.overruled) == expected


def test_spills_name_the_variable_and_not_its_temporaries():
    finding = spills(SUMS.format(heading="__maxnreg__(40)", count=52))
    pressure = finding.evidence.pressure
    assert (pressure.live[0].variable, pressure.spilled[0].variable) == ("sums", "sums")
    assert {group.variable for group in pressure.live} <= {"sums", "x", None}
    assert any(f"{pressure.live[0].registers} hold `sums`" in note for note in finding.notes)
    assert pressure.unrolled_loop is None  # rolled up, the inner loop would put `sums` in memory


def test_an_unrolled_loop_that_makes_the_pressure_is_shown():
    report = diagnose.diagnose(CASES / "unrolled_gemm.cu")
    assert "int step" in report.findings[0].evidence.pressure.unrolled_loop.text
    assert "unrolled, so several passes can be alive at once" in str(report)


@pytest.mark.parametrize("count", [24, 40])
def test_without_marks_a_volatile_that_is_updated_is_no_spill(count):
    text = SUMS.format(heading="__maxnreg__(32)", count=count)
    text = text.replace("  float sums", "  const float* volatile at = in;\n  float sums")
    Path("k.cu").write_text(text.replace("in[p * 256 + threadIdx.x];", "at[threadIdx.x]; at = at + 256;"))
    path = cubin(Path("k.cu").absolute())
    bare = diagnose.diagnose(listing(path, "cuobjdump", "-sass").encode())
    inferred = {access.address for finding in bare.findings for access in finding.accesses if access.role == "spill"}
    assert inferred == {address for _, address in marked(path)}
    assert "pinned-object" in {finding.reason for finding in bare.findings}


def test_spills_that_the_code_cannot_prove_are_said_to_be_inferred():
    lines = ["LDC R1, c[0x0][0x28]", "IADD3 R1, R1, -0x8, RZ", "USETMAXREG.DEALLOC.CTAPOOL 0x18", "S2R R0, SR_TID.X"]
    for load, is_doubted in (("LDL", True), ("LDL.LU", False)):
        code = [*lines, "STL [R1], R0", f"{load} R2, [R1]", "EXIT"]
        (finding,) = diagnose.diagnose(
            "".join(f"/*{16 * i:04x}*/ {op} ;\n" for i, op in enumerate(code)).encode()
        ).findings
        assert any("cannot tell" in note for note in finding.notes) == is_doubted
