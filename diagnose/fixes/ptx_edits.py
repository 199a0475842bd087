"""Changes to PTX text. Each returns the whole module."""

import re

from diagnose.binary import ptx
from diagnose.binary.ptx import PtxFunction
from diagnose.model.evidence import Check

CALLEE_OF: dict[Check, str] = {"assert": "__assertfail", "printf": "vprintf"}
_LIMITS = ("maxnreg", "minnctapersm", "maxntid", "reqntid")
_ROLE_BUDGET = re.compile(r"(setmaxnreg\.\w+\.sync\.aligned\.u32\s+)(\d+)")


def alone(function: PtxFunction) -> PtxFunction:
    """Empty the module's other kernels, which ptxas would read and, for separate compilation, assemble too."""
    if ".debug_info" in function.text:  # which refers to labels in all the code
        return function
    before = _with_empty_kernels(function.text[: function.start])
    after = _with_empty_kernels(function.text[function.end :])
    shift = len(before) - function.start
    text = before + function.text[function.start : function.end] + after
    return function._replace(text=text, start=len(before), body=function.body + shift, end=function.end + shift)


def _with_empty_kernels(text: str) -> str:
    parts = []
    done = 0
    for head in re.finditer(r"\.entry\b[^{;]*\{", text):
        if end := ptx.end_of_block(text, head.end() - 1):
            parts += [text[done : head.end()], " ret; }"]
            done = end
    return "".join([*parts, text[done:]])


def without_calls(function: PtxFunction, kinds: list[Check], replacement: str = "") -> str:
    """Take out each call of these kinds. The load of printf's result has to go with it."""
    callees = "|".join(CALLEE_OF[kind] for kind in kinds)
    call = re.compile(
        rf"(@!?%\w+\s+)?call(?:\.uni)?\s+(?:\(\s*(\w+)\s*\)\s*,\s*)?(?:{callees})\s*,\s*\([^)]*\)\s*;"
        r"(?:\s*ld\.param\.\w+\s+(%\w+)\s*,\s*\[\2[^\]]*\]\s*;)?"
    )

    def replace(match: re.Match[str]) -> str:
        result = f"mov.b32 {match[3]}, 0;" if match[3] else ""
        return (f"{match[1] or ''}{replacement}" if replacement else "") + result

    return call.sub(replace, function.text)


def with_limits(function: PtxFunction, **limits: int | None) -> str:
    """Set the directives that are given a number, and drop those that are given None."""
    head = function.text[function.start : function.body]
    for name, value in limits.items():
        head = re.sub(rf"\.{name}\s+\d+(\s*,\s*\d+)*", "", head) + (f"\n.{name} {value}\n" if value else "")
    return function.text[: function.start] + head + function.text[function.body :]


def without_limits(function: PtxFunction) -> str:
    return with_limits(function, **dict.fromkeys(_LIMITS))


def with_shared_spilling(function: PtxFunction) -> str:
    return f'{function.text[: function.body + 1]}\n.pragma "enable_smem_spilling";{function.text[function.body + 1 :]}'


def role_budgets(function: PtxFunction) -> list[int]:
    return sorted({int(match[2]) for match in _ROLE_BUDGET.finditer(function.text, function.body, function.end)})


def with_role_budgets(function: PtxFunction, budgets: dict[int, int]) -> str:
    body = _ROLE_BUDGET.sub(lambda m: f"{m[1]}{budgets[int(m[2])]}", function.text[function.body : function.end])
    return function.text[: function.body] + body + function.text[function.end :]
