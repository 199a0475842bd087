"""Assemble PTX."""

import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from diagnose.toolchain import architectures, tools

# Options come from binaries and compile databases, so only those that shape code are passed on: none writes a file.
_SWITCHES = re.compile(
    r"--?(c|compile-only|g|device-debug|lineinfo|generate-line-info|O\d|ewp|extensible-whole-program|astoolspatch"
    r"|dont-merge-basicblocks|no-bb-merge|return-at-end|ret-end|disable-optimizer-constants|disable-optimizer-consts"
    r"|preserve-relocs|override-directive-values|sp-bounds-check|opt-fp-atomics|optimize-float-atomics"
    r"|legacy-bar-warp-wide-behavior|make-errors-visible-at-exit|g(no)?-[a-z-]+-access-check|compile-as-tools-patch)"
)
_SETTINGS = re.compile(
    r"--?(maxrregcount|O|opt-level|dlcm|dscm|flcm|fscm|(def|force)-(load|store)-cache|fmad|maxntid|minnctapersm"
    r"|register-usage-level|regUsageLevel|allow-expensive-optimizations|device-function-maxrregcount|func-maxrregcount"
    r"|position-independent-code|pic|Ofc|Ofast-compile|dopt|cloning|device-stack-protector|enable-func-clone-sc"
    r"|sanitize|regAllocOptLevel)"
)
_OTHER_SWITCHES = re.compile(r"--?(v2?|verbose2?|w|disable-warnings|Werror|warn[\w-]+|suppress-[\w-]+|m64|jobserver)")
_OTHER_SETTINGS = re.compile(r"--?(o|output-file|arch|gpu-name|m|machine|split-compile)")
_TARGET = re.compile(r"^\s*\.target\s+(sm_\d{2,3}[af]?)\b", re.MULTILINE)
_TRITON_TOOLS = "triton/backends/nvidia/bin"
_TRITON_OPTIONS = ("--regAllocOptLevel=2",)  # recent releases pass this, and a cubin does not record it


class Assembled(NamedTuple):
    cubin: bytes
    log: str


def _options(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each option's name, and the option as one word."""
    remaining = iter(words)
    for word in remaining:
        name, equals, _ = word.partition("=")
        takes_value = _SETTINGS.fullmatch(name) or _OTHER_SETTINGS.fullmatch(name)
        yield name, f"{word}={next(remaining, '')}" if takes_value and not equals else word


class Setup(NamedTuple):
    program: str
    options: tuple[str, ...] = ()


def code_options(words: Sequence[str]) -> list[str]:
    """Keep the ptxas options that change the code, each as one word."""
    return [word for name, word in _options(words) if _SWITCHES.fullmatch(word) or _SETTINGS.fullmatch(name)]


def unknown_options(words: Sequence[str]) -> list[str]:
    known = (_SWITCHES, _SETTINGS, _OTHER_SWITCHES, _OTHER_SETTINGS)
    return [word for name, word in _options(words) if not any(kind.fullmatch(name) for kind in known)]


def target_of(ptx: str) -> str | None:
    match = _TARGET.search(ptx)
    return match[1] if match else None


def architectures_for(target: str, wanted: tuple[str, ...]) -> list[str]:
    """Return what to assemble PTX of this target for: what `--arch` asks, else the target itself."""
    oldest = architectures.OLDEST_IN_CUDA_13
    if not wanted:
        return [target if architectures.number(target) >= oldest else f"sm_{oldest}"]
    archs = []
    for arch in wanted:
        if architectures.number(arch) == architectures.number(target) and target[-1] in "af":
            archs.append(target)
        elif architectures.runs_ptx(arch, target):
            archs.append(arch)
    return archs or [target]  # which --arch then leaves out, as it does a cubin for another GPU


def matching(release: str) -> str:
    """Return the ptxas of the release that built a binary if it is on this machine, else the usual one."""
    same = (program for program in tools.installed("ptxas") if release and tools.release(program) == release)
    return next(same, None) or tools.find("ptxas")


def setups(release: str, chosen: str, *, may_be_tritons: bool) -> list[Setup]:
    """Return the ways in which a binary may have been assembled, the likeliest first."""
    if not may_be_tritons:
        return [Setup(chosen or matching(release))]
    shipped = (str(path) for entry in sys.path for path in sorted(Path(entry, _TRITON_TOOLS).glob("ptxas*")))
    program = chosen or next((path for path in shipped if tools.release(path) == release), None) or matching(release)
    return [Setup(program, _TRITON_OPTIONS), Setup(program)]


def assemble(ptx: str, arch: str, options: Sequence[str], seconds: float, program: str = "") -> Assembled:
    with tempfile.TemporaryDirectory(prefix="why-local-") as folder:
        Path(folder, "input.ptx").write_text(ptx, encoding="utf-8")
        command = [program or tools.find("ptxas"), f"-arch={arch}", "-v", *options, "input.ptx", "-o", "output.cubin"]
        log = tools.Process(command, cwd=Path(folder), tmp=folder).finish(seconds)
        return Assembled(Path(folder, "output.cubin").read_bytes(), log)
