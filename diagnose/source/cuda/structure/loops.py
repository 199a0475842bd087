"""Loops, their unroll pragmas, and which of them an index depends on."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tree_sitter import Node

from diagnose.source.cuda import syntax
from diagnose.source.cuda.structure import expressions, heads, variables
from diagnose.source.cuda.structure.expressions import LOOPS, Usage, child
from diagnose.source.cuda.structure.memory import remembered
from diagnose.source.cuda.structure.parsed_file import ARGUMENTS, ParsedFile
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Span
from diagnose.source.cuda.structure.variables import Variable

_BEFORE_LOOP = re.compile(rf"#.*\S|\w+(?:\s*{ARGUMENTS})?")
_UNROLL = re.compile(r'(?:#\s*pragma\s+|_Pragma\s*\(\s*")(no)?unroll\b([^"]*)')
_BUILT_IN = frozenset({"threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize"})
_MOST_CALLERS = 8


class Count(NamedTuple):
    """The head of `for (int i = first; condition; ++i)`, or of one that counts down."""

    counter: Variable
    is_own: bool  # the loop declares it, so its last value is of no use to anything
    first: Span
    condition: Span
    relation: str
    bound: Span
    step: int


@dataclass(frozen=True)
class Loop:
    span: Span
    body: Span
    pragma: Span | None  # the directive, `_Pragma` or macro that says how to unroll it
    factor: str | None  # what that asks for; empty for all of it
    count: Count | None


class Dependence(NamedTuple):
    """What the value of an expression depends on."""

    loops: frozenset[Loop] = frozenset()  # it is a constant in each pass of these…
    is_run_time: bool = False  # …unless it also depends on data


@remembered
def _loop(program: Program, file: ParsedFile, node: Node) -> Loop:
    pragma, factor = None, None
    for match in _BEFORE_LOOP.finditer(file.kept, file.gap_before(node), node.start_byte):
        if asked := _UNROLL.match(program.macros.expanded(match[0])):
            pragma = file.between(*match.span())
            factor = "1" if asked[1] else asked[2].strip("() \t")
    return Loop(file.span(node), file.span(child(node, "body") or node), pragma, factor, _count(file, node))


@remembered
def _count(file: ParsedFile, node: Node) -> Count | None:
    start = child(node, "initializer")
    condition = child(node, "condition")
    left = child(condition, "left")
    bound = child(condition, "right")
    counter = variables.behind(file, left) if left else None
    if node.type != "for_statement" or not start or not condition or not bound or not counter:
        return None
    is_own = counter.name.start > node.start_byte
    first = counter.value if is_own and counter.is_alone else None
    if expressions.operator_of(start) == "=" and syntax.text_of(child(start, "left")) == counter.name.text:
        first = file.span(child(start, "right") or start)
    if first is None or not counter.is_automatic:
        return None
    name = counter.name.text
    steps = {f"++{name}": 1, f"{name}++": 1, f"{name}+=1": 1, f"--{name}": -1, f"{name}--": -1, f"{name}-=1": -1}
    step = steps.get("".join(syntax.text_of(child(node, "update")).split()))
    relation = expressions.operator_of(condition)
    if step is None or relation not in ("<", "<=", ">", ">=", "!="):
        return None
    return Count(counter, is_own, first, file.span(condition), relation, file.span(bound), step)


def _among(program: Program, file: ParsedFile, nodes: Iterable[Node]) -> list[Loop]:
    return [_loop(program, file, node) for node in nodes if node.type in LOOPS]


def at(program: Program, path: str, line: int) -> list[Loop]:
    """Return the loops that hold a line, outermost first."""
    file = program.file(path)
    return _among(program, file, file.syntax.on_line(line)) if file else []


def around(program: Program, span: Span) -> list[Loop]:
    file = program.files[span.path]
    return _among(program, file, reversed(list(syntax.ancestors(file.node(span)))))


def inside(program: Program, span: Span) -> list[Loop]:
    file = program.files[span.path]
    return _among(program, file, syntax.descendants(file.node(span)))


def has_pure_condition(program: Program, loop: Loop) -> bool:
    file = program.files[loop.span.path]
    condition = child(file.node(loop.span), "condition")
    return condition is None or expressions.is_pure(program, file, condition)


@remembered
def length_of(program: Program, loop: Loop) -> Dependence:
    """Say what the number of a loop's passes depends on."""
    file = program.files[loop.span.path]
    return _Tracer(program).of_head(file, file.node(loop.span))


@remembered
def dependence_of(program: Program, expression: Span) -> Dependence:
    file = program.files[expression.path]
    return _Tracer(program).of(file, file.node(expression))


def _joined(parts: Iterable[Dependence]) -> Dependence:
    found = list(parts)
    return Dependence(frozenset().union(*(part.loops for part in found)), any(part.is_run_time for part in found))


class _Tracer:
    """Follows names to their values. This only guides the choice of edits to try, so it may guess."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._seen: set[Span] = set()

    def of(self, file: ParsedFile, node: Node | None) -> Dependence:
        if node is None or node.type == "sizeof_expression":
            return Dependence()
        if node.type == "identifier":
            return self._of_name(file, node)
        if node.type == "this":
            return Dependence(is_run_time=True)
        return _joined(self.of(file, part) for part in node.named_children)

    def of_head(self, file: ParsedFile, loop: Node) -> Dependence:
        if loop.type == "for_range_loop":
            return Dependence()
        if not child(loop, "condition"):
            return Dependence(is_run_time=True)
        if count := _count(file, loop):
            return _joined(self.of(file, file.node(end)) for end in (count.first, count.bound))
        found = _joined(self.of(file, child(loop, part)) for part in ("initializer", "condition", "update"))
        return found._replace(loops=frozenset(other for other in found.loops if other.span != file.span(loop)))

    def _of_name(self, file: ParsedFile, node: Node) -> Dependence:
        name = syntax.text_of(node)
        variable = variables.behind(file, node)
        if variable is None:
            behind = file.words(node.start_byte, node.end_byte)
            return Dependence(is_run_time=bool(behind & _BUILT_IN or variables.member_extents(self._program, name)))
        if counted := self._counted_by(file, node, variable):
            return Dependence(frozenset([counted]))
        if variable.name in self._seen or "constexpr" in variable.words:
            return Dependence()
        self._seen.add(variable.name)
        if variable.is_parameter:
            return self._of_arguments(variable)
        if not variable.is_automatic:
            return Dependence(is_run_time=True)
        first = self.of(file, file.node(variable.value)) if variable.value else Dependence()
        return _joined([first, *(self._of_use(file, variable, use) for use in variables.use_nodes(file, variable))])

    def _counted_by(self, file: ParsedFile, use: Node, variable: Variable) -> Loop | None:
        """C code declares one counter for many loops. In the body of one, only that loop matters."""
        for outer in syntax.ancestors(use):
            count = _count(file, outer)
            body = child(outer, "body")
            if count and body and count.counter == variable and body.start_byte <= use.start_byte:
                return _loop(self._program, file, outer)
        return None

    def _of_use(self, file: ParsedFile, variable: Variable, use: Node) -> Dependence:
        whole = expressions.whole_of(use)
        usage = expressions.usage_of(self._program, file, whole)
        if usage is Usage.READ:
            return Dependence()
        if usage is Usage.OTHER:  # most often it is only read there too
            return Dependence(is_run_time=expressions.is_addressed(whole) or not variable.value)
        parts = [self.of(file, child(whole.parent, "right"))]
        for outer in syntax.ancestors(use):
            if (child(outer, "body") or outer).start_byte < variable.name.start:
                break
            if outer.type in LOOPS:
                parts.append(Dependence(frozenset([_loop(self._program, file, outer)])))
            elif outer.type == "if_statement":
                parts.append(self.of(file, child(outer, "condition")))
        return _joined(parts)

    def _of_arguments(self, parameter: Variable) -> Dependence:
        head = heads.around(self._program, parameter.name)
        names = [other.name for other in head.parameters] if head else []
        if head is None or head.is_kernel or parameter.name not in names or parameter.is_alias:
            return Dependence(is_run_time=True)
        position = names.index(parameter.name)
        calls = heads.call_nodes(self._program, heads.short_name(head))[:_MOST_CALLERS]
        given = [(file, node) for file, call in calls for node in heads.arguments_of(call)[position:][:1]]
        if not given:
            return Dependence(is_run_time=True)
        return _joined(self.of(file, node) for file, node in given)
