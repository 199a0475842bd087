"""Kernels of each Python language get the user's line, a name, and advice that works there and is in its own terms."""

import json
import re
import shutil
from pathlib import Path

import pytest
from python_support import PACKAGES, edited, kernels, need, program, run
from support import SAMPLES, as_json, refusal, tool, why_local

import diagnose
from diagnose.binary import inline_asm
from diagnose.binary.cubin import Cubin
from diagnose.model import reasons
from diagnose.report import lessons

OWN_TERMS = {
    "cuda": r"__launch_bounds__|__maxnreg__|-maxrregcount|#pragma|asm volatile|NDEBUG|__forceinline__|__trap|`printf`"
    r"|-lineinfo|`-G`|-rdc|\btemplate\b|`volatile`|__grid_constant__|__constant__|std::|cuda::|sinpi|setmaxnreg|\.cu\b",
    "triton": r"\btl\.|`noinline|warp_specialize=",
    "gluon": r"\bgl\.|worker_num_regs",
    "triton gluon": r"num_warps|num_stages|\bmaxnreg|TRITON_|libdevice",
    "cute": r"\bcute\.|cutlass\.|min_blocks_per_mp|setmaxregister|SmemAllocator|CUTE_DSL",
    "numba": r"\bmax_registers|cuda\.(shared|local|const)|Numba",
    "numba warp": r"\blaunch_bounds",
    "warp": r"\bwp\.|cuda_max_registers|enable_backward|enable_cuda_smem|\bWarp\b",
    "cutile": r"\bct\.|`occupancy|num_worker_warps|cuTile",
}
ALSO_ITS_OWN = {"gluon": {"`noinline"}}

# For each kernel: words of the first advice that asks for an edit, and that edit.
CURES = {
    "triton": {
        "matmul": ("`num_warps` from 4 to 8", [("build_matmul(256, 4)", "build_matmul(256, 8)")]),
        "smooth": ("drop `maxnreg`", [(", maxnreg=48", "")]),
        "rope": ("fast_sinf", [("tl.sin(angle)", "tl.extra.libdevice.fast_sinf(angle.to(tl.float32))")]),
        "noisy": ("`tl.device_print` out", [('tl.device_print("x", x)', "")]),
    },
    "gluon": {
        "big": ("smaller blocks", [("32768", "16384")]),
        "specialised": ("`worker_num_regs`", [("[24]", "[96]")]),
    },
    "cute": {
        "histogram": (
            "SmemAllocator",
            [
                (
                    "cute.make_rmem_tensor((32,), Float32)",
                    "cutlass.utils.SmemAllocator().allocate_tensor(Float32, cute.make_layout((256, 32)))[t, None]",
                )
            ],
        ),
        "rolled": ("range_constexpr", [("cutlass.range(64, unroll=1)", "cutlass.range_constexpr(64)")]),
        "masked": ("range_constexpr", [("in range(128)", "in cutlass.range_constexpr(128)")]),
        "poly": ("`min_blocks_per_mp`", [("min_blocks_per_mp=4", "min_blocks_per_mp=2")]),
        "roles": ("setmaxregister", [("decrease(24)", "decrease(72)"), ("increase(240)", "increase(216)")]),
        "wave": ("fastmath=True", [("sin(x[t])", "sin(x[t], fastmath=True)"), ("cute.printf(", "# (")]),
    },
    "numba": {
        "histogram": (
            "cuda.shared.array",
            [("cuda.local.array(BINS, float32)", "cuda.shared.array((BINS, 256), float32)[:, cuda.threadIdx.x]")],
        ),
        "poly": ("`max_registers`", [(", max_registers=40", "")]),
        "wave": ("fastmath=True", [(")\ndef wave", ", fastmath=True)\ndef wave"), ('print("at"', "# (")]),
    },
    "warp": {
        "histogram": (
            "wp.where(wp.static(i)",
            [
                (
                    "bins[int(v * 32.0)] += v",
                    "for i in range(32):\n"
                    "            bins[i] = wp.where(wp.static(i) == int(v * 32.0), bins[i] + v, bins[i])",
                )
            ],
        ),
        "chain": ("a smaller type", [("(12, 12)", "(8, 8)")]),
        "heavy": ("`wp.static(i)`", [("r = row[i]", "r = row[wp.static(i)]")]),
        "bounded": ("`launch_bounds`", [("(256, 8)", "(256, 4)")]),
        "wave": (
            "fast_math",
            [("vec32 = ", 'wp.set_module_options({"fast_math": True})\nvec32 = '), ("wp.printf(", "#")],
        ),
    },
    "cutile": {
        "matmul": ("num_worker_warps=8", [("@ct.kernel\ndef matmul", "@ct.kernel(num_worker_warps=8)\ndef matmul")]),
        "smooth": ("`occupancy`", [("occupancy=8", "occupancy=1")]),
        "wide": ("`occupancy=1`, and `num_worker_warps=8`", [("(occupancy=4", "(occupancy=1, num_worker_warps=8")]),
        "noisy": ("`ct.printf` out", [("ct.printf(", "# (")]),
    },
}


def planted(language):
    for number, line in enumerate(program(language).read_text().splitlines(), 1):
        for cause in filter(None, line.partition("  # cause: ")[2].split(", ")):
            reason, _, variable = cause.partition(" ")
            yield reason, variable or None, number


def foreign_terms(text, language):
    found = {
        match[0]
        for owners, terms in OWN_TERMS.items()
        if language not in owners.split()
        for match in re.finditer(terms, text)
    }
    return found - ALSO_ITS_OWN.get(language, set())


def functions_of(report, name):
    return [f for module in report["modules"] for f in module["functions"] if name in f["symbol"]]


@pytest.mark.parametrize("language", PACKAGES)
def test_each_planted_cause_has_its_line_and_name(language):
    report = diagnose.diagnose(kernels(language))
    assert {function.language for function in report.functions if function.findings} == {language}
    assert {Path(finding.location.file).name for finding in report.findings} == {program(language).name}
    assert set(planted(language)) <= {(f.reason, f.variable, f.location.line) for f in report.findings}


@pytest.mark.parametrize("language", PACKAGES)
def test_no_line_is_outside_its_kernel(language):
    lines = program(language).read_text().splitlines()
    for finding in diagnose.diagnose(kernels(language)).findings:
        loop = finding.evidence.loop
        for number in {access.line for access in finding.accesses} | {
            loop.location.line if loop else finding.location.line
        }:
            assert lines[number - 1].strip()
            assert "launch_all" not in lines[number - 1]
            assert ".launch(" not in lines[number - 1]
            assert lines[number - 1] != "@cute.jit"


@pytest.mark.parametrize("language", PACKAGES)
def test_following_the_advice_removes_the_local_memory(language):
    before = as_json(kernels(language))
    edits = [edit for _, some in CURES[language].values() for edit in some]
    after = json.loads(run(edited(language, *edits), "--format", "json").stdout)
    for kernel, (words, _) in CURES[language].items():
        firsts = [finding["fixes"][0]["summary"] for f in functions_of(before, kernel) for finding in f["findings"]]
        assert any(words in summary for summary in firsts), firsts
        assert {len(function["findings"]) for function in functions_of(after, kernel)} == {0}, kernel


@pytest.mark.parametrize("language", PACKAGES)
def test_no_report_holds_a_term_of_another_language(language):
    folder = kernels(language)
    texts = [why_local(folder, "--top", "0", "-v", *([] if language == "triton" else ["--verify"])).stdout]
    texts += [why_local(folder, "--format", form).stdout for form in ("gcc", "github", "markdown", "sarif")]
    # The quoted source is the user's own, and the page's script knows the model's names.
    page = why_local(folder, "--format", "html").stdout
    texts += re.findall(r'"lesson": ?\[.*?\]\]', page)
    assert len(texts) > 5
    assert [foreign_terms(text, language) for text in texts] == [set()] * len(texts)


@pytest.mark.parametrize(
    ("language", "kernel"),
    [("triton", "smooth"), ("cute", "poly"), ("numba", "poly"), ("warp", "bounded"), ("cutile", "smooth")],
)
def test_the_sweep_assembles_and_speaks_the_language(language, kernel):
    text = why_local("sweep", kernels(language), "--kernel", kernel, "--threads", "256").stdout
    assert re.search(r"\d+ +0 B +0 B", text)
    assert not foreign_terms(text, language)


@pytest.mark.parametrize("language", [*PACKAGES, "inductor", "python", "unknown"])
def test_no_lesson_holds_a_term_of_another_language(language):
    for reason in reasons.BY_NAME.values():
        assert not foreign_terms(lessons.explain(reason.name, language).plain(), language), reason.name
    assert "help: " in why_local("explain", "register-cap", "--language", language).stdout


@pytest.mark.parametrize(
    ("file", "symbol"),
    [
        ("kernel.py", "pallas_kernel"),
        ("kernel.rs", "_ZN6kernel3run17h0123456789abcdefE"),
        ("kernel.jl", "julia_run"),
        ("include/tl_templates/cuda/common.h", "main_kernel"),
        (None, "_ZN6kernel3run17h0123456789abcdefE"),
    ],
)
def test_a_producer_that_we_do_not_know_gets_neutral_words(file, symbol):
    tool("nvcc", "-ptx", "-arch=sm_90", *(["-lineinfo"] if file else []), SAMPLES / "three_causes.cu", "-o", "k.ptx")
    ptx = re.sub(r'(\.file\s+\d+\s+)"[^"]*"', rf'\1"/elsewhere/{file}"', Path("k.ptx").read_text())
    Path("k.ptx").write_text(ptx.replace("three_causes", symbol))
    report = diagnose.diagnose("k.ptx")
    assert {finding.cause for finding in report.findings} == {"spill", "array", "abi"}
    assert all(finding.fixes for finding in report.findings)
    assert not foreign_terms(str(report), "unknown")


def test_a_load_keeps_its_own_line():
    """The `tl.load` is inline assembly of five lines, which Triton's own PTX shows."""
    (path,) = kernels("triton").glob("triton/*/smooth.cubin")
    written = path.with_suffix(".ptx").read_text().splitlines()
    excess = inline_asm.excess_lines(Cubin(path.read_bytes()).embedded_ptx()[0])
    lines = set()
    for number, text in enumerate(written, 1):
        if "ld.global" in text:
            recorded = next(line for line in reversed(written[:number]) if ".loc" in line)
            lines.add(int(recorded.split()[2]) - excess.get(number, 0))
    source = program("triton").read_text().splitlines()
    assert len(lines) == 2
    assert all("tl.load" in source[line - 1] for line in lines)


@pytest.mark.parametrize(("kernel", "names"), [("closest", {"stack"}), ("shoot", {"stack", None}), ("touch", {None})])
def test_warps_own_array_is_said_to_be_out_of_reach(kernel, names):
    findings = diagnose.diagnose(kernels("warp"), kernel=kernel).findings
    assert {finding.evidence.library_variable for finding in findings} == names
    for finding in findings:
        assert ["Warp's own" in fix.summary for fix in finding.fixes] == [True]


def test_cutile_is_not_told_to_take_the_warps_and_registers_that_it_has():
    hints = "@ct.kernel(occupancy=1, num_worker_warps=8)\ndef matmul(A, B, C, BM"
    path = edited("cutile", ("@ct.kernel\ndef matmul(A, B, C, BM", hints), ("128, 256, 32", "256, 256, 32"))
    run(path, "--keep", "kept")
    (finding,) = diagnose.diagnose("kept/kernels", kernel="matmul").findings
    assert [fix.name for fix in finding.fixes] == ["fewer-values"]
    assert "occupancy=1" in finding.evidence.pressure.set_at.text
    assert "--verify" not in refusal("sweep", "kept/kernels", "--kernel", "matmul")


def test_a_refill_is_not_counted_to_the_line_beside_it():
    (finding,) = diagnose.diagnose(kernels("triton"), kernel="matmul").findings
    refills = [values for values in finding.evidence.pressure.live if values.made_by == "LDL"]
    assert [values.location for values in refills] == [None]
    assert any(f"{refills[0].registers} refilled" in note for note in finding.notes)


@pytest.mark.parametrize(("language", "folder"), [("triton", "site-packages/attention"), ("cute", "cutlass/cute")])
def test_a_kernel_in_a_librarys_folder_is_read_like_the_users(language, folder):
    Path(folder).mkdir(parents=True)
    run(edited(language).rename(f"{folder}/kernels.py"), "--keep", "kept")
    report = diagnose.diagnose("kept/kernels")
    assert set(planted(language)) <= {(f.reason, f.variable, f.location.line) for f in report.findings}


def test_an_edited_file_gives_no_names_or_quotes():
    path = edited("numba")
    run(path, "--keep", "kept")
    path.write_text("\n" * 3 + path.read_text())
    report = diagnose.diagnose("kept/kernels")
    assert {(finding.variable, finding.location.text) for finding in report.findings} == {(None, None)}
    assert "no longer matches" in str(report)


def test_a_file_that_this_python_cannot_parse_is_still_quoted():
    path = edited("triton")
    run(path, "--keep", "kept")
    path.write_text(path.read_text() + "\nthis is no Python\n  at all (\n")
    (finding,) = diagnose.diagnose("kept/kernels", kernel="matmul").findings
    assert (finding.language, finding.variable) == ("triton", None)
    assert "tl.dot" in finding.location.text


def fixes_of(path, kernel, **options):
    worst = max(diagnose.diagnose(path, kernel=kernel, verify=True, jobs=2, **options).findings, key=lambda f: f.bytes)
    return worst.fixes


def test_a_cap_that_triton_verifies_is_the_least_that_holds_there():
    fix = fixes_of(kernels("triton"), "smooth")[0]
    cap = int(re.fullmatch(r"use `maxnreg=(\d+)`", fix.summary)[1])
    assert fix.verified
    build = f"build_smooth()\n    build(smooth, ['*fp32', '*fp32', 'i32'], {{'BLOCK': 8192}}, maxnreg={cap - 8})"
    path = edited("triton", ("maxnreg=48", f"maxnreg={cap}"), ("    build_smooth()", f"    {build}"))
    built = functions_of(json.loads(run(path, "--format", "json").stdout), "smooth")
    assert {f["configuration"]["maxnreg"]: bool(f["findings"]) for f in built} == {str(cap): False, str(cap - 8): True}

    # A lone cubin has no IR, so the same answer has to come from Triton's ptxas and options.
    (cubin,) = kernels("triton").glob("triton/*/smooth.cubin")
    alone = fixes_of(shutil.copy(cubin, "."), "smooth")[0]
    assert (alone.summary, alone.verified) == (fix.summary, True)


def test_warps_are_tried_through_triton_and_occupancy_counts_its_shared_memory():
    report = diagnose.diagnose(kernels("triton"), kernel="matmul", verify=True, jobs=2)
    (finding,) = report.findings
    assert (finding.fixes[0].summary, finding.fixes[0].verified) == ("use `num_warps=8`", True)
    trial = finding.trial_of("num-warps")
    assert (trial.edited, trial.before.blocks_per_sm, trial.before.shared_bytes) == ("options", 1, 147456)
    assert finding.trial_of("num-stages").cured is False


def test_nothing_is_verified_by_a_compiler_that_builds_other_code():
    need("triton")
    (cubin,) = kernels("triton").glob("triton/*/smooth.cubin")
    ptxas = Path("ptxas").absolute()
    ptxas.write_text(f'#!/bin/sh\nexec {shutil.which("ptxas")} "$@" -O0\n')
    ptxas.chmod(0o755)
    report = diagnose.diagnose(shutil.copy(cubin, "."), verify=True, ptxas=ptxas)
    (finding,) = report.findings
    assert not any(fix.verified for fix in finding.fixes)
    assert "not verified" in str(report)
    assert any("builds the unchanged code with" in note for note in report.functions[0].notes)


def test_the_split_of_registers_that_was_found_is_shown():
    fix = fixes_of(kernels("cute"), "roles")[0]
    assert re.search(r"setmaxregister_decrease\(\d+\).*setmaxregister_increase\(\d+\)", fix.summary)
