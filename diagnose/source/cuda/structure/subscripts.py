"""Subscripts: what each indexes, and what is done with the element."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tree_sitter import Node

from diagnose.source.cuda import syntax
from diagnose.source.cuda.structure import expressions, heads, variables
from diagnose.source.cuda.structure.expressions import CASTS, Usage, child, unwrapped
from diagnose.source.cuda.structure.parsed_file import ParsedFile
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Span
from diagnose.source.cuda.structure.variables import Variable


class Array(NamedTuple):
    """What a subscript indexes, where the text shows it."""

    length: str
    name: str = ""  # that it is declared under
    is_innermost: bool = True  # its elements are not arrays
    is_member: bool = False  # `length` is then that of a member of this name, of a struct that may be another
    viewed: Span | None = None  # the object that a cast makes an array of
    owner: Variable | None = None  # the thread's own variable that it is, or is a part of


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
    is_base_pure: bool
    is_index_pure: bool
    array: Array | None
    root: Variable | None
    assignment: Assignment | None  # that `whole` is the target or the value of


def described(program: Program, file: ParsedFile, node: Node) -> Subscript | None:
    base, indices = child(node, "argument"), child(node, "indices")
    if base is None or indices is None or indices.named_child_count != 1 or node.has_error:
        return None
    index, whole = indices.named_children[0], expressions.whole_of(node)
    array = _declared_array(program, file, base) or _viewed_array(program, file, base)
    return Subscript(
        span=file.span(node),
        base=file.span(base),
        index=file.span(index),
        whole=file.span(whole),
        usage=expressions.usage_of(program, file, whole),
        is_base_pure=expressions.is_pure(program, file, base),
        is_index_pure=expressions.is_pure(program, file, index),
        array=array,
        root=variables.behind(file, expressions.root_of(base)),
        assignment=_assignment(program, file, whole.parent),
    )


def _owner(program: Program, file: ParsedFile, node: Node) -> Variable | None:
    """Return the thread's own variable that an expression is a part of, with no pointer on the way."""
    node = unwrapped(node)
    inner = child(node, "argument")
    if inner and node.type == "field_expression" and expressions.operator_of(node) == ".":
        return _owner(program, file, inner)
    if inner and node.type == "subscript_expression":
        array = _declared_array(program, file, inner)
        return array.owner if array else None
    variable = variables.behind(file, node)
    return variable if variable and variable.is_automatic else None


def _declared_array(program: Program, file: ParsedFile, base: Node) -> Array | None:
    named, depth = unwrapped(base), 0
    while named.type == "subscript_expression" and (inner := child(named, "argument")):
        named = unwrapped(inner)
        depth += 1
    variable = variables.behind(file, named)
    if variable:
        decays = variable.is_parameter and "&" not in variable.declarator.text and depth == 0
        choices = set() if decays or "(*" in variable.declarator.text else {variable.extents}
    elif named.type in ("identifier", "field_expression"):
        choices = variables.member_extents(program, syntax.last_name(named))
    else:
        return None
    arrays = [extents for extents in choices if len(extents) > depth]
    if len(arrays) != 1:
        return None
    length = arrays[0][depth] or _counted(file, variable)
    if length in ("", "0", "1"):  # the last two may be the start of something longer
        return None
    return Array(
        length, syntax.last_name(named), len(arrays[0]) == depth + 1, not variable, owner=_owner(program, file, named)
    )


def _counted(file: ParsedFile, variable: Variable | None) -> str:
    """Return the length of `int a[] = {1, 2, 3}`."""
    if not variable or not variable.value or not variable.number_type or len(variable.extents) != 1:
        return ""
    is_plain = file.expansions(variable.value.start, variable.value.end).count(",") == variable.value.text.count(",")
    values = file.node(variable.value)
    if not is_plain or "#" in variable.value.text or values.type != "initializer_list":
        return ""
    return str(values.named_child_count)


def _viewed_array(program: Program, file: ParsedFile, base: Node) -> Array | None:
    """Read `(float*)&v` and `&v.x`, and a pointer that is set to one of those once."""
    base = unwrapped(base)
    pointer = variables.behind(file, base)
    if pointer and pointer.value and pointer.is_alias and not pointer.is_parameter:
        found = variables.uses(program, pointer)
        if found is None or not all(use.subscripts for use in found):
            return None
        base = unwrapped(file.node(pointer.value))
    element, address = _cast_of(base)
    viewed = child(address, "argument") if expressions.operator_of(address) == "&" else None
    if viewed is None or address.type != "pointer_expression":
        return None
    viewed = unwrapped(viewed)
    if not element:
        if (
            viewed.type != "field_expression"
            or syntax.last_name(viewed) != "x"
            or expressions.operator_of(viewed) != "."
        ):
            return None
        element = file.span(viewed).text
        viewed = child(viewed, "argument") or viewed
    if viewed.type not in ("identifier", "field_expression") or "[" in syntax.text_of(viewed):
        return None
    whole = file.span(viewed)
    return Array(f"sizeof({whole.text}) / sizeof({element})", viewed=whole, owner=_owner(program, file, viewed))


def _cast_of(node: Node) -> tuple[str, Node]:
    """Split `(T*)p` into `T` and `p`."""
    kind, value = child(node, "type"), child(node, "value")
    if node.type == "call_expression" and syntax.last_name(child(node, "function")) in CASTS:
        kind, value = child(child(node, "function"), "arguments"), next(iter(heads.arguments_of(node)), None)
    pointee = re.fullmatch(r"<?\s*(?:const\s+)?([\w:\s]+?)(?:\s+const)?\s*\*\s*>?", syntax.text_of(kind))
    return (pointee[1], unwrapped(value)) if pointee and value else ("", node)


def _assignment(program: Program, file: ParsedFile, node: Node | None) -> Assignment | None:
    statement = node.parent if node else None
    target, value = child(node, "left") or child(node, "argument"), child(node, "right")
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


def inside(program: Program, span: Span) -> list[Subscript]:
    file = program.files[span.path]
    return _among(program, file, syntax.descendants(file.node(span)))


def _among(program: Program, file: ParsedFile, nodes: Iterable[Node]) -> list[Subscript]:
    found = (described(program, file, node) for node in nodes if node.type == "subscript_expression")
    return list(filter(None, found))


def is_always_reached(program: Program, subscript: Subscript, body: Span) -> bool:
    file = program.files[body.path]
    return expressions.is_always_reached(program, file, file.node(subscript.span), file.node(body))
