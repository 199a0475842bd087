"""The adapters and the profiler that need a GPU. All skip without one."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, SAMPLES, as_json, refusal, sample, why_local

import diagnose

pytestmark = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs a GPU")
SOURCE = (SAMPLES / "dynamic_index.cu").read_text()


@pytest.mark.parametrize("backend", ["nvrtc", "nvcc"])
def test_cupy(backend):
    cupy = pytest.importorskip("cupy")
    kernel = cupy.RawKernel(SOURCE, "dynamic_index", backend=backend)
    (function,) = diagnose.diagnose(kernel).functions
    assert (function.frame_bytes, function.registers) == (kernel.local_size_bytes, kernel.num_regs)
    assert [f.reason for f in diagnose.diagnose(cupy.RawModule(code=SOURCE, backend=backend)).findings] == [
        "dynamic-index"
    ]


def test_numba():
    cuda = pytest.importorskip("numba.cuda")
    import numba

    @cuda.jit("void(float32[::1], int32[::1])", lineinfo=True)
    def histogram(out, where):
        bins = cuda.local.array(400, numba.float32)
        for i in range(400):
            bins[i] = out[i]
        out[0] = bins[where[cuda.grid(1)]]

    (finding,) = diagnose.diagnose(histogram).findings
    assert (finding.reason, finding.bytes) == ("dynamic-index", 1600)
    assert "bins[where" in finding.location.text


def test_a_launched_triton_kernel():
    torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")
    global tl
    import triton.language as tl

    @triton.jit
    def wave(x):
        at = x + tl.arange(0, 128)
        tl.store(at, tl.sin(tl.load(at)))

    compiled = wave[(1,)](torch.zeros(128, device="cuda"))
    assert compiled.n_spills > 0
    for report in (diagnose.diagnose(wave), diagnose.diagnose(compiled)):
        assert ([finding.reason for finding in report.findings], report.spill_bytes) == (["math-slow-path"], 0)


def test_run_sees_what_torch_compile_and_cupy_build():
    pytest.importorskip("torch")
    pytest.importorskip("cupy")
    program = (
        "import cupy, torch\n"
        "torch.compile(lambda x: x.sin() + 1)(torch.rand(1 << 20, device='cuda', dtype=torch.float64))\n"
        f"cupy.RawKernel({SOURCE!r}, 'dynamic_index').compile()\n"
    )
    report = json.loads(why_local("run", "--format", "json", "--", sys.executable, "-c", program).stdout)
    findings = [found for module in report["modules"] for f in module["functions"] for found in f["findings"]]
    assert {("inductor", "math-slow-path"), ("cuda", "dynamic-index")} <= {
        (f["language"], f["reason"]) for f in findings
    }
    assert all(finding["location"]["text"] for finding in findings)


@pytest.mark.skipif(not shutil.which("ncu"), reason="needs Nsight Compute")
def test_a_real_profile():
    pytest.importorskip("ncu_report")
    from benchmarks import gpu

    arch = gpu.Gpu().arch
    path = sample("launch_bounds", arch=arch)
    launch = f"from benchmarks.gpu import Gpu; Gpu().run(open({str(path)!r}, 'rb').read(), 'launch_bounds', 256)"
    collect = ["ncu", "--clock-control", "none", "--section", "SourceCounters", "-c", "1", "-o", "profile"]
    subprocess.run(
        [*collect, sys.executable, "-c", f"import sys; sys.path.append({str(ROOT)!r}); {launch}"], check=True
    )
    (profile,) = Path().glob("profile.ncu-rep*")  # newer releases compress it
    with open("page.csv", "w") as page:
        subprocess.run(["ncu", "-i", profile, "--page", "source", "--csv"], stdout=page, check=True)
    report, from_csv = (as_json(path, "--profile", name) for name in (profile, "page.csv"))
    assert report == from_csv
    (finding,) = report["modules"][0]["functions"][0]["findings"]
    assert max(access["executed"] for access in finding["accesses"]) == gpu.THREADS // 32 * gpu.PASSES
    assert "different build" in refusal(sample("launch_bounds", "-DFIXED", arch=arch), "--profile", profile)
