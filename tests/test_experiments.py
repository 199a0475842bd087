"""--verify, --patch and sweep, against the compilers themselves."""

import itertools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from support import (
    CASES,
    SAMPLES,
    as_json,
    as_written,
    built_here,
    cubin,
    git,
    listing,
    needs_gcc,
    refusal,
    sample,
    tool,
    why_local,
)

import diagnose
from diagnose.engine import pipeline, verification
from diagnose.model.options import Options
from diagnose.report import wording
from diagnose.toolchain import architectures, tools


def verified(path):
    (finding,) = diagnose.diagnose(path, verify=True, jobs=2).findings
    return {fix.summary: fix for fix in finding.fixes}


@pytest.mark.parametrize(
    ("name", "arch", "flags", "proved"),
    [
        ("checked_gemm", "sm_90", (), ["without the asserts", "__trap()"]),
        ("bounded_tile", "sm_90", (), ["__launch_bounds__(256, 2)"]),
        ("capped_by_flag", "sm_90", ("-maxrregcount=32",), ["-maxrregcount=48"]),
        ("innocent_assert", "sm_90", (), ["__launch_bounds__(256, 2)"]),
        ("warp_roles", "sm_90a", (), ["setmaxnreg 40 for 1 and 232 for 2"]),
        ("work_share", "sm_90", (), ["enable_smem_spilling"]),
    ],
)
def test_fixes_are_proved_from_the_cubin_alone(name, arch, flags, proved):
    fixes = verified(cubin(CASES / f"{name}.cu", *flags, arch=arch))
    for words in proved:
        (fix,) = (fix for summary, fix in fixes.items() if words in summary)
        assert fix.verified is True
        assert re.match(r"verified: spill stores go from [1-9]\d* B to 0 B", fix.result)


def test_an_innocent_assert_is_cleared_and_bars_shared_spilling():
    fixes = verified(cubin(CASES / "innocent_assert.cu"))
    assert fixes["build without the asserts"].verified is False
    assert "from 4 to 2 blocks an SM" in next(iter(fixes.values())).result
    assert not any("smem" in summary for summary in fixes)


def test_nothing_is_called_verified_unless_it_was_compiled():
    assert {fix.verified for fix in diagnose.diagnose(sample("launch_bounds")).findings[0].fixes} == {None}
    for given, remedy in (
        (listing(sample("launch_bounds"), "nvdisasm", "-c").encode(), "-lineinfo"),
        (sample("constant_table"), ".cu file"),
    ):
        fixes = verified(given).values()
        assert {fix.verified for fix in fixes} == {None}
        assert any(remedy in (fix.result or "") for fix in fixes)


def test_a_binary_that_the_ptx_does_not_reproduce_is_said_to_differ():
    data = cubin(CASES / "capped_by_flag.cu", "-maxrregcount=32").read_bytes()
    changed = re.sub(rb"maxrregcount([ =])32", rb"maxrregcount\g<1>40", data)
    assert any(
        "builds the unchanged code with 40 registers" in note
        for note in diagnose.diagnose(changed, verify=True).functions[0].notes
    )


def test_experiments_stop_at_the_time_limit():
    run = pipeline.diagnose([str(sample("launch_bounds"))], Options())
    report = wording.worded(verification.verified(run, Options(verify_timeout=0)).report)
    assert {trial.cured for trial in report.findings[0].trials} == {None}
    assert "time limit" in report.findings[0].fixes[0].result


@needs_gcc
@pytest.mark.parametrize("name", ["spline_gather", "tap_lookup", "column_filter", "escaped_buffer", "window_mean"])
def test_the_patch_applies_and_cures(name):
    git("init")
    Path("src dir").mkdir()
    source = Path("src dir", f"{name}.cu")
    source.write_bytes(
        before := as_written(CASES / f"{name}.cu")
        .replace("\n", "\r\n" if name == "spline_gather" else "\n")
        .rstrip()
        .encode()
    )
    text = why_local(source, "--patch", "fix.diff", "--unsafe-fixes").stdout
    assert "[verified: " in text
    assert ("unsafe: " in text) == (name == "window_mean")
    assert source.read_bytes() == before
    git("apply", "fix.diff")
    assert diagnose.diagnose(source).findings == []


@needs_gcc
def test_a_header_is_patched_for_a_binary_whose_command_is_known():
    git("init")
    for folder in ("src", "include"):
        Path(folder).mkdir()
    Path("include/body.cuh").write_text(
        as_written(SAMPLES / "constant_table.cu").replace(
            "extern", "__device__ inline void body(const float* in, float* out, int n) { //"
        )
    )
    Path("src/k.cu").write_text(
        '#include "../include/body.cuh"\n__global__ void k(const float* in, float* out) { body(in, out, 0); }\n'
    )
    Path("compile_commands.json").write_text(
        json.dumps([{"directory": os.getcwd(), "file": "src/k.cu", "command": "nvcc -c src/k.cu"}])
    )
    why_local(built_here("src/k.cu", "k.cubin"), "--patch", "fix.diff")
    git("apply", "fix.diff")
    assert "static const short primes" in Path("include/body.cuh").read_text()


def test_no_cure_writes_no_patch():
    assert "was not written" in why_local(SAMPLES / "dynamic_index.cu", "--patch", "fix.diff").stderr
    assert not Path("fix.diff").exists()


@needs_gcc
def test_sweep_agrees_with_separate_ptxas_runs():
    source = CASES / "capped_by_flag.cu"
    points = as_json("sweep", cubin(source, "-maxrregcount=32"), "--threads", "128")["modules"][0]["functions"][0][
        "sweep"
    ]
    assert [point["cap"] for point in points] == [*range(24, 255, 8), 255]
    tool("nvcc", "-ptx", "-arch=sm_90", "-maxrregcount=32", source, "-o", "k.ptx")
    for point in points[:6] + points[-1:]:
        log = tool("ptxas", "-v", "-arch=sm_90", f"-maxrregcount={point['cap']}", "k.ptx").stderr
        figures = re.search(r"(\d+) bytes spill stores, (\d+) bytes spill loads.*Used (\d+) reg", log, re.S).groups()
        assert (point["spill_store_bytes"], point["spill_load_bytes"], point["registers"]) == tuple(map(int, figures))
    assert [point["cap"] for point in points if point["worth_timing"]] == [32, 40, 48]


@needs_gcc
def test_a_cap_that_cannot_be_assembled_does_not_end_the_sweep():
    text = why_local("sweep", cubin(CASES / "unrolled_gemm.cu", "-DFIXED"), "--threads", "256").stdout
    assert "only the highest cap for each number of blocks" in text
    Path("small.cu").write_text(as_written(CASES / "unrolled_gemm.cu").replace("< 64", "< 1").replace("< 4", "< 1"))
    assert "cannot assemble it with 24 registers" in why_local("sweep", "small.cu", "--threads", "256").stdout


def test_sweep_takes_its_block_size_from_the_bounds_or_asks():
    text = why_local("sweep", sample("launch_bounds")).stdout
    assert "blocks of 256 threads" in text
    assert "Only timing picks among them" in text
    assert "--threads" in refusal("sweep", sample("register_cap"))


# Threads and KiB of shared memory for each SM, from CUDA's table of compute capabilities.
DEVICES = {70: (2048, 96), 72: (2048, 96), 75: (1024, 64), 80: (2048, 164), 86: (1536, 100), 87: (1536, 164),
           88: (1536, 100), 89: (1536, 100), 90: (2048, 228), 100: (2048, 228), 101: (1536, 228), 103: (2048, 228),
           107: (1024, 228), 110: (1536, 228), 120: (1536, 100), 121: (1536, 100)}  # fmt: skip
OCCUPANCY = """
#include <cstdio>
#include <cuda_occupancy.h>
int main() {
  int sm, threads, kib, registers, block, shared;
  while (scanf("%d %d %d %d %d %d", &sm, &threads, &kib, &registers, &block, &shared) == 6) {
    cudaOccDeviceProp gpu;
    gpu.computeMajor = sm / 10, gpu.computeMinor = sm % 10, gpu.warpSize = 32, gpu.numSms = 1;
    gpu.maxThreadsPerBlock = 1024, gpu.maxThreadsPerMultiprocessor = threads;
    gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536;
    gpu.reservedSharedMemPerBlock = sm >= 80 ? 1024 : 0;
    gpu.sharedMemPerBlock = 49152, gpu.sharedMemPerMultiprocessor = kib * 1024;
    gpu.sharedMemPerBlockOptin = kib * 1024 - gpu.reservedSharedMemPerBlock;
    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = 1024, kernel.numRegs = registers, kernel.sharedSizeBytes = shared;
    cudaOccDeviceState state;
    cudaOccResult result;
    const int error = cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, block, 0);
    printf("%d\\n", error ? -1 : result.activeBlocksPerMultiprocessor);
  }
}"""


@needs_gcc
def test_occupancy_agrees_with_cuda_occupancy_h():
    assert set(DEVICES) == set(architectures.KNOWN)
    Path("occupancy.cpp").write_text(OCCUPANCY)
    subprocess.run(["g++", f"-I{tools.wheel_folders('include')[0]}", "occupancy.cpp", "-o", "occupancy"], check=True)
    cases = list(
        itertools.product(DEVICES, [*range(16, 255, 7), 255], (32, 96, 100, 128, 256, 384, 640, 1024), (0, 5000, 33000))
    )
    asked = "".join(f"{sm} {DEVICES[sm][0]} {DEVICES[sm][1]} {r} {t} {s}\n" for sm, r, t, s in cases)
    answers = subprocess.run(["./occupancy"], input=asked, capture_output=True, text=True, check=True).stdout.split()
    assert [architectures.blocks_per_sm(f"sm_{sm}", r, t, s) for sm, r, t, s in cases] == list(map(int, answers))


@needs_gcc
@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90", "sm_100", "sm_120"])
def test_shared_bytes_are_those_that_ptxas_reports(arch):
    from diagnose.binary.cubin import Cubin

    log = tool(
        "nvcc", "-cubin", f"-arch={arch}", "-Xptxas=-v", "-DFIXED", SAMPLES / "dynamic_index.cu", "-o", "k.cubin"
    ).stderr
    assert Cubin(Path("k.cubin").read_bytes()).functions[0].shared_bytes == int(re.search(r"(\d+) bytes smem", log)[1])
