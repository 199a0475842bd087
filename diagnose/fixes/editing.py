"""What several source fixes write alike."""

import re
from collections.abc import Iterable

from diagnose.model.phrases import listed
from diagnose.source.cuda.structure.loops import Loop
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Edit, Span

_ATOM = re.compile(r"[\w.:]+(\[[^\[\]]*\])*|\([^()]*\)")


def operand(text: str) -> str:
    """Return an expression that can stand beside any operator."""
    return text if _ATOM.fullmatch(text) else f"({text})"


def lines_of(spans: Iterable[Span]) -> str:
    """Return `line 3`, or `lines 3 and 8`. Lines of several files are named with their file."""
    places = sorted({(span.path.name, span.line) for span in spans})
    if len({name for name, _ in places}) > 1:
        return listed([f"{name}:{line}" for name, line in places])
    numbers = listed([str(line) for _, line in places])
    return f"lines {numbers}" if len(places) > 1 else f"line {numbers}"


def loops_at(some: Iterable[Loop]) -> str:
    spans = [loop.span for loop in some]
    return f"the {'loops' if len(spans) > 1 else 'loop'} on {lines_of(spans)}"


def indent_step(program: Program, near: Span) -> str:
    """Return what the file indents a block by."""
    steps = re.findall(r"^([ \t]*)\S.*\{\s*\n\1([ \t]+)\S", program.files[near.path].code, re.MULTILINE)
    return str(min((step for _, step in steps), key=len, default="  "))


def unroll_pragma(program: Program, loop: Loop, factor: str = "") -> Edit:
    request = f"unroll {factor}".strip()
    start = loop.pragma or loop.span
    if start.text.startswith("#"):
        return start.replaced(f"#pragma {request}")
    file = program.files[start.path]
    has_own_line = start.opens_line and (loop.pragma is None or start.line < loop.span.line)
    if not has_own_line:
        return start.replaced(f'_Pragma("{request}")') if loop.pragma else start.prefixed(f'_Pragma("{request}") ')
    indent = start.indent if re.search(r"^[ \t]+#pragma unroll", file.kept, re.MULTILINE) else ""
    line_start = start.start - len(start.indent)
    if loop.pragma:
        return Edit(start.path, line_start, start.end, f"{indent}#pragma {request}")
    return Edit(start.path, line_start, line_start, f"{indent}#pragma {request}\n")


def full_unrolling(program: Program, some: Iterable[Loop]) -> tuple[Edit, ...]:
    return tuple(sorted(unroll_pragma(program, loop) for loop in some if loop.factor != ""))
