"""What a Python front end records of a cubin, which the cubin does not say itself."""

import functools
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from diagnose.cache import witness
from diagnose.inputs import limits

_TRITON_SETTINGS = ("num_warps", "num_stages", "num_ctas", "maxnreg")
_CONSTANTS = ".constants.json"  # which `why-local run` adds to a Triton cache
_WARP_SHARED = "_smem_bytes"


class TritonBuild(NamedTuple):
    metadata: Mapping[str, Any]
    stage: Callable[[str], str]  # the text of `ttir` or another stage; empty if it was not kept
    constants: Mapping[str, str] | None  # the `constexpr` arguments, of which Triton's cache has no record

    @property
    def options(self) -> dict[str, Any]:
        """Those that the user gave. The metadata's `num_warps` also counts the warps that specialisation added."""
        asked = re.search(r'"ttg\.num-warps" = (\d{1,2}) ', self.stage("ttgir"))
        return {**self.metadata, "num_warps": int(asked[1])} if asked else dict(self.metadata)

    @property
    def settings(self) -> dict[str, str]:
        options = self.options
        return {name: str(options[name]) for name in _TRITON_SETTINGS if options.get(name)}


class Record(NamedTuple):
    dynamic_shared: Mapping[str, int] = {}  # bytes a block, by symbol
    triton: TritonBuild | None = None
    source_text: str = ""  # of a kernel that was compiled from a string


def of_triton(build: TritonBuild) -> Record:
    return Record(_sizes({str(build.metadata.get("name")): build.metadata.get("shared")}), build)


def beside(path: Path) -> Record:
    """Read the records that Triton, Warp and CuPy keep next to a cubin."""
    if path.suffix not in (".cubin", ".ptx"):
        return Record()
    metadata = _json(path.with_suffix(".json"))
    if "num_warps" in metadata:
        constants_file = path.with_suffix(_CONSTANTS)
        constants = {name: str(value) for name, value in _json(constants_file).items()}
        stage = functools.partial(_stage, path)
        return of_triton(TritonBuild(metadata, stage, constants if constants_file.exists() else None))
    warp = _json(path.with_suffix("").with_suffix(".meta")) if path.name.startswith("wp_") else {}
    shared = {name.removesuffix(_WARP_SHARED): size for name, size in warp.items()}
    return Record(_sizes(shared), source_text=_text(path.with_name(f"{path.name}.cu")))


def _sizes(stated: Mapping[str, Any]) -> dict[str, int]:
    return {symbol: size for symbol, size in stated.items() if isinstance(size, int) and size > 0}


def _stage(cubin: Path, name: str) -> str:
    return _text(cubin.with_suffix(f".{name}"))


def _text(path: Path) -> str:
    try:
        is_readable = witness.is_file(path) and path.stat().st_size <= limits.SOURCE_BYTES
        return path.read_text(encoding="utf-8-sig", errors="replace") if is_readable else ""
    except OSError:
        return ""


def _json(path: Path) -> dict[str, Any]:
    """A file of that name may be anyone's, so one that is no record is no error."""
    try:
        content = json.loads(_text(path))
    except (ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}
