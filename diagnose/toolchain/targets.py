"""The GPUs that a command line compiles for."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from diagnose.model.errors import InputError, ToolError
from diagnose.toolchain import architectures, tools
from diagnose.toolchain.nvcc_flags import Flag

_NAMED = re.compile(r"\b(sm|compute|lto)_(\d+[af]?)\b")
_QUERY_SECONDS = 20


class Target(NamedTuple):
    arch: str
    virtual_arch: str = ""  # what the source is compiled as, where that is not `arch`'s own


def named_by(flags: Iterable[Flag], nvcc: str = "") -> list[Target]:
    """Return the GPUs that `-arch`, `-code` and `-gencode` make code for, else those they make PTX or LTO IR for."""
    groups: list[str] = []
    loose: list[Flag] = []
    for flag in flags:
        if flag.name == "-gencode":
            groups.append(flag.value or "")
        elif flag.value in ("all", "all-major", "native"):
            groups += _stood_for_by(flag.value, nvcc)
        elif flag.name == "-arch":
            loose = [*(kept for kept in loose if kept.name != "-arch"), flag]  # the last one counts
        else:
            loose.append(flag)
    if loose:
        groups.append(" ".join(flag.word for flag in sorted(loose)))

    real = []
    portable = []
    for group in groups:
        named = _NAMED.findall(group)
        if not named:
            raise InputError(f"`{group}` names no architecture")
        compiled_as = named[0][1]
        portable.append(Target(f"sm_{compiled_as}"))
        for kind, number in named:
            if kind == "sm":
                real.append(Target(f"sm_{number}", "" if number == compiled_as else f"compute_{compiled_as}"))
    return list(dict.fromkeys(real or portable))


def _stood_for_by(shorthand: str, nvcc: str) -> list[str]:
    if shorthand == "native":
        return _of_this_machine()
    listed = tools.Process([nvcc or tools.find("nvcc", users_first=True), "--list-gpu-code"]).finish(_QUERY_SECONDS)
    oldest, *others = sorted(listed.split(), key=architectures.number)
    return [oldest, *(arch for arch in others if shorthand == "all" or arch.endswith("0"))]


def _of_this_machine() -> list[str]:
    try:
        answer = tools.Process([tools.find("__nvcc_device_query", users_first=True)]).finish(_QUERY_SECONDS)
    except ToolError:
        answer = ""
    if not re.fullmatch(r"[\d,]+", answer.strip()):
        raise InputError("`-arch=native` finds no GPU on this machine; name one with --arch")
    return [f"sm_{number}" for number in answer.strip().split(",")]
