"""What a caller can ask of a diagnosis."""

from pathlib import Path
from typing import NamedTuple


class Options(NamedTuple):
    archs: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    compiler_flags: tuple[str, ...] = ()
    compile_commands: Path | None = None
    checkout: Path | None = None  # a folder from which no compiler is run, though it may be no repository
    source_roots: tuple[Path, ...] = ()
    libraries: tuple[str, ...] = ()  # patterns of files that are not the user's; after `!`, of those that are
    nvdisasm: str = ""
    ptxas: str = ""  # for trials, in place of the one that seems to have built the code
    triton_python: str = ""  # the interpreter whose Triton compiles trials, if not this one
    accepted_code: tuple[str, ...] = ()  # hashes of functions to list, but not to diagnose
    cache: bool = False  # reuse what earlier runs worked out
    jobs: int = 1
    timeout: float = 600.0  # for one run of a compiler or of nvdisasm
    unsafe_fixes: bool = False  # a patch may hold edits that can change what the program does
    verify_timeout: float = 120.0  # for all experiments together
    shows_code: bool = False  # a view of the code follows, so what was parsed is worth keeping
