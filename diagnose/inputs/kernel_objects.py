"""Get the code out of a compiled kernel of cuda.core, Triton, Numba or CuPy, without importing any of them."""

import sys
from collections.abc import Iterator
from typing import Any

from diagnose.model.errors import InputError


def code_of(kernel: Any) -> list[bytes]:
    """Return each cubin (or, failing that, PTX) that the object holds."""
    packages = {kind.__module__.partition(".")[0] for kind in type(kernel).__mro__}
    for package, adapter in _ADAPTERS.items():
        if package in packages:
            try:
                found = [code.encode() if isinstance(code, str) else bytes(code) for code in adapter(kernel)]
            except AttributeError as error:
                raise InputError(f"cannot get code from this {type(kernel).__name__}: {error}") from error
            if not found:
                raise InputError(f"this {type(kernel).__name__} is not compiled yet; launch or compile it first")
            return found
    raise InputError(
        f"cannot diagnose a {type(kernel).__name__}: give a path, bytes, or a compiled kernel of cuda.core "
        "(its ObjectCode), Triton, Numba or CuPy"
    )


def _triton(kernel: Any) -> Iterator[bytes]:
    while hasattr(kernel, "fn") and not hasattr(kernel, "device_caches"):  # autotune and heuristics wrap the kernel
        kernel = kernel.fn
    if hasattr(kernel, "device_caches"):
        for cache, *_ in kernel.device_caches.values():
            yield from (compiled.asm["cubin"] for compiled in cache.values())
    else:
        yield kernel.asm["cubin"]


def _cuda(kernel: Any) -> Iterator[bytes | str]:
    yield kernel.code


def _numba(kernel: Any) -> Iterator[bytes]:
    for compiled in kernel.overloads.values() if hasattr(kernel, "overloads") else [kernel]:
        cubin = compiled.library.get_cubin()
        yield getattr(cubin, "code", cubin)


def _cupy(kernel: Any) -> Iterator[bytes]:
    """CuPy loads a cubin and drops its bytes, so its own compiler builds the same source again."""
    if kernel.code is None:
        raise InputError("this CuPy kernel was loaded from a file; diagnose that file")
    compiler = sys.modules["cupy.cuda.compiler"]
    options = (*sys.modules["cupy._core.core"].assemble_cupy_compiler_options(tuple(kernel.options)), "-ftz=true")
    if kernel.backend == "nvcc":
        yield compiler.compile_using_nvcc(kernel.code, options, code_type="cubin")
    else:
        code, _ = compiler.compile_using_nvrtc(
            kernel.code, options, name_expressions=getattr(kernel, "name_expressions", None)
        )
        yield code + b"\0"  # CuPy takes the last byte for the end of a string, and drops it


_ADAPTERS = {"triton": _triton, "numba": _numba, "numba_cuda": _numba, "cupy": _cupy, "cuda": _cuda}
