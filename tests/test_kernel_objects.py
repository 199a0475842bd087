"""The objects and strings of each framework, as the Python API takes them."""

import importlib
import linecache
import sys
import types
from pathlib import Path

import pytest
from python_support import PROGRAMS, need
from support import SAMPLES, as_json, refusal, sample, tool

import diagnose

SOURCE = "#include <cuda_fp16.h>\n" + (SAMPLES / "dynamic_index.cu").read_text()
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def imported(monkeypatch):
    for variable in ("TRITON_CACHE_DIR", "WARP_CACHE_PATH", "CUTE_DSL_CACHE_DIR", "CUDA_TILE_CACHE_DIR"):
        monkeypatch.setenv(variable, str(Path("cache").absolute()))
    monkeypatch.syspath_prepend(PROGRAMS)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(language):
        need(language)
        return importlib.import_module(f"{language}_kernels")

    return load


def quoted_index(report):
    (finding,) = report.findings
    assert finding.reason == "dynamic-index"
    assert f"{finding.variable}[" in finding.location.text
    assert finding.location.text == SOURCE.splitlines()[finding.location.line - 1]
    return finding


def test_cuda_and_ptx_as_text():
    assert any(fix.verified for fix in quoted_index(diagnose.diagnose(SOURCE, verify=True)).fixes)
    tool("nvcc", "-ptx", "-arch=sm_90", SAMPLES / "dynamic_index.cu", "-o", "k.ptx")
    assert [finding.reason for finding in diagnose.diagnose(Path("k.ptx").read_text()).findings] == ["dynamic-index"]
    with pytest.raises(diagnose.InputError, match="undefined"):
        diagnose.diagnose("__global__ void k() { nothing(); }")


def test_nvrtc_code_is_quoted_from_its_string():
    core = pytest.importorskip("cuda.core")
    text = SOURCE.replace("#include <cuda_fp16.h>", "")
    with_lines = core.Program(text, "c++", core.ProgramOptions(arch="sm_90", lineinfo=True))
    code = with_lines.compile("cubin")
    with pytest.raises(diagnose.InputError, match="give the ObjectCode"):
        diagnose.diagnose(with_lines)
    with_lines.close()
    assert quoted_index(diagnose.diagnose(code, source=text)).location.file == "<source>"
    assert diagnose.diagnose(core.ObjectCode.from_cubin(str(sample("dynamic_index")))).findings


@pytest.mark.parametrize("backend", ["nvrtc", "nvcc"])
def test_cupy_with_headers(backend):
    cupy = pytest.importorskip("cupy")
    quoted_index(diagnose.diagnose(cupy.RawKernel(SOURCE, "dynamic_index", backend=backend)))
    with pytest.raises(diagnose.InputError, match="undefined"):
        diagnose.diagnose(cupy.RawModule(code="__global__ void k() { nothing(); }", backend=backend))


@pytest.mark.parametrize("names", [[], ["_Z1kIfEvv"]])
def test_cupys_cache(names):
    compiler = pytest.importorskip("cupy.cuda.compiler")
    text = SOURCE.replace("#include <cuda_fp16.h>", "")
    code, _ = compiler._NVRTCProgram(text, "/gone/key.cubin.cu", method="cubin").compile(("-arch=sm_90", "-lineinfo"))
    backend = sys.modules["cupy.cuda._compiler_cache"].DiskKernelCacheBackend("cache")
    backend._save_cuda_source = True
    backend.save("key.cubin", compiler._encode_cache_payload(names, code) if names else code, text)
    quoted_index(diagnose.diagnose("cache"))
    assert as_json("cache/key.cubin")["modules"][0]["functions"][0]["findings"]
    Path("cut.cubin").write_bytes(Path("cache/key.cubin").read_bytes()[:54])
    assert "corrupt" in refusal("cut.cubin")


def test_a_triton_autotuner_gives_a_table_and_trials(imported, monkeypatch):
    kernels = imported("triton")
    triton = sys.modules["triton"]
    gpu = types.SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: kernels.GPUTarget("cuda", 90, 32),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", gpu)
    configurations = [triton.Config({"BLOCK": 32768}, num_warps=warps) for warps in (4, 8)]
    tuned = triton.autotune(configurations, key=[])(kernels.smooth)
    tensor = triton.MockTensor(triton.language.float32)
    tuned.warmup(tensor, tensor, 3, grid=(1,))
    before = sorted(Path("cache").iterdir())
    report = diagnose.diagnose(tuned, verify=True)
    assert [(f.configuration["num_warps"], bool(f.spill_bytes)) for f in report.functions] == [
        ("4", True),
        ("8", False),
    ]
    assert str(report).startswith("smooth (sm_90a): 2 configurations")
    assert (report.findings[0].fixes[0].summary, report.findings[0].fixes[0].verified) == ("use `num_warps=8`", True)
    assert sorted(Path("cache").iterdir()) == before


def test_a_notebooks_kernel_is_read_from_its_cell(imported, monkeypatch):
    imported("triton")
    name, text = "/gone/ipykernel_1/2.py", (PROGRAMS / "triton_kernels.py").read_text()
    monkeypatch.setitem(linecache.cache, name, (len(text), None, text.splitlines(keepends=True), name))
    cell = {"__name__": "cell"}
    exec(compile(text, name, "exec"), cell)
    (finding,) = diagnose.diagnose(cell["build_smooth"]()).findings
    assert (finding.variable, finding.location.file) == ("state", "<source>")


def test_a_compiled_cute_function(imported):
    report = diagnose.diagnose(imported("cute").build())
    assert {finding.language for finding in report.findings} == {"cute"}
    assert len(report.functions) == 6
    assert "CUTE_DSL_LINEINFO=1" in str(report)


def test_a_warp_kernel_and_its_module(imported):
    kernels = imported("warp")
    (finding,) = diagnose.diagnose(kernels.histogram).findings
    assert finding.variable == "bins"
    assert {module.arch for module in diagnose.diagnose(kernels.wave.module, arch="sm_80").modules} == {"sm_80"}
    assert diagnose.diagnose(kernels, kernel="histogram").findings[0].variable == "bins"
    with pytest.raises(diagnose.InputError, match="a kernel that calls it"):
        diagnose.diagnose(kernels.ahead)


def test_a_cutile_kernel_points_to_run(imported):
    with pytest.raises(diagnose.InputError, match="why-local run"):
        diagnose.diagnose(imported("cutile").matmul)
