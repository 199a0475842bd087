"""Tell whether source files still match the binary. A cubin records no checksum, so the lines have to fit."""

import itertools

from diagnose.analysis.code import AnalysedCode
from diagnose.model import names
from diagnose.source.sources import SourceFile, Sources


def check(code: AnalysedCode, sources: Sources) -> None:
    """Add to `sources.stale` each file that cannot have produced this function's line records."""
    if sources.main:  # it was compiled just now
        return
    positions = set(code.section.positions)
    for recorded, line in {place for position in positions for place in position}:
        source = sources.file(recorded)
        # Triton gives the lines of libdevice's own source to the user's file.
        if source and line and not source.is_python and not source.holds_code(line):
            sources.stale.add(recorded)
    if opening := code.section.positions[0]:
        recorded, line = opening[-1]
        source = None if sources.is_library(recorded) else sources.file(recorded)
        if source and not (
            _python_fits(code, source, line) if source.is_python else _fits(code, source, recorded, line)
        ):
            sources.stale.add(recorded)


def _python_fits(code: AnalysedCode, source: SourceFile, line: int) -> bool:
    definition = f"def {code.section.symbol}("
    if definition not in source.text:
        return source.holds_code(line)
    heading = itertools.dropwhile(lambda text: text.lstrip().startswith("@"), source.lines[max(0, line - 1) :])
    return definition in next(heading, "")


def _fits(code: AnalysedCode, source: SourceFile, recorded: str, line: int) -> bool:
    """The function must still be defined around its first line, and still end where its last instruction does."""
    name = names.family(names.demangle(code.section.symbol)).rpartition("::")[2]
    definitions = source.syntax.functions.get(name)
    if not definitions:
        # A macro or a lambda can make a function whose name stands nowhere in the file.
        elsewhere = source.syntax.function_at(line)
        return (
            name in source.text
            or elsewhere is None
            or elsewhere.has_error
            or not code.facts.is_kernel
            or "#define" in source.text
        )
    around = next((node for node in definitions if node.start_point[0] < line <= node.end_point[0] + 1), None)
    if around is None or around.has_error:
        return around is not None or any(node.has_error for node in definitions)
    own = code.flow.routines[0]
    lines = {p[-1][1] for p in set(code.section.positions[own.start : own.end]) if p and p[-1][0] == recorded}
    body = around.child_by_field_name("body")
    if code.facts.is_kernel and body and line > body.start_point[0] + 1:
        return False
    if not code.context.has_inline_chains:
        return True
    exits = [i for i in range(own.start, own.end) if code.operations[i].text == "EXIT" and code.section.positions[i]]
    last = code.section.positions[exits[-1]][-1][1] if exits else 0
    ends_right = last != max(lines) or last == around.end_point[0] + 1 or "return" in source.line(last)
    return max(lines) <= around.end_point[0] + 1 and ends_right
