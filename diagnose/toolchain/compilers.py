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
    flags = [*build.flags] if _DEBUG.intersection(build.flags) else ["-lineinfo", *build.flags]
    names_host_compiler = any(flag.startswith(("-ccbin", "--compiler-bindir")) for flag in flags)
    if names_host_compiler or shutil.which("gcc"):
        return _with_nvcc(build, flags, seconds)
    return _with_nvrtc(build, flags)


def _with_nvcc(build: Build, flags: list[str], seconds: float) -> bytes:
    nvcc = build.nvcc or tools.find("nvcc", users_first=True)
    target = f"-gencode=arch={build.arch.replace('sm', 'compute')},code={build.arch}"
    with tempfile.TemporaryDirectory(prefix="why-local-") as folder:
        output = Path(folder, "output.cubin")
        # nvcc hands its arguments to a shell, where a file's name could run as a command. A stub keeps it text.
        stub = Path(folder, "input.cu")
        if '"' in str(build.source) or "\n" in str(build.source):
            raise ToolError("nvcc cannot compile a file with a quote or a line break in its path")
        stub.write_bytes(b'#include "' + os.fsencode(build.source) + b'"\n')
        command = [nvcc, "-cubin", "-w", target, *flags, str(stub), "-o", str(output)]
        tools.Process(command, cwd=build.directory, tmp=folder).finish(seconds)
        if not output.exists():
            raise ToolError("nvcc made no cubin with these flags")
        return output.read_bytes()


def _with_nvrtc(build: Build, flags: list[str]) -> bytes:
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
        cubin = bytes(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, cubin)
        return cubin
    finally:
        nvrtc.nvrtcDestroyProgram(program)
