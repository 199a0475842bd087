"""What a subscript indexes, as far as the text shows it: how long that is, and whether it is the thread's own."""

import re
from typing import NamedTuple

from tree_sitter import Node

from diagnose.source.cuda import syntax
from diagnose.source.cuda.structure import expressions, heads, variables
from diagnose.source.cuda.structure.expressions import CASTS, Usage, child, unwrapped
from diagnose.source.cuda.structure.memory import remembered
from diagnose.source.cuda.structure.parsed_file import ParsedFile
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Span
from diagnose.source.cuda.structure.variables import Variable

_DEEPEST = 4  # calls to follow a parameter through


class Ownership(NamedTuple):
    """An object is a local of the thread, or a part of one."""

    parameters: frozenset[Span] = frozenset()  # as long as the calls in view are all that give these their values


class Array(NamedTuple):
    length: str
    name: str = ""  # that it is declared under
    is_innermost: bool = True  # its elements are not arrays
    is_member: bool = False  # `length` is then that of a member of this name, of a struct that may be another
    is_pointer: bool = False  # the subscript has only its address
    viewed: Span | None = None  # the object that a cast makes an array of
    first_member: str = ""  # of that object, where its address stands for a cast
    parameters: frozenset[Span] = frozenset()  # `length` holds for the calls in view that give these their values
    owner: Ownership | None = None
    is_class: bool = False  # with an `operator[]`, and taken to hold nothing but its elements


def indexed_by(program: Program, file: ParsedFile, base: Node) -> Array | None:
    return (
        _declared_array(program, file, base) or _viewed_array(program, file, base) or _passed_array(program, file, base)
    )


def of_class(program: Program, base: Span) -> Array | None:
    """Take what is neither an array nor a pointer, as far as the text shows, for a vector type."""
    file = program.files[base.path]
    node = unwrapped(file.node(base))
    variable = variables.behind(file, node)
    if variable and (variable.number_type or variable.extents or "*" in variable.declarator.text):
        return None
    if not variable and node.type != "field_expression":
        return None
    length = f"sizeof({base.text}) / sizeof({base.text}[0])"
    return Array(length, is_pointer=True, owner=_ownership(program, file, node), is_class=True)


@remembered
def _arguments(program: Program, parameter: Variable | None) -> list[tuple[ParsedFile, Node]]:
    """Return what the callers give a reference, or a pointer that is never moved."""
    if parameter is None or not parameter.is_parameter or not parameter.is_alias:
        return []
    found = variables.uses(program, parameter)
    if found is None:
        return []
    is_moved = any(use.whole == use.name and use.usage is not Usage.READ for use in found)
    if is_moved and "&" not in parameter.declarator.text:
        return []
    given = heads.given_for(program, parameter.name) or []
    return [(program.files[span.path], unwrapped(program.files[span.path].node(span))) for span in given]


def _through(parameter: Variable, parts: list[Ownership | None]) -> Ownership | None:
    if not parts or not all(parts):
        return None
    return Ownership(frozenset([parameter.name]).union(*(part.parameters for part in parts if part)))


def _ownership(program: Program, file: ParsedFile, node: Node, depth: int = _DEEPEST) -> Ownership | None:
    node = unwrapped(node)
    inner = child(node, "argument")
    if node.type == "field_expression" and not variables.is_stored_member(program, syntax.last_name(node)):
        return None
    if inner and expressions.operator_of(node) in ("->", "*"):
        return _ownership_of_target(program, file, inner, depth)
    if inner and node.type == "field_expression":
        return _ownership(program, file, inner, depth)
    if inner and node.type == "subscript_expression":
        array = _declared_array(program, file, inner)
        return array.owner if array else None
    variable = variables.behind(file, node)
    if variable and variable.is_automatic:
        return Ownership()
    if variable and depth and "&" in variable.declarator.text:
        return _through(variable, [_ownership(program, *given, depth - 1) for given in _arguments(program, variable)])
    return None


def _ownership_of_target(program: Program, file: ParsedFile, pointer: Node, depth: int) -> Ownership | None:
    inner = child(pointer, "argument")
    if inner and pointer.type == "pointer_expression" and expressions.operator_of(pointer) == "&":
        return _ownership(program, file, inner, depth)
    variable = variables.behind(file, unwrapped(pointer))
    if variable is None or not depth or "*" not in variable.declarator.text or "&" in variable.declarator.text:
        return None
    arguments = _arguments(program, variable)
    return _through(variable, [_ownership_of_target(program, *given, depth - 1) for given in arguments])


def _passed_array(program: Program, file: ParsedFile, base: Node, depth: int = _DEEPEST) -> Array | None:
    """Read a pointer parameter to which every caller gives an array of one length."""
    parameter = variables.behind(file, unwrapped(base))
    arguments = _arguments(program, parameter) if depth else []
    given = [_declared_array(program, *one) or _passed_array(program, *one, depth - 1) for one in arguments]
    known = [array for array in given if array and array.is_innermost and not array.is_member]
    if not parameter or not known or len(known) < len(given) or len({array.length for array in known}) > 1:
        return None
    first = known[0]
    if not program.is_global_constant(first.length):  # or it would mean something else here
        return None
    parameters = frozenset([parameter.name]).union(*(array.parameters for array in known))
    owner = _through(parameter, [array.owner for array in known])
    return Array(first.length, first.name, is_pointer=True, parameters=parameters, owner=owner)


def _declared_array(program: Program, file: ParsedFile, base: Node) -> Array | None:
    named = unwrapped(base)
    depth = 0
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
    lengths = {extents[depth] or _counted(file, variable) for extents in arrays}
    if len({len(extents) for extents in arrays}) != 1 or lengths & {"", "0", "1"}:  # which may start something longer
        return None
    spelled = file.span(base).text
    # Several structs may have a member of this name, and the compiler knows which is meant.
    length = lengths.pop() if len(lengths) == 1 else f"sizeof({spelled}) / sizeof({spelled}[0])"
    return Array(
        length,
        syntax.last_name(named),
        len(arrays[0]) == depth + 1,
        not variable,
        owner=_ownership(program, file, named),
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
    first_member = "" if element else "x"
    if first_member:
        if expressions.operator_of(viewed) != "." or syntax.last_name(viewed) != first_member:
            return None
        element = file.span(viewed).text
        viewed = child(viewed, "argument") or viewed
    if viewed.type not in ("identifier", "field_expression") or "[" in syntax.text_of(viewed):
        return None
    whole = file.span(viewed)
    return Array(
        f"sizeof({whole.text}) / sizeof({element})",
        is_pointer=True,
        viewed=whole,
        first_member=first_member,
        owner=_ownership(program, file, viewed),
    )


def _cast_of(node: Node) -> tuple[str, Node]:
    """Split `(T*)p` into `T` and `p`."""
    kind = child(node, "type")
    value = child(node, "value")
    if node.type == "call_expression" and syntax.last_name(child(node, "function")) in CASTS:
        kind = child(child(node, "function"), "arguments")
        value = next(iter(heads.arguments_of(node)), None)
    pointee = re.fullmatch(r"<?\s*(?:const\s+)?([\w:\s]+?)(?:\s+const)?\s*\*\s*>?", syntax.text_of(kind))
    return (pointee[1], unwrapped(value)) if pointee and value else ("", node)
