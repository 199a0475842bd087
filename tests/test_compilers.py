"""A build gives a cubin, PTX or preprocessed text, by whichever compiler the machine has."""

from pathlib import Path

from support import SAMPLES, needs_gcc, tool

from diagnose.inputs.discover import Discovery
from diagnose.model.options import Options
from diagnose.toolchain import compilers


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
    ours = [path for path in compilers.files_read(build, 60) if path.is_relative_to(Path.cwd())]
    assert ours == [build.source, Path("my headers é/device.h").absolute()]


@needs_gcc
def test_a_cubin_comes_with_the_ptx_beside_it():
    tool("nvcc", "-fatbin", "-arch=sm_90", "-gencode=arch=compute_80,code=sm_80", SAMPLES / "printf.cu", "-o", "k")
    units = {unit.arch: unit for unit in Discovery(Options()).of_path("k")}
    assert ".target sm_90" in units["sm_90"].ptx_beside()
    assert units["sm_80"].ptx_beside is None
