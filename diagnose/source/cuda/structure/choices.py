"""Conditional expressions that choose between two objects."""

from typing import Literal, NamedTuple

from tree_sitter import Node

from diagnose.source.cuda import syntax
from diagnose.source.cuda.structure import expressions, variables
from diagnose.source.cuda.structure.expressions import child, unwrapped
from diagnose.source.cuda.structure.parsed_file import ParsedFile
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Span

_OBJECTS = ("identifier", "field_expression", "subscript_expression", "pointer_expression")


class Choice(NamedTuple):
    span: Span
    condition: Span
    chosen: Span
    otherwise: Span
    role: Literal["alias", "assigned", "returned"]
    statement: Span
    extent: Span  # the statement, and for an alias those after it that need it
    needs_braces: bool  # it is the whole body of an `if` or a loop
    makes_calls: bool  # in its extent


def inside(program: Program, span: Span) -> list[Choice]:
    file = program.files[span.path]
    nodes = [node for node in syntax.descendants(file.node(span)) if node.type == "conditional_expression"]
    return list(filter(None, (_choice(program, file, node) for node in nodes)))


def _choice(program: Program, file: ParsedFile, node: Node) -> Choice | None:
    condition, chosen, otherwise = (child(node, part) for part in ("condition", "consequence", "alternative"))
    outer = expressions.wrapped(node).parent
    statement = expressions.statement_of(node)
    if not condition or not chosen or not otherwise or not outer or not statement.parent or statement.has_error:
        return None
    if unwrapped(chosen).type not in _OBJECTS or unwrapped(otherwise).type not in _OBJECTS:
        return None
    last: Node | None = statement
    role: Literal["alias", "assigned", "returned"]
    if outer.type == "return_statement":
        role = "returned"
    elif outer.type == "assignment_expression" and outer.parent == statement and child(outer, "left") != node:
        role = "assigned"
    elif outer.type == "init_declarator" and statement.parent.type == "compound_statement":
        role = "alias"
        last = _last_to_need(program, file, outer, statement)
    else:
        return None
    if last is None:
        return None
    start = file.start_with_qualifiers(statement)
    return Choice(
        span=file.span(expressions.wrapped(node)),
        condition=file.span(unwrapped(condition)),
        chosen=file.span(chosen),
        otherwise=file.span(otherwise),
        role=role,
        statement=file.between(start, statement.end_byte),
        extent=file.between(start, last.end_byte),
        needs_braces=statement.parent.type != "compound_statement",
        makes_calls=not expressions.calls_only_pure(program, file.expansions(start, last.end_byte)),
    )


def _last_to_need(program: Program, file: ParsedFile, declarator: Node, statement: Node) -> Node | None:
    """Return the last statement that must go into a branch with the declaration of a reference or a pointer."""
    name = next(node for node in syntax.descendants(declarator) if node.type == "identifier")
    alias = variables.behind(file, name)
    uses = variables.uses(program, alias) if alias and alias.is_alias and alias.is_alone else None
    if not uses or not statement.parent:
        return None
    following = [node for node in statement.parent.named_children if node.start_byte > statement.start_byte]
    needing = [node for node in following if node.start_byte <= uses[-1].name.start]
    if not needing:
        return None
    # What they declare, a macro included, must stay in scope for the rest.
    words = file.words(statement.end_byte, needing[-1].end_byte)
    may_declare = any(not node.type.endswith("statement") for node in needing) or any(
        w in program.macros for w in words
    )
    moved = following if may_declare else needing
    has_label = any(part.type == "labeled_statement" for node in moved for part in syntax.descendants(node))
    return None if has_label else moved[-1]
