"""What stands where in one CUDA C++ file, as plain data."""

import functools
import re
from collections.abc import Iterator

from tree_sitter import Node

from diagnose.analysis.code import AnalysedCode
from diagnose.model import names
from diagnose.model.evidence import Limiter
from diagnose.source.cuda import indexing, statements, syntax
from diagnose.source.cuda.sizes import Types
from diagnose.source.files import SourceFile, Span
from diagnose.source.language import Outline, SourceLoop

_HEADING_LINES = 4
_UNROLL = re.compile(r"\s*#\s*pragma\s+unroll\b(?![\s(]*1\b)")
_MAY_END_A_KERNEL = {f"{kind}_statement" for kind in ("for", "while", "do", "if", "switch", "labeled", "return")} | {
    "for_range_loop",
    "call_expression",
}
_SPELLINGS: dict[Limiter, str] = {
    "__launch_bounds__": r"(?:__launch_bounds__|\w*LAUNCH_BOUNDS\w*)",
    "__maxnreg__": "__maxnreg__",
}
_ASSERTION = re.compile(r"\w*(assert|expect|check)\w*\s*\(", re.IGNORECASE)


class CudaOutline(Outline):
    @functools.cached_property
    def tree(self) -> syntax.Syntax:
        """For this package alone."""
        return syntax.Syntax(self.file.text)

    @functools.cached_property
    def types(self) -> Types:
        return Types(self.tree, self.file.text)

    def span_of(self, node: Node) -> Span:
        """Return the part of a node that is on its first line."""
        row, column = node.start_point
        text = self.file.line(row + 1)
        start = len(text.encode()[:column].decode(errors="replace"))
        if node.end_point[0] != row:
            return Span(row + 1, start, len(text.rstrip()))
        return Span(row + 1, start, len(text.encode()[: node.end_point[1]].decode(errors="replace")))

    def definition_of(self, name: str, near: int) -> Span | None:
        found = self.tree.functions.get(name, [])
        around = [node for node in found if _holds_line(node, near)] or found
        declarator = around[0].child_by_field_name("declarator") if len(around) == 1 else None
        return self.span_of(declarator) if declarator else None

    def assigned_on(self, line: int) -> str | None:
        return statements.assigned_on(self.tree, line)

    def source_loops(self, line: int) -> list[SourceLoop]:
        found = []
        for loop in statements.loops_around(self.tree, line):
            heading = self.span_of(loop)
            asks_to_unroll = any(_UNROLL.match(text) for text in self._directives_above(heading.line))
            found.append(SourceLoop(heading, statements.indexes_local(self.tree, loop), asks_to_unroll))
        return found

    def _directives_above(self, line: int) -> Iterator[str]:
        while (text := self.file.line(line := line - 1)).lstrip().startswith("#"):
            yield text

    def loop_opened_on(self, line: int) -> range:
        loops = (loop for loop in statements.loops_around(self.tree, line) if loop.start_point[0] + 1 == line)
        return next((range(line, loop.end_point[0] + 2) for loop in loops), range(0))

    def accessor_at(self, line: int) -> str | None:
        function = self.tree.function_at(line)
        body = function.child_by_field_name("body") if function else None
        statements = [child for child in body.named_children if child.type != "comment"] if body else []
        kinds = [child.type for child in statements if not _ASSERTION.match(syntax.text_of(child))]
        # After a parse error, much of the file can seem to be the heading of one short function.
        if not body or not _holds_line(body, line) or kinds not in (["return_statement"], ["expression_statement"]):
            return None
        return None if indexing.indexes_own_copy(self.tree, body) else syntax.function_name(function)

    def limit_of(self, limiter: Limiter, opening: int) -> Span | None:
        if limiter not in _SPELLINGS:
            return None
        for line in range(opening, opening - _HEADING_LINES, -1):
            if match := re.search(rf"{_SPELLINGS[limiter]}\s*\((?:[^()]|\([^()]*\))*\)", self.file.line(line)):
                return Span(line, *match.span())
        return None

    def can_have_built(self, code: AnalysedCode, recorded: str) -> bool:
        """The function must still be defined around its first line, and still end where its last instruction does."""
        line = code.opening[1] if code.opening else 0
        name = names.own_name(names.demangle(code.section.symbol))
        definitions = self.tree.functions.get(name)
        if not definitions:
            # A macro or a lambda can make a function whose name stands nowhere in the file.
            elsewhere = self.tree.function_at(line)
            may_be_generated = name in self.file.text or "#define" in self.file.text or not code.facts.is_kernel
            return may_be_generated or elsewhere is None or elsewhere.has_error
        around = next((node for node in definitions if _holds_line(node, line)), None)
        if around is None or around.has_error:
            return around is not None or any(node.has_error for node in definitions)
        body = around.child_by_field_name("body")
        if code.facts.is_kernel and body and line > body.start_point[0] + 1:
            return False
        return not code.context.has_inline_chains or self._ends_at(code, recorded, around.end_point[0] + 1)

    def _ends_at(self, code: AnalysedCode, recorded: str, end: int) -> bool:
        own = code.flow.routines[0]
        positions = code.section.positions
        lines = {p[-1][1] for p in set(positions[own.start : own.end]) if p and p[-1][0] == recorded}
        if any(line > end and self.tree.function_at(line) is None for line in lines):
            return False
        # A kernel ends on its closing brace, or in a loop, a branch or a call; never in a plain assignment.
        exits = [at for at in range(own.start, own.end) if code.operations[at].text == "EXIT" and positions[at]]
        if not exits or positions[exits[-1]] != ((recorded, max(lines)),) or max(lines) >= end:
            return True
        kinds = {node.type for node in self.tree.on_line(max(lines))}
        return bool(kinds & _MAY_END_A_KERNEL) or "assignment_expression" not in kinds


def _holds_line(node: Node, line: int) -> bool:
    return node.start_point[0] < line <= node.end_point[0] + 1


@functools.lru_cache(maxsize=256)
def of(file: SourceFile) -> CudaOutline:
    return CudaOutline(file)
