"""Compile CUDA source with line info: by clang where the project does, else by nvcc, or by NVRTC if gcc is absent."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from diagnose.cache import keys, store, witness
from diagnose.model.errors import ToolError
from diagnose.toolchain import nvrtc, preprocessed, tools
from diagnose.toolchain.build import Build as Build
from diagnose.toolchain.build import Output
from diagnose.toolchain.preprocessed import Preprocessed

_OPTIONS_FILE = re.compile(r"options-file|-optf|(^|[=,])@")  # what it holds would not be in the key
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


def uses_nvcc(build: Build) -> bool:
    names_host_compiler = any(flag.startswith(("-ccbin", "--compiler-bindir")) for flag in build.flags)
    return not build.clang and (names_host_compiler or bool(shutil.which("gcc")))


def _run(build: Build, kind: Output, seconds: float) -> bytes:
    with tempfile.TemporaryDirectory(prefix="why-local-") as folder:
        if kind is not Output.PREPROCESSED and _can_be_reused(build):
            return _reused_or_compiled(build, kind, Path(folder), seconds)
        witness.doubt()  # nobody knows which files it reads
        return _compiled(build, kind, Path(folder), seconds)


def _can_be_reused(build: Build) -> bool:
    can_preprocess = bool(build.clang) or uses_nvcc(build)
    return build.cache and can_preprocess and not any(_OPTIONS_FILE.search(flag) for flag in build.flags)


def _reused_or_compiled(build: Build, kind: Output, folder: Path, seconds: float) -> bytes:
    """An entry is the digest of the text that was last compiled this way, and then what came of it."""
    started = time.time()
    compilers = tools.identity("nvcc", build.clang or build.nvcc), tools.identity("ptxas")
    key = keys.of(keys.installation(), compilers, build.mirror.hidden_in(ascii(build).encode()), kind)
    if entry := store.load(key):
        text = _preprocessed(build, folder, seconds)
        if entry.startswith(text.digest):
            _note_files(text, started)
            return build.mirror.restored_in(entry.removeprefix(text.digest))
    # nvcc can leave us the text that it compiled, so a first run is no slower for the cache.
    keeping = build if build.clang else build._replace(flags=(*build.flags, "--keep", f"--keep-dir={folder}"))
    output = _compiled(keeping, kind, folder, seconds)
    kept = folder / "input.cpp1.ii"
    if kept.exists():
        text = preprocessed.summary(build, kept.read_bytes(), folder)
    else:
        text = _preprocessed(build, folder, seconds)
    if _note_files(text, started):
        store.save(key, text.digest + build.mirror.hidden_in(output))
        store.trim({key})
    return output


def _preprocessed(build: Build, folder: Path, seconds: float) -> Preprocessed:
    return preprocessed.summary(build, _compiled(build, Output.PREPROCESSED, folder, seconds), folder)


def _note_files(text: Preprocessed, started: float) -> bool:
    """Tell the cache of diagnoses what was read, and say whether all of it stayed as it was meanwhile."""
    for path in text.files:
        witness.note(path)
    try:
        is_steady = all(path.stat().st_ctime <= started for path in text.files)
    except OSError:
        is_steady = False
    if not is_steady:
        witness.doubt()
    return is_steady


def _compiled(build: Build, kind: Output, folder: Path, seconds: float) -> bytes:
    output = folder / kind.value
    if build.clang:
        name = "clang"
        command = _clang_command(build, kind, output)
    elif uses_nvcc(build):
        name = "nvcc"
        command = _nvcc_command(_with_line_info(build), kind, output)
    else:
        name = nvrtc.NAME
        command = nvrtc.command(_with_line_info(build), kind, output)
    tools.Process(command, name=name, cwd=build.directory, tmp=str(folder)).finish(seconds)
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
