"""The Python API, on the real objects of each library that compiles without a GPU."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import SAMPLES, as_json, causes, sample

import diagnose

TRITON_KERNEL = """import triton
import triton.language as tl

@triton.jit
def matmul(a, b, c, k, BLOCK: tl.constexpr):
    rows, depth = tl.arange(0, BLOCK), tl.arange(0, 32)
    acc = tl.zeros((BLOCK, BLOCK), tl.float32)
    for step in range(0, k, 32):
        x = tl.load(a + rows[:, None] * k + depth[None, :] + step)
        y = tl.load(b + (depth[:, None] + step) * BLOCK + rows[None, :])
        acc += tl.dot(x, y)
    tl.store(c + rows[:, None] * BLOCK + rows[None, :], acc)
    tl.store(c + rows, tl.sin(tl.load(c + rows)))
"""


def test_paths_and_bytes_give_what_the_json_shows():
    path = sample("three_causes")
    assert json.loads(diagnose.diagnose(path).to_json()) == as_json(path)
    assert causes(diagnose.diagnose(path.read_bytes())) == causes(diagnose.diagnose(str(path)))


def test_spill_bytes_leave_out_the_rest_of_the_frame():
    report = diagnose.diagnose(sample("three_causes"))
    assert 0 < report.spill_bytes <= report.functions[0].frame_bytes - 64
    assert diagnose.diagnose(sample("dynamic_index")).spill_bytes == 0


def test_the_assertion_prints_the_diagnosis():
    diagnose.assert_no_local_memory(sample("printf"), allow="abi")
    diagnose.assert_no_local_memory(SAMPLES / "dynamic_index.cu", flags=["-DFIXED"], arch="sm_80")
    with pytest.raises(AssertionError, match=r"(?s)used: array\[dynamic-index\]\n.*`gains` is in local memory"):
        diagnose.assert_no_local_memory(sample("three_causes"), allow=["spill", "printf"])
    with pytest.raises(diagnose.InputError, match="no cause"):
        diagnose.assert_no_local_memory(sample("printf"), allow="prinft")


def test_other_objects_are_refused_and_no_framework_is_imported():
    with pytest.raises(diagnose.InputError, match="cannot diagnose a dict"):
        diagnose.diagnose({})
    check = f"import diagnose, sys; diagnose.diagnose({str(sample('printf'))!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout.split()
    assert not {"triton", "numba", "cupy", "networkx"}.intersection(loaded)


def test_cuda_core():
    from cuda.core import Program, ProgramOptions

    program = Program((SAMPLES / "dynamic_index.cu").read_text(), "c++", ProgramOptions(arch="sm_90"))
    assert [finding.reason for finding in diagnose.diagnose(program.compile("cubin")).findings] == ["dynamic-index"]


def test_triton_kernel_and_cache(monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(Path("cache").absolute()))
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    Path("triton_example.py").write_text(TRITON_KERNEL)
    monkeypatch.syspath_prepend(Path.cwd())
    kernel = importlib.import_module("triton_example").matmul
    with pytest.raises(diagnose.InputError, match="not compiled yet"):
        diagnose.diagnose(kernel)
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "k": "i32", "BLOCK": "constexpr"}
    source = triton.compiler.ASTSource(kernel, signature, {"BLOCK": 128})
    report = diagnose.diagnose(triton.compile(source, target=GPUTarget("cuda", 80, 32), options={"num_warps": 2}))
    spill, trig = report.findings
    assert (spill.cause, spill.location.file, trig.reason, trig.location.line) == (
        "spill",
        "triton_example.py",
        "math-slow-path",
        13,
    )
    assert 8 <= spill.location.line <= 12
    assert any("`num_warps` from 2 to 4" in fix.summary for fix in spill.fixes)
    assert causes(diagnose.diagnose("cache")) == causes(report)
