"""Assemble PTX."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from diagnose.toolchain import architectures, tools

# Options come from binaries and compile databases, so only those that shape code are passed on: none writes a file.
_SWITCHES = re.compile(
    r"--?(c|compile-only|g|device-debug|lineinfo|generate-line-info|O\d|ewp|extensible-whole-program|astoolspatch"
    r"|dont-merge-basicblocks|no-bb-merge|return-at-end|ret-end|disable-optimizer-constants|disable-optimizer-consts"
    r"|preserve-relocs|override-directive-values)"
)
_SETTINGS = re.compile(
    r"--?(maxrregcount|O|opt-level|dlcm|dscm|flcm|fscm|(def|force)-(load|store)-cache|fmad|maxntid|minnctapersm"
    r"|register-usage-level|regUsageLevel|allow-expensive-optimizations|device-function-maxrregcount|func-maxrregcount"
    r"|position-independent-code|pic|Ofc|Ofast-compile|dopt|cloning)"
)


class Assembled(NamedTuple):
    cubin: bytes
    log: str


def code_options(words: Sequence[str]) -> list[str]:
    """Keep the ptxas options that change the code, each as one word."""
    kept = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, _ = word.partition("=")
        if _SWITCHES.fullmatch(word) or (equals and _SETTINGS.fullmatch(name)):
            kept.append(word)
        elif _SETTINGS.fullmatch(word) and following:
            kept.append(f"{word}={following}")
    return kept


def target_of(ptx: str) -> str | None:
    match = re.search(r"^\s*\.target\s+(sm_\d{2,3}[af]?)\b", ptx, re.MULTILINE)
    return match[1] if match else None


def architectures_for(target: str, wanted: tuple[str, ...]) -> list[str]:
    """Return what to assemble PTX of this target for: what `--arch` asks, else the target itself."""
    oldest = architectures.OLDEST_IN_CUDA_13
    if not wanted:
        return [target if architectures.number(target) >= oldest else f"sm_{oldest}"]
    return [target if architectures.selects((arch,), target) else arch for arch in wanted]


def matching(release: str) -> str:
    """Return the ptxas of the release that built a binary if it is on this machine, else the usual one."""
    same = (program for program in tools.installed("ptxas") if release and tools.release(program) == release)
    return next(same, None) or tools.find("ptxas")


def assemble(ptx: str, arch: str, options: Sequence[str], seconds: float, program: str = "") -> Assembled:
    with tempfile.TemporaryDirectory(prefix="why-local-") as folder:
        Path(folder, "input.ptx").write_text(ptx, encoding="utf-8")
        command = [program or tools.find("ptxas"), f"-arch={arch}", "-v", *options, "input.ptx", "-o", "output.cubin"]
        log = tools.Process(command, cwd=Path(folder), tmp=folder).finish(seconds)
        return Assembled(Path(folder, "output.cubin").read_bytes(), log)
