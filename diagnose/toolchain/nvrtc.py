"""Compile with NVRTC, where nvcc has no host compiler to work with."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from diagnose.model.errors import ToolError
from diagnose.toolchain import nvcc_flags, tools
from diagnose.toolchain.build import Build, Output

NAME = "NVRTC (used since gcc is not installed)"
_PROGRAM = Path(__file__).with_name("nvrtc_program.py")
# With no host code, these have nothing to act on.
_FOR_HOST_CODE = nvcc_flags.LEAVE_CODE_ALONE - {"-lineinfo"} | {
    "-O",
    "-Xcompiler",
    "-extended-lambda",
    "-expt-extended-lambda",
    "-allow-unsupported-compiler",
    "-default-stream",
    "-noeh",
    "-stdlib",
    "-static-global-template-stub",
    "-device-entity-has-hidden-visibility",
}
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


def command(build: Build, kind: Output, output: Path) -> list[str]:
    if kind is Output.PREPROCESSED:
        raise ToolError("NVRTC cannot preprocess; install gcc, so that nvcc is used")
    folders = [build.source.parent]
    for root in tools.wheel_folders("include"):
        folders += [root, root / "cccl"]
    arch = build.compiled_as if kind is Output.PTX else build.arch
    request = {
        "source": str(build.source),
        "headers": _HOST_HEADERS,
        "options": [f"-arch={arch}", *_translated(build), *(f"-I{folder}" for folder in folders)],
        "kind": kind.value,
        "output": str(output),
    }
    path = output.with_name("request.json")
    path.write_text(json.dumps(request))
    return [sys.executable, "-P", str(_PROGRAM), str(path)]


def _translated(build: Build) -> Iterator[str]:
    """NVRTC refuses by name any flag that it does not know, so none is lost in silence."""
    for flag in nvcc_flags.parse(build.flags):
        if flag.name in ("-I", "-isystem"):
            yield from (f"-I{folder}" for folder in flag.items)
        elif flag.name in ("-D", "-U", "-include", "-Xptxas"):
            yield from (flag._replace(value=item).word for item in flag.items)
        elif flag.name == "-expt-relaxed-constexpr":
            yield "-default-device"
        elif flag.name not in _FOR_HOST_CODE:
            yield flag.word
