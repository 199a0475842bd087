"""Runs inside the user's Python, as its `sitecustomize`, and keeps each kernel that a framework compiles.

Environment variables move the caches. These hooks do what no variable can: turn line info on in Numba, Warp and CuPy,
record Triton's `constexpr` values, and follow a program that chooses its own folders. That Python may be older than
ours and need not have this package, so only the standard library is imported. No framework is imported either: each
is patched when the program imports it.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.machinery
import importlib.util
import inspect
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

FOLDER_VARIABLE = "WHY_LOCAL_CAPTURE"
KERNELS = "kernels"
COPIES = "copies"
TRITON_PYTHON = "triton-python"
_LONGEST_NAME = 100


def triton_constants(source: Any) -> dict[str, str]:
    """Return the `constexpr` arguments of a Triton `ASTSource`. From Triton 3.3 they are keyed by position."""
    named = {}
    for key, value in getattr(source, "constants", {}).items():
        if isinstance(key, str):
            named[key] = str(value)
        elif len(key) == 1:
            named[source.fn.arg_names[key[0]]] = str(getattr(value, "value", value))
    return named


def _folder() -> Path:
    return Path(os.environ[FOLDER_VARIABLE])


@contextlib.contextmanager
def _harmless() -> Iterator[None]:
    """A framework that has changed must not break the user's program."""
    try:
        yield
    except Exception as error:
        print(f"why-local: some kernels may be missing from the report: {error!r}", file=sys.stderr)


def _keep(name: str, suffix: str, code: bytes) -> None:
    path = _folder() / KERNELS / COPIES / f"{name[:_LONGEST_NAME]}-{hashlib.sha256(code).hexdigest()[:8]}{suffix}"
    path.write_bytes(code)


def _wrap(
    owner: Any,
    name: str,
    before: Callable[[dict[str, Any]], None] | None = None,
    after: Callable[[dict[str, Any], Any], None] | None = None,
) -> None:
    """`before` may change the call's arguments, which it gets by name. `after` gets them and the result."""
    original = getattr(owner, name)
    signature = inspect.signature(original)

    @functools.wraps(original)
    def wrapper(*positional: Any, **keywords: Any) -> Any:
        call = signature.bind(*positional, **keywords)
        if before:
            with _harmless():
                before(call.arguments)
        result = original(*call.args, **call.kwargs)
        if after:
            with _harmless():
                after(call.arguments, result)
        return result

    setattr(owner, name, wrapper)


def _triton(module: ModuleType) -> None:
    def keep(arguments: dict[str, Any], _: None) -> None:
        files = [Path(path) for path in arguments["metadata_group"].values()]
        entry = _folder() / KERNELS / "triton" / files[0].parent.name
        entry.mkdir(parents=True, exist_ok=True)
        for file in files:
            if not (entry / file.name).exists():
                shutil.copy(file, entry)
        constants = json.dumps(triton_constants(arguments["src"]))
        (entry / f"{files[0].stem}.constants.json").write_text(constants, encoding="utf-8")
        (_folder() / TRITON_PYTHON).write_bytes(os.fsencode(sys.executable))

    _wrap(module.CompiledKernel, "__init__", after=keep)


def _cute(module: ModuleType) -> None:
    """CuTe names a dump after the function and its argument types, so one configuration overwrites another."""

    def keep(arguments: dict[str, Any], _: None) -> None:
        cubin = arguments["self"].CUBIN
        if isinstance(cubin, bytes):
            _keep("cute", ".cubin", cubin)

    _wrap(module.JitFunctionArtifacts, "__post_init__", after=keep)


def _ask_numba_for_lines(options: dict[str, Any]) -> None:
    if not options.get("debug"):  # a debug build has them, and Numba warns of both together
        options["lineinfo"] = True


def _numba_dispatcher(module: ModuleType) -> None:
    _wrap(module.CUDADispatcher, "__init__", before=lambda arguments: _ask_numba_for_lines(arguments["targetoptions"]))


def _numba_codegen(module: ModuleType) -> None:
    def keep(_: dict[str, Any], cubin: Any) -> None:
        _keep("numba", ".cubin", bytes(getattr(cubin, "code", cubin)))

    _wrap(module.CUDACodeLibrary, "get_cubin", after=keep)


def _numba_compiler(module: ModuleType) -> None:
    def keep(arguments: dict[str, Any], result: tuple[Any, Any]) -> None:
        code, _ = result
        if isinstance(code, str):
            _keep(arguments["pyfunc"].__name__, ".ptx", code.encode())

    _wrap(module, "compile", before=_ask_numba_for_lines, after=keep)


def _warp_config(module: Any) -> None:
    module.lineinfo = True
    module.cuda_output = "cubin"  # or the driver would assemble the PTX, out of sight


def _warp_build(module: ModuleType) -> None:
    def keep(arguments: dict[str, Any], _: None) -> None:
        output = Path(arguments["output_path"])
        _keep(output.name.partition(".")[0], output.suffix, output.read_bytes())

    _wrap(module, "build_cuda", after=keep)


def _cupy(module: ModuleType) -> None:
    def ask_for_lines(arguments: dict[str, Any]) -> None:
        if not {"-lineinfo", "--generate-line-info"} & set(arguments["options"]):
            arguments["options"] = (*arguments["options"], "--generate-line-info")

    _wrap(module, "_compile_with_cache_cuda", before=ask_for_lines)


_PATCHES: dict[str, Callable[[ModuleType], None]] = {
    "triton.compiler.compiler": _triton,
    "cutlass.base_dsl.jit_executor": _cute,
    "numba.cuda.dispatcher": _numba_dispatcher,
    "numba.cuda.codegen": _numba_codegen,
    "numba.cuda.compiler": _numba_compiler,
    "warp.config": _warp_config,
    "warp._src.build": _warp_build,
    "cupy.cuda.compiler": _cupy,
}


class _PatchingFinder:
    """Lets the other finders find a module, and patches it once it has run."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in _PATCHES:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _PatchingLoader(spec.loader.name, spec.loader.path)
        return spec


class _PatchingLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        with _harmless():
            _PATCHES[self.name](module)


def _run_hidden_sitecustomize() -> None:
    """This file hides any `sitecustomize` that the user's Python has."""
    rest = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", rest)
    if spec and spec.loader:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


if __name__ == "sitecustomize":
    if FOLDER_VARIABLE in os.environ:
        sys.meta_path.insert(0, _PatchingFinder())
    _run_hidden_sitecustomize()
