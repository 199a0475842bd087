"""A build gives a cubin, PTX or preprocessed text, by whichever compiler the machine has."""

import json
import os
from pathlib import Path

import pytest
from support import SAMPLES, needs_gcc, refusal, tool, why_local

from diagnose.binary.cubin import Cubin
from diagnose.inputs.discover import Discovery
from diagnose.model.errors import ToolError
from diagnose.model.options import Options
from diagnose.toolchain import compilers, preprocessed


def build_of(source, *flags):
    return compilers.Build(Path(source).absolute(), Path.cwd(), flags, "sm_90")


def test_ptx_is_made_with_extra_flags():
    build = build_of(SAMPLES / "dynamic_index.cu")
    assert ".debug_info" not in compilers.compile_to_ptx(build, 60)
    assert ".debug_info" in compilers.compile_to_ptx(build, 60, ["-G"])


@needs_gcc
def test_preprocessing_sees_what_the_device_compiler_does():
    Path("my headers é").mkdir()
    Path("my headers é/device.h").write_text("int on_device;")
    Path("k.cu").write_text("#if __CUDA_ARCH__ == 900\n#include <device.h>\n#else\nint on_host;\n#endif\n")
    build = build_of("k.cu", "-Imy headers é")
    text = compilers.preprocess(build, 60)
    assert "on_device" in text
    assert "on_host" not in text
    read = preprocessed.summary(build, text.encode(), Path("/nowhere")).files
    ours = [path for path in read if path.is_relative_to(Path.cwd())]
    assert ours == [build.source, Path("my headers é/device.h").absolute()]


@needs_gcc
def test_a_cubin_comes_with_the_ptx_beside_it():
    tool("nvcc", "-fatbin", "-arch=sm_90", "-gencode=arch=compute_80,code=sm_80", SAMPLES / "printf.cu", "-o", "k")
    units = {unit.arch: unit for unit in Discovery(Options()).of_path("k")}
    assert ".target sm_90" in units["sm_90"].ptx_beside()
    assert units["sm_80"].ptx_beside is None


def test_code_for_another_gpu_names_the_option():
    assert "add `--arch sm_90a`" in refusal(SAMPLES / "warp_role_budget.cu")


def without_gcc(*words, status=0):
    return why_local(*words, status=status, env={**os.environ, "PATH": ""})


def test_nvrtc_takes_the_flags_of_nvcc():
    Path("system").mkdir()
    Path("system/size.h").write_text("constexpr int twice(int n) { return 2 * n; }")
    Path("k.cu").write_text(f'#include <size.h>\nstatic_assert(twice(A) == B);\n#include "{SAMPLES}/register_cap.cu"')
    flags = "-O3 -isystem system --extended-lambda --expt-relaxed-constexpr -Xcompiler -fPIC -DA=2,B=4 -std c++17"
    done = without_gcc("k.cu", "--format", "json", "--", *flags.split(), "-Xptxas", "-O2,-dlcm=cg")
    assert json.loads(done.stdout)["modules"][0]["functions"]
    assert "--no-such-flag" in without_gcc("k.cu", "--", "--no-such-flag", status=2).stderr


def test_nvrtc_obeys_the_timeout(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ToolError, match=r"NVRTC .* did not finish in 0\.001 s"):
        compilers.compile_source(build_of(SAMPLES / "printf.cu"), 0.001)


def test_unlinked_code_has_as_much_shared_memory_as_linked():
    Path("k.cu").write_text("__global__ void k(int* x) { __shared__ int s[1000]; s[x[0]] = 1; x[1] = s[5]; }")
    for flag in ("-rdc=true", "-rdc=false"):
        (kernel,) = Cubin(compilers.compile_source(build_of("k.cu", flag), 60)).functions
        assert kernel.shared_bytes == 4000
