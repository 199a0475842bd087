"""Compile a kernel's Triton IR again, with other options, by the Triton that the user has."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from diagnose.toolchain import ptxas, tools

# The options come from a cache, so only those that shape code are passed on: none names a file.
_OPTIONS = (
    "num_warps",
    "num_ctas",
    "num_stages",
    "maxnreg",
    "ptx_version",
    "enable_fp_fusion",
    "enable_reflect_ftz",
    "sched4reg",
    "launch_pdl",
    "launch_cooperative_grid",
    "debug",
)
# A process of its own keeps Triton out of ours, and its cache out of the user's.
_PROGRAM = """
import json, os, pathlib, sys
os.environ["TRITON_CACHE_DIR"] = os.path.abspath("cache")
import triton
from triton.backends.compiler import GPUTarget
target = GPUTarget("cuda", int(sys.argv[1]), 32)
kernel = triton.compile("kernel.ttir", target=target, options=json.loads(sys.argv[2]))
pathlib.Path("kernel.cubin").write_bytes(kernel.asm["cubin"])
pathlib.Path("shared").write_text(str(kernel.metadata.shared))
"""


class Compiled(NamedTuple):
    cubin: bytes
    dynamic_shared: int


def compile_ir(ttir: str, capability: int, given: Mapping[str, Any], python: str, seconds: float) -> Compiled:
    options = {name: given[name] for name in _OPTIONS if name in given}
    if given.get("ptx_options"):
        options["ptx_options"] = " ".join(ptxas.code_options(str(given["ptx_options"]).split()))
    with tempfile.TemporaryDirectory(prefix="why-local-") as folder:
        Path(folder, "kernel.ttir").write_text(ttir, encoding="utf-8")
        command = [python, "-W", "ignore", "-c", _PROGRAM, str(capability), json.dumps(options)]
        tools.Process(command, cwd=Path(folder), tmp=folder).finish(seconds)
        return Compiled(Path(folder, "kernel.cubin").read_bytes(), int(Path(folder, "shared").read_text()))
