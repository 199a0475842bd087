"""Compile CUDA source with line info: by clang where the project does, else by nvcc, or by NVRTC if gcc is absent."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from diagnose.model.errors import ToolError
from diagnose.toolchain import nvrtc, tools
from diagnose.toolchain.build import Build as Build
from diagnose.toolchain.build import Output

_LINE_MARKER = re.compile(rb'^#(?:line)? \d+ "(.*)"', re.MULTILINE)
_ESCAPE = re.compile(rb"\\([0-7]{3}|.)")
_DEBUG = {"-G", "--device-debug"}
_NVCC_PHASES = {Output.CUBIN: "-cubin", Output.PTX: "-ptx", Output.PREPROCESSED: "-E"}
_CLANG_PHASES = {Output.CUBIN: "-c", Output.PTX: "-S", Output.PREPROCESSED: "-E"}


def compile_source(build: Build, seconds: float) -> bytes:
    return _run(build, Output.CUBIN, seconds)


def compile_to_ptx(build: Build, seconds: float, extra_flags: Sequence[str] = ()) -> str:
    ptx = _run(build._replace(flags=(*build.flags, *extra_flags)), Output.PTX, seconds)
    return ptx.decode(errors="replace").rstrip("\0")


def preprocess(build: Build, seconds: float) -> str:
    """Return the text that the device compiler sees, with `# 12 "file"` line markers. NVRTC cannot give it."""
    return _run(build, Output.PREPROCESSED, seconds).decode(errors="replace")


def files_read(build: Build, seconds: float) -> list[Path]:
    """Return the source and every header that it includes. NVRTC cannot tell."""
    names = dict.fromkeys(_LINE_MARKER.findall(_run(build, Output.PREPROCESSED, seconds)))
    paths = [marked_path(build, name) for name in names]
    return [path for path in paths if path.is_file()]  # not `<built-in>`, nor the stub


def marked_path(build: Build, name: bytes) -> Path:
    """Return the file that a line marker names."""
    return build.directory / os.fsdecode(_ESCAPE.sub(_unescaped, name))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 8)]) if len(escape[1]) > 1 else escape[1]


def uses_nvcc(build: Build) -> bool:
    names_host_compiler = any(flag.startswith(("-ccbin", "--compiler-bindir")) for flag in build.flags)
    return not build.clang and (names_host_compiler or bool(shutil.which("gcc")))


def _run(build: Build, kind: Output, seconds: float) -> bytes:
    with tempfile.TemporaryDirectory(prefix="why-local-") as folder:
        output = Path(folder, "output")
        if build.clang:
            name, command = "clang", _clang_command(build, kind, output)
        elif uses_nvcc(build):
            name, command = "nvcc", _nvcc_command(_with_line_info(build), kind, output)
        else:
            name, command = nvrtc.NAME, nvrtc.command(_with_line_info(build), kind, output)
        tools.Process(command, name=name, cwd=build.directory, tmp=folder).finish(seconds)
        if not output.exists():
            raise ToolError(f"{name} made no {kind.value} with these flags")
        return output.read_bytes()


def _with_line_info(build: Build) -> Build:
    return build if _DEBUG.intersection(build.flags) else build._replace(flags=("-lineinfo", *build.flags))


def _nvcc_command(build: Build, kind: Output, output: Path) -> list[str]:
    # nvcc hands its arguments to a shell, where a file's name could run as a command. A stub keeps it text.
    if '"' in str(build.source) or "\n" in str(build.source):
        raise ToolError("nvcc cannot compile a file with a quote or a line break in its path")
    stub = output.with_name("input.cu")
    stub.write_bytes(b'#include "' + os.fsencode(build.source) + b'"\n')
    nvcc = build.nvcc or tools.find("nvcc", users_first=True)
    target = f"-gencode=arch={build.compiled_as},code={build.arch}"
    command = [nvcc, _NVCC_PHASES[kind], "-w", target]
    if Path(nvcc).parent in tools.wheel_folders("bin"):
        # PyTorch pins an older runtime wheel than our nvcc. CUB refuses the pair, though it compiles well.
        command.append("-DCCCL_DISABLE_CTK_COMPATIBILITY_CHECK")
    return [*command, *build.flags, str(stub), "-o", str(output)]


def _clang_command(build: Build, kind: Output, output: Path) -> list[str]:
    toolkit = Path(tools.find("ptxas", users_first=True)).resolve().parent.parent
    # Clang always includes this header of cuRAND, which a toolkit need not have.
    output.with_name("curand_mtgp32_kernel.h").touch()
    flags = [flag for flag in build.flags if flag not in _DEBUG]
    if _DEBUG.intersection(build.flags):
        flags += ["-g", "-O0"]
    command = [build.clang, "-x", "cuda", "--cuda-device-only", f"--cuda-gpu-arch={build.arch}", _CLANG_PHASES[kind]]
    command += ["-w", "-gline-directives-only", f"--cuda-path={toolkit}", f"-idirafter{output.parent}"]
    return [*command, *flags, str(build.source), "-o", str(output)]
