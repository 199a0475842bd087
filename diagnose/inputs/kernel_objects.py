"""Get the code out of a kernel object of a Python framework, without importing any of them."""

import linecache
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from diagnose.inputs import caches, capture_hooks, records
from diagnose.inputs.records import Record, TritonBuild
from diagnose.model.errors import InputError
from diagnose.toolchain import architectures, tools

FRAMEWORKS = "cuda.core, Triton, CuTe DSL, Numba, Warp or CuPy"
_USE_RUN = "run the program under `why-local run`"
_MLIR_BINARY = re.compile(r'"((?:P\\EDU\\BA|\\7FELF)[^"]*)"')  # a fatbin or a cubin
_MLIR_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|\\)")


class Compiled(NamedTuple):
    code: bytes  # a cubin, a fatbin or PTX
    record: Record = Record()
    kernel: str = ""  # a pattern, if the code holds other kernels besides the object's


def code_of(kernel: Any, archs: tuple[str, ...]) -> list[Compiled]:
    """`archs` are the targets for a framework that keeps no code, and has to compile it again."""
    kind = type(kernel).__name__
    adapter = _adapter_for(kernel)
    if adapter is None:
        raise InputError(
            f"cannot diagnose a {kind}: give a path, bytes, CUDA or PTX text, or a compiled kernel of {FRAMEWORKS}"
        )
    try:
        found = list(adapter(kernel, archs))
    except InputError:
        raise
    except Exception as error:  # each framework has errors of its own
        raise InputError(f"cannot get code from this {kind}: {tools.complaint(str(error)) or repr(error)}") from error
    if not found:
        raise InputError(f"this {kind} is not compiled yet; launch or compile it first")
    return found


def _adapter_for(kernel: Any) -> Callable[[Any, tuple[str, ...]], Iterator[Compiled]] | None:
    if isinstance(kernel, ModuleType):
        return _warp if _has_warp_kernels(kernel) else None
    modules = [f"{kind.__module__}." for kind in type(kernel).__mro__]
    for package, adapter in _ADAPTERS.items():
        if any(module.startswith(f"{package}.") for module in modules):
            return adapter
    return None


def _triton(kernel: Any, _: tuple[str, ...]) -> Iterator[Compiled]:
    for compiled in _triton_configurations(kernel):
        stages = {name: text for name, text in compiled.asm.items() if isinstance(text, str)}
        constants = capture_hooks.triton_constants(compiled.src)
        build = TritonBuild(compiled.metadata._asdict(), _Stages(stages), constants)
        function = getattr(getattr(compiled.src, "fn", None), "fn", None)  # a kernel can also be compiled from IR
        yield Compiled(compiled.asm["cubin"], records.of_triton(build)._replace(source_text=_cell_of(function)))


def _cell_of(function: Any) -> str:
    """A notebook's cell has a file name, but only `linecache` has its text."""
    name = function.__code__.co_filename if function else ""
    return "" if os.path.exists(name) else "".join(linecache.getlines(name))


@dataclass(frozen=True)
class _Stages:
    texts: dict[str, str]

    def __call__(self, name: str) -> str:
        return self.texts.get(name, "")


def _triton_configurations(kernel: Any) -> list[Any]:
    if hasattr(kernel, "asm"):
        return [kernel]
    if hasattr(kernel, "device_caches"):
        return [compiled for cache, *_ in kernel.device_caches.values() for compiled in cache.values()]
    if isinstance(getattr(kernel, "cache", None), dict) and not hasattr(kernel, "configs"):  # up to Triton 3.2
        return [compiled for cache in kernel.cache.values() for compiled in cache.values()]
    return _triton_configurations(kernel.fn)  # autotune and heuristics wrap the kernel


def _cuda_core(kernel: Any, _: tuple[str, ...]) -> Iterator[Compiled]:
    if not hasattr(kernel, "code"):
        raise InputError(f"a {type(kernel).__name__} holds no code; give the ObjectCode that `Program.compile` returns")
    is_path = isinstance(kernel.code, str | os.PathLike)
    yield Compiled(Path(kernel.code).read_bytes() if is_path else bytes(kernel.code))


def _cutile(kernel: Any, _: tuple[str, ...]) -> Iterator[Compiled]:
    raise InputError(f"a cuTile kernel does not give out its code; {_USE_RUN}, or diagnose cuTile's `cache.db`")


def _numba(kernel: Any, _: tuple[str, ...]) -> Iterator[Compiled]:
    for compiled in kernel.overloads.values() if hasattr(kernel, "overloads") else [kernel]:
        cubin = compiled.library.get_cubin()
        yield Compiled(bytes(getattr(cubin, "code", cubin)), Record(source_text=_cell_of(kernel.py_func)))


def _cute(kernel: Any, _: tuple[str, ...]) -> Iterator[Compiled]:
    """What `cute.compile` returns holds the binary as a string constant of its MLIR module."""
    for escaped in _MLIR_BINARY.findall(str(kernel.ir_module)):
        yield Compiled(_MLIR_ESCAPE.sub(_unescaped, escaped.encode()))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return escape[1] if escape[1] == b"\\" else bytes.fromhex(escape[1].decode())


def _has_warp_kernels(module: ModuleType) -> bool:
    warp = sys.modules.get("warp")
    return warp is not None and any(isinstance(member, warp.Kernel) for member in vars(module).values())


def _warp(kernel: Any, archs: tuple[str, ...]) -> Iterator[Compiled]:
    """Warp hands its code to the driver, so its own compiler builds the module again, with line info."""
    warp = sys.modules["warp"]
    if isinstance(kernel, warp.Function):
        raise InputError("a `wp.func` has no code of its own; give a kernel that calls it")
    warp.init()
    module = warp.get_module(kernel.__name__) if isinstance(kernel, ModuleType) else getattr(kernel, "module", kernel)
    pattern = f"{kernel.key}_{'?' * 8}_cuda_kernel_" if isinstance(kernel, warp.Kernel) else ""
    own_arch = warp.get_cuda_device().arch if warp.is_cuda_available() else architectures.number(architectures.DEFAULT)
    # A tile kernel is compiled for each block size that it is launched with.
    for block_dim in sorted({size for context, size in module.execs if context}) or [module.options["block_dim"]]:
        options = module.resolve_options(warp.config, block_dim=block_dim) | {"lineinfo": True}
        for arch in [architectures.number(arch) for arch in archs] or [own_arch]:
            with tempfile.TemporaryDirectory(prefix="why-local-") as folder:
                module._compile(output_dir=Path(folder, "built"), output_arch=arch, use_ptx=False, options=options)
                for path in Path(folder, "built").glob("*.cubin"):
                    yield Compiled(path.read_bytes(), records.beside(path), pattern)


def _cupy(kernel: Any, archs: tuple[str, ...]) -> Iterator[Compiled]:
    """CuPy loads a cubin and drops its bytes, so its own compiler builds the source again, with line info."""
    if not hasattr(kernel, "backend"):
        raise InputError(f"of CuPy's kernels, only a RawKernel or RawModule has one source; {_USE_RUN}")
    if kernel.code is None:
        yield Compiled(Path(kernel.file_path).read_bytes())
        return
    compiler = sys.modules["cupy.cuda.compiler"]
    options = _cupy_options(kernel)
    for arch in [arch.removeprefix("sm_") for arch in archs] or [_cupy_arch()]:
        if kernel.backend == "nvcc":
            code = compiler.compile_using_nvcc(kernel.code, options, arch, code_type="cubin")
        else:
            # `compile_using_nvrtc` does the same, but asks for a GPU first.
            names = getattr(kernel, "name_expressions", None)
            program = compiler._NVRTCProgram(kernel.code, "kern.cu", name_expressions=names, method="cubin")
            code, _ = program.compile((*options, f"-arch=sm_{arch}", "--device-as-default-execution-space"))
            code = caches.restored_nvrtc_output(code)
        yield Compiled(code, Record(source_text=kernel.code))


def _cupy_options(kernel: Any) -> tuple[str, ...]:
    core = sys.modules["cupy._core.core"]
    options = core.assemble_cupy_compiler_options(tuple(kernel.options))
    if hasattr(core, "add_cupy_include_dirs"):  # from CuPy 14.3
        options = core.add_cupy_include_dirs(core.add_runtime_include_dirs(options))
    return (*options, "-ftz=true", "--generate-line-info")


def _cupy_arch() -> str:
    cuda = sys.modules["cupy.cuda"]
    try:
        return str(cuda.Device().compute_capability)
    except cuda.runtime.CUDARuntimeError:  # there is no GPU
        return architectures.DEFAULT.removeprefix("sm_")


_ADAPTERS = {
    "triton": _triton,
    "cutlass": _cute,
    "numba": _numba,
    "numba_cuda": _numba,
    "warp": _warp,
    "cupy": _cupy,
    "cuda.tile": _cutile,
    "cuda.core": _cuda_core,
}
