"""Compile CUDA source to a cubin with line info: by nvcc where there is a host compiler, else by NVRTC."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from diagnose.model.errors import ToolError
from diagnose.toolchain import tools

_ARCH_OPTION = re.compile(r"(-arch|--gpu-architecture|-code|--gpu-code|-gencode|--generate-code)(=.*)?")
_LINE_MARKER = re.compile(rb'^#(?:line)? \d+ "(.*)"', re.MULTILINE)
_DEBUG = {"-G", "--device-debug"}
# NVRTC has no such files, though it declares most of what kernels use from them by itself.
_HOST_HEADERS = {
    "alloca.h": "#define alloca(bytes) [](size_t n) { void* at; "
    'asm volatile("alloca.u64 %0, %1, 16; cvta.local.u64 %0, %0;" : "=l"(at) : "l"(n)); return at; }(bytes)\n',
    **dict.fromkeys(["cstdio", "stdio.h", "cstdlib", "stdlib.h", "cmath", "math.h", "cstddef", "stddef.h"], ""),
    **dict.fromkeys(["cassert", "assert.h"], "#ifdef NDEBUG\n#undef assert\n#define assert(e) ((void)0)\n#endif\n"),
    **dict.fromkeys(
        ["cstdint", "stdint.h"],
        "#include <cuda/std/cstdint>\n"
        + "".join(f"using cuda::std::{sign}int{bits}_t;\n" for sign in ("", "u") for bits in (8, 16, 32, 64, "ptr")),
    ),
}


class Build(NamedTuple):
    """How to compile one source file."""

    source: Path
    directory: Path
    flags: tuple[str, ...]
    arch: str
    nvcc: str = ""


def split_architectures(flags: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the architectures that nvcc flags name, and the other flags."""
    named, rest, words = list[str](), list[str](), iter(flags)
    for word in words:
        if option := _ARCH_OPTION.fullmatch(word):
            named.append(option[2] or next(words, ""))
        else:
            rest.append(word)
    text = " ".join(named)
    found = re.findall(r"sm_(\d+[af]?)", text) or re.findall(r"compute_(\d+[af]?)", text)
    return [f"sm_{arch}" for arch in dict.fromkeys(found)], rest


def compile_source(build: Build, seconds: float) -> bytes:
    return _run(build, "-cubin", _with_line_info(build.flags), seconds)


def compile_to_ptx(build: Build, seconds: float, extra_flags: Sequence[str] = ()) -> str:
    flags = _with_line_info([*build.flags, *extra_flags])
    return _run(build, "-ptx", flags, seconds).decode(errors="replace").rstrip("\0")


def preprocess(build: Build, seconds: float) -> str:
    """Return the text that the device compiler sees, with `# 12 "file"` line markers. NVRTC cannot give it."""
    return _run(build, "-E", build.flags, seconds).decode(errors="replace")


def files_read(build: Build, seconds: float) -> list[Path]:
    """Return the source and every header that it includes. NVRTC cannot tell."""
    markers = _LINE_MARKER.findall(_run(build, "-E", build.flags, seconds))
    paths = [build.directory / os.fsdecode(re.sub(rb"\\(.)", rb"\1", name)) for name in dict.fromkeys(markers)]
    return [path for path in paths if path.is_file()]  # not `<built-in>`, nor the stub


def uses_nvcc(build: Build) -> bool:
    names_host_compiler = any(flag.startswith(("-ccbin", "--compiler-bindir")) for flag in build.flags)
    return names_host_compiler or bool(shutil.which("gcc"))


def _with_line_info(flags: Sequence[str]) -> list[str]:
    return [*flags] if _DEBUG.intersection(flags) else ["-lineinfo", *flags]


def _run(build: Build, phase: str, flags: Sequence[str], seconds: float) -> bytes:
    if uses_nvcc(build):
        return _with_nvcc(build, phase, flags, seconds)
    if phase == "-E":
        raise ToolError("NVRTC cannot preprocess; install gcc, so that nvcc is used")
    return _with_nvrtc(build, phase, flags)


def _with_nvcc(build: Build, phase: str, flags: Sequence[str], seconds: float) -> bytes:
    nvcc = build.nvcc or tools.find("nvcc", users_first=True)
    target = f"-gencode=arch={build.arch.replace('sm', 'compute')},code={build.arch}"
    with tempfile.TemporaryDirectory(prefix="why-local-") as folder:
        output = Path(folder, "output")
        # nvcc hands its arguments to a shell, where a file's name could run as a command. A stub keeps it text.
        stub = Path(folder, "input.cu")
        if '"' in str(build.source) or "\n" in str(build.source):
            raise ToolError("nvcc cannot compile a file with a quote or a line break in its path")
        stub.write_bytes(b'#include "' + os.fsencode(build.source) + b'"\n')
        command = [nvcc, phase, "-w", target, *flags, str(stub), "-o", str(output)]
        tools.Process(command, cwd=build.directory, tmp=folder).finish(seconds)
        if not output.exists():
            raise ToolError("nvcc made no output with these flags")
        return output.read_bytes()


def _with_nvrtc(build: Build, phase: str, flags: Sequence[str]) -> bytes:
    from cuda.bindings import nvrtc

    folders = [build.source.parent, *(f for root in tools.wheel_folders("include") for f in (root, root / "cccl"))]
    flags = [f"-I{build.directory / flag[2:]}" if flag.startswith("-I") else flag for flag in flags]
    options = [os.fsencode(word) for word in (f"-arch={build.arch}", *flags, *(f"-I{f}" for f in folders))]
    headers = [text.encode() for text in _HOST_HEADERS.values()], [name.encode() for name in _HOST_HEADERS]
    text = build.source.read_text(encoding="utf-8-sig", errors="replace").encode()
    _, program = nvrtc.nvrtcCreateProgram(text, os.fsencode(build.source), len(_HOST_HEADERS), *headers)
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            problem = tools.complaint(log.rstrip(b"\0").decode(errors="replace"))
            raise ToolError(f"NVRTC failed (nvcc is used instead when gcc is installed): {problem}")
        if phase == "-ptx":
            ptx = bytes(nvrtc.nvrtcGetPTXSize(program)[1])
            nvrtc.nvrtcGetPTX(program, ptx)
            return ptx
        cubin = bytes(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, cubin)
        return cubin
    finally:
        nvrtc.nvrtcDestroyProgram(program)
