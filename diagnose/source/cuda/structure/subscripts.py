"""Subscripts: what each indexes, and what is done with the element."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tree_sitter import Node

from diagnose.source.cuda import syntax
from diagnose.source.cuda.structure import arrays, expressions, heads, variables
from diagnose.source.cuda.structure.arrays import Array
from diagnose.source.cuda.structure.expressions import Usage, child
from diagnose.source.cuda.structure.heads import Head
from diagnose.source.cuda.structure.memory import remembered
from diagnose.source.cuda.structure.parsed_file import ParsedFile
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Span
from diagnose.source.cuda.structure.variables import Variable


class Assignment(NamedTuple):
    """A statement that only assigns, or increments."""

    statement: Span
    target: Span
    operator: str
    value: Span | None
    is_value_pure: bool
    guard: Span | None  # the `if` with no `else` that holds this statement alone
    condition: Span | None  # of that `if`, when it is pure


@dataclass(frozen=True)
class Subscript:
    span: Span
    base: Span
    index: Span
    whole: Span  # with the members and subscripts that follow it
    usage: Usage
    is_addressed: bool  # by `&`
    is_base_pure: bool
    is_index_pure: bool
    array: Array | None
    root: Variable | None
    assignment: Assignment | None  # that `whole` is the target or the value of


@remembered
def described(program: Program, file: ParsedFile, node: Node) -> Subscript | None:
    base = child(node, "argument")
    indices = child(node, "indices")
    if base is None or indices is None or indices.named_child_count != 1 or node.has_error:
        return None
    index = indices.named_children[0]
    whole = expressions.whole_of(node)
    array = arrays.indexed_by(program, file, base)
    return Subscript(
        span=file.span(node),
        base=file.span(base),
        index=file.span(index),
        whole=file.span(whole),
        usage=_usage_of(program, file, whole),
        is_addressed=expressions.is_addressed(whole),
        is_base_pure=expressions.is_pure(program, file, base),
        is_index_pure=expressions.is_pure(program, file, index),
        array=array,
        root=variables.behind(file, expressions.root_of(base)),
        assignment=_assignment(program, file, whole.parent),
    )


def _usage_of(program: Program, file: ParsedFile, element: Node) -> Usage:
    usage = expressions.usage_of(program, file, element)
    return Usage.READ if usage is Usage.OTHER and _is_only_lent(program, file, element) else usage


def _is_only_lent(program: Program, file: ParsedFile, element: Node) -> bool:
    """Say whether it is given to a function that a copy would serve as well."""
    call = element.parent.parent if element.parent and element.parent.type == "argument_list" else None
    callee = child(call, "function")
    name = syntax.text_of(callee)
    if call is None or callee is None or callee.type != "identifier" or name in program.macros:
        return False
    if not all(expressions.is_pure(program, file, argument) for argument in heads.arguments_of(call)):
        return False
    overloads = heads.named(program, name)
    are_all_seen = bool(overloads) and heads.calls(program, name) is not None
    return are_all_seen and all(_only_reads(program, head) for head in overloads)


@remembered
def _only_reads(program: Program, head: Head) -> bool:
    """Say whether a function writes nothing, and keeps no address of what it is given."""
    if head.body is None or "#" in head.body.text:
        return False
    file = program.files[head.body.path]
    for statement in file.node(head.body).named_children:
        is_plain = statement.type in ("declaration", "return_statement")
        if not is_plain or not expressions.is_pure(program, file, statement):
            return False
    parameters = (variables.at(program, parameter.name) if parameter.name else None for parameter in head.parameters)
    # A copy is `const`, and so would choose another overload than one that takes a plain reference.
    return all(
        one and (one.is_const or not one.is_alias) and variables.is_only_read(program, one) for one in parameters
    )


def _assignment(program: Program, file: ParsedFile, node: Node | None) -> Assignment | None:
    statement = node.parent if node else None
    target = child(node, "left") or child(node, "argument")
    value = child(node, "right")
    if not node or node.type not in ("assignment_expression", "update_expression"):
        return None
    if not statement or statement.type != "expression_statement" or not target:
        return None
    branch = statement
    if branch.parent and branch.parent.type == "compound_statement" and branch.parent.named_child_count == 1:
        branch = branch.parent
    guard = branch.parent if child(branch.parent, "consequence") == branch else None
    if guard and (child(guard, "alternative") or re.search(r"#|constexpr|//|/\*", file.span(guard).text)):
        guard = None
    clause = child(guard, "condition")
    condition = child(clause, "value") if clause and clause.named_child_count == 1 else None
    return Assignment(
        statement=file.span(statement),
        target=file.span(target),
        operator=expressions.operator_of(node),
        value=file.span(value) if value else None,
        is_value_pure=value is None or expressions.is_pure(program, file, value),
        guard=file.span(guard) if guard else None,
        condition=file.span(condition) if condition and expressions.is_pure(program, file, condition) else None,
    )


@remembered
def on_line(program: Program, path: str, line: int) -> list[Subscript]:
    """Return the subscripts of the statements that stand on a line."""
    file = program.file(path)
    if file is None:
        return []
    nodes = file.syntax.on_line(line)
    statements = [node for node in nodes if node.type in ("expression_statement", "declaration", "return_statement")]
    plain = [node for node in statements if not any(n.type == "lambda_expression" for n in syntax.descendants(node))]
    parts = [part for statement in plain for part in syntax.descendants(statement)]
    return _among(program, file, dict.fromkeys([*nodes, *parts]))


def at(program: Program, span: Span) -> Subscript | None:
    file = program.files[span.path]
    return described(program, file, file.node(span))


def inside(program: Program, span: Span) -> list[Subscript]:
    file = program.files[span.path]
    return _among(program, file, syntax.descendants(file.node(span)))


def _among(program: Program, file: ParsedFile, nodes: Iterable[Node]) -> list[Subscript]:
    found = (described(program, file, node) for node in nodes if node.type == "subscript_expression")
    return list(filter(None, found))


def is_always_reached(program: Program, subscript: Subscript, body: Span) -> bool:
    file = program.files[body.path]
    return expressions.is_always_reached(program, file, file.node(subscript.span), file.node(body))
