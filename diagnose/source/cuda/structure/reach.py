"""Where a variable goes: to the references, pointers, copies and parameters that it is handed to."""

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from diagnose.source.cuda import syntax
from diagnose.source.cuda.structure import expressions, heads, subscripts, variables
from diagnose.source.cuda.structure.expressions import CASTS, child
from diagnose.source.cuda.structure.memory import remembered
from diagnose.source.cuda.structure.parsed_file import ParsedFile
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Span
from diagnose.source.cuda.structure.subscripts import Subscript
from diagnose.source.cuda.structure.variables import Variable

_PASSES_ADDRESS = ("parenthesized_expression", "cast_expression", "pointer_expression", "conditional_expression")


class Handover(NamedTuple):
    value: Span
    receiver: Variable


def handovers(program: Program, variable: Variable) -> list[Handover]:
    """Return what is initialised with a variable or a member of it, and then what is with those."""
    found: list[Handover] = []
    seen = {variable.name}
    pending = [variable]
    while pending:
        current = pending.pop()
        file = program.files[current.name.path]
        for whole in map(expressions.whole_of, variables.use_nodes(file, current)):
            for receiver in _receivers(program, file, whole) if "[" not in syntax.text_of(whole) else ():
                found.append(Handover(file.span(whole), receiver))
                if receiver.name not in seen:
                    seen.add(receiver.name)
                    pending.append(receiver)
    return found


@remembered
def subscripts_of(program: Program, variable: Variable) -> list[Subscript]:
    """Return the subscripts of a variable, and of the references, pointers and parameters that it is handed to."""
    found: list[Subscript] = []
    seen = {variable.name}
    pending = [variable]
    while pending:
        current = pending.pop()
        file = program.files[current.name.path]
        for node in variables.use_nodes(file, current):
            outermost, passed = _follow(program, file, node)
            found += passed
            for receiver in _receivers(program, file, outermost) if outermost else ():
                if receiver.name not in seen and (receiver.is_alias or receiver.is_parameter):
                    seen.add(receiver.name)
                    pending.append(receiver)
    return found


def _follow(program: Program, file: ParsedFile, node: Node) -> tuple[Node | None, list[Subscript]]:
    """Climb from a name to the largest expression that may still be the object's address, past its subscripts."""
    passed: list[Subscript] = []
    while outer := node.parent:
        is_base = child(outer, "argument") == node
        if outer.type == "subscript_expression" and is_base:
            subscript = subscripts.described(program, file, outer)
            if subscript is None or (not subscript.array and _is_stored_pointer(program, node, passed)):
                return None, passed
            passed.append(subscript)
        elif outer.type == "argument_list" and syntax.last_name(child(outer.parent, "function")) in CASTS:
            outer = outer.parent or outer
        elif not (is_base or outer.type in _PASSES_ADDRESS or expressions.operator_of(outer) == "+"):
            break
        node = outer
    return node, passed


def _is_stored_pointer(program: Program, base: Node, passed: list[Subscript]) -> bool:
    if base.type == "field_expression":
        return bool(variables.member_extents(program, syntax.last_name(base)))
    return base.type == "subscript_expression" and bool(passed and passed[-1].array)


def _receivers(program: Program, file: ParsedFile, value: Node) -> Iterator[Variable]:
    outer = value.parent
    if outer and outer.type == "init_declarator":
        name = next(node for node in syntax.descendants(outer) if node.type == "identifier")
        if declared := variables.behind(file, name):
            yield declared
    elif outer and outer.type == "argument_list":
        position = outer.named_children.index(value)
        for head in heads.named(program, syntax.last_name(child(outer.parent, "function")) or "?"):
            for parameter in head.parameters[position:][:1] if head.body else ():
                home = program.files[head.name.path]
                received = variables.behind(home, home.node(parameter.name)) if parameter.name else None
                if received:
                    yield received
