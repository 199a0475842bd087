"""Every lesson's example shows its reason, and its cure removes it."""

import re

import pytest
from support import ROOT, SAMPLES, cubin, listing, needs_gcc, refusal, sample, tool, why_local

import diagnose
from diagnose.model import reasons
from diagnose.report import lessons


@pytest.mark.parametrize("reason", reasons.BY_NAME)
def test_the_example_shows_the_reason_and_the_cure_removes_it(reason):
    lesson = reasons.BY_NAME[reason].lesson.sample
    before, after = (
        cubin(SAMPLES / lesson.file, *lesson.compiler_flags(fixed=fixed), arch=lesson.arch) for fixed in (False, True)
    )
    shown = listing(before, "nvdisasm", "-c").encode() if lesson.as_listing else before
    findings = diagnose.diagnose(shown).findings
    assert {finding.reason for finding in findings} == {reason}
    assert all(finding.fixes for finding in findings)
    assert diagnose.diagnose(after).findings == []


@needs_gcc
@pytest.mark.parametrize("reason", reasons.BY_NAME)
def test_spill_and_save_bytes_are_those_of_ptxas(reason):
    lesson = reasons.BY_NAME[reason].lesson.sample
    target = f"-gencode=arch={lesson.arch.replace('sm', 'compute')},code={lesson.arch}"
    log = tool(
        "nvcc",
        "-cubin",
        target,
        "-Xptxas",
        "-v",
        *lesson.compiler_flags(fixed=False),
        SAMPLES / lesson.file,
        "-o",
        "k.cubin",
    )
    functions = diagnose.diagnose("k.cubin").functions
    for word, ours in (
        ("stores", [f.spill_store_bytes for f in functions]),
        ("loads", [f.spill_load_bytes for f in functions]),
    ):
        assert sum(ours) == sum(map(int, re.findall(rf"(\d+) bytes spill {word}", log.stderr)))


@pytest.mark.parametrize("topic", lessons.topics())
def test_a_lesson_fits_one_screen(topic):
    assert 1 < len(lessons.explain(topic).plain().splitlines()) <= 40


def test_the_manual_is_the_lessons():
    assert (ROOT / "docs/causes.md").read_text() == why_local("explain", "--format", "markdown").stdout


def test_explain_takes_a_title_as_printed_and_suggests_for_a_typo():
    assert "+ #pragma unroll" in why_local("explain", "array[loop-not-unrolled]").stdout
    assert "did you mean `dynamic-index`" in refusal("explain", "dynamic-indx")


def test_the_demo_reads_as_documented():
    text = why_local(SAMPLES / "three_causes.cu").stdout
    assert re.findall(r"^\w+\[[\w-]+\]", text, re.M) == ["spill[launch-bounds]", "array[dynamic-index]", "abi[printf]"]
    assert "indexed in `gain_for` (line 4) by a value loaded from global memory" in text
    assert "----- float[16], 64 B, frame 0x00..0x40" in text
    assert "ignore this" in text
    assert "\x1b" not in text
    assert "STL" not in text
    assert "STL" in why_local(sample("three_causes"), "-v").stdout


def test_a_clean_kernel_gets_one_line_without_nvdisasm():
    (line,) = why_local(sample("printf", "-DFIXED"), "--nvdisasm", "/nowhere").stdout.splitlines()
    assert line.startswith("with_printf (sm_90): no local memory")


def test_loops_are_counted_and_ranked():
    (finding,) = diagnose.diagnose(sample("loop_not_unrolled")).findings
    assert (finding.evidence.loop.trips, finding.evidence.loop.depth) == (16, 2)
    hot, once = (diagnose.diagnose(sample(name)).findings[0] for name in ("launch_bounds", "compiler_choice"))
    assert hot.cost > 50 * once.cost


def test_a_callee_runs_in_its_callers_loop():
    (finding,) = diagnose.diagnose(sample("address_escapes")).findings
    assert "for (int p" in finding.evidence.loop.location.text
    assert sum(access.loop_depth for access in finding.accesses) == 7
    assert 100 < finding.cost < 250  # 32 calls in all, though the loop holds four of them


def test_spills_name_their_limit_and_what_is_live():
    pressure = diagnose.diagnose(sample("launch_bounds")).findings[0].evidence.pressure
    assert (pressure.limit, pressure.threads, pressure.blocks) == (64, 256, 4)
    assert "__launch_bounds__(256, 4)" in pressure.set_at.text
    assert 56 <= pressure.peak <= 64
    assert "sums[i] = fmaf" in pressure.live[0].location.text


def test_without_ptx_an_assert_is_only_a_suspect():
    data = sample("assert").read_bytes().replace(b".nv_debug_ptx_txt", b".nv_debug_xxx_txt")
    (finding,) = diagnose.diagnose(data).findings
    assert finding.cause == "spill"
    assert any(note.startswith("untested suspect: `assert`") for note in finding.notes)


def test_recursion_has_no_stack_bound():
    (function,) = diagnose.diagnose(sample("recursion")).functions
    assert (function.unbounded_stack, function.stack_bytes, function.findings[0].evidence.callee) == (
        True,
        None,
        "settle",
    )
