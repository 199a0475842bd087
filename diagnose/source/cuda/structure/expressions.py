"""What an expression does, and what is done with it. These take syntax nodes, so only this package calls them.

No type is known here, so each answer errs towards "anything may happen".
"""

import enum
import re

from tree_sitter import Node

from diagnose.source.cuda import syntax
from diagnose.source.cuda.structure.memory import remembered
from diagnose.source.cuda.structure.parsed_file import ParsedFile
from diagnose.source.cuda.structure.program import Program

LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement")
JUMPS = frozenset({"break", "continue", "return", "goto", "asm", "assert", "__trap", "throw"})
CASTS = ("static_cast", "reinterpret_cast", "const_cast")
_PURE_FUNCTION = re.compile(
    r"u?(ll)?(min|max)|l{0,2}abs|sizeof|decltype|make_\w+[1-4]|static_cast|reinterpret_cast|__ldg"
    r"|(fabs|fmin|fmax|fma|r?sqrt|floor|ceil|round|rint|trunc|fmod|pow|(exp|log)(2|10)?|a?(sin|cos|tan)h?|erf)f?"
    r"|__(popc|clz|ffs|brev|u?mul(24|hi)|byte_perm|funnelshift_[lr]|saturatef|fdividef|(exp|log|sin|cos|pow)\d*f)(ll)?"
    r"|__(float|half|double|bfloat16|u?int|low|high)\w*(2|_as_)\w+|__h(add|sub|mul|fma|max|min)2?|__dp4a"
    r"|u?int\d*(_t)?|unsigned|size_t|float|double|char|short|long|bool"
)
_TAKES_VALUES = re.compile(r"__shfl\w*|__(ballot|any|all|reduce)\w*|atomic\w+|printf|tex\w+")
_SIDE_EFFECT = re.compile(r"\+\+|--|(?<![=!<>])=(?!=)|<<=|>>=|[;{}]|\bvolatile\b")
_EFFECTS = ("assignment_expression", "update_expression", "lambda_expression", "new_expression", "compound_statement")
_READERS = ("binary_expression", "unary_expression", "condition_clause", "subscript_argument_list", "for_statement")


class Usage(enum.Enum):
    READ = "read"  # its value is taken, and its address goes nowhere
    WRITE = "write"
    UPDATE = "update"  # `+=`, `++` and the like
    OTHER = "other"


def child(node: Node | None, field: str) -> Node | None:
    return node.child_by_field_name(field) if node else None


def operator_of(node: Node | None) -> str:
    return syntax.text_of(child(node, "operator"))


def unwrapped(node: Node) -> Node:
    while node.type == "parenthesized_expression" and node.named_child_count == 1:
        node = node.named_children[0]
    return node


def wrapped(node: Node) -> Node:
    while node.parent and node.parent.type == "parenthesized_expression":
        node = node.parent
    return node


def root_of(node: Node) -> Node:
    """Return `a` for `a.b[i]->c`."""
    node = unwrapped(node)
    while node.type in ("field_expression", "subscript_expression") and (inner := child(node, "argument")):
        node = unwrapped(inner)
    return node


def whole_of(node: Node) -> Node:
    """Return `a[i].x` for its `a`: the part of the object that is used in the end."""
    node = wrapped(node)
    while (outer := node.parent) and child(outer, "argument") == node:
        is_member = outer.type == "field_expression" and operator_of(outer) == "."
        if not is_member and outer.type != "subscript_expression":
            break
        node = wrapped(outer)
    return node


def array_declarators(name: Node) -> list[Node]:
    """Return `a[2]` and `a[2][3]` for the `a` that they declare."""
    found = []
    node = name
    while (outer := node.parent) and outer.type == "array_declarator" and child(outer, "declarator") == node:
        found.append(outer)
        node = outer
    return found


def is_addressed(node: Node) -> bool:
    outer = wrapped(node).parent
    return outer is not None and outer.type == "pointer_expression" and operator_of(outer) == "&"


def is_pure(program: Program, file: ParsedFile, node: Node) -> bool:
    """Say whether evaluating an expression twice, or not at all, changes nothing."""
    text = file.uncommented[node.start_byte : node.end_byte]
    if node.has_error or "#" in text:
        return False
    for part in syntax.descendants(node):
        if part.type in _EFFECTS or (part.type == "identifier" and is_volatile(file, part)):
            return False
        if part.type == "call_expression" and not _is_pure_call(program, syntax.last_name(child(part, "function"))):
            return False
    bodies = " ".join(program.macros.bodies_behind(text))
    return not _SIDE_EFFECT.search(bodies) and calls_only_pure(program, bodies)


def calls_only_pure(program: Program, text: str) -> bool:
    callees = re.findall(r"(\w+)\s*(?:<[^()]*>\s*)?\(", text)
    return all(callee in ("if", "for", "while", "return") or _is_pure_call(program, callee) for callee in callees)


def _is_pure_call(program: Program, name: str) -> bool:
    return name in program.macros or (bool(_PURE_FUNCTION.fullmatch(name)) and not declarators(program, name))


def is_volatile(file: ParsedFile, name: Node) -> bool:
    declaration = file.syntax.declaration_of(name)
    return declaration is not None and "volatile" in specifier_words(file, declaration.statement)


@remembered
def specifier_words(file: ParsedFile, statement: Node) -> frozenset[str]:
    """Return what a declaration says before its first declarator, in any build."""
    first = child(statement, "declarator")
    return file.words(file.gap_before(statement), first.start_byte if first else statement.end_byte)


@remembered
def declarators(program: Program, name: str) -> list[tuple[ParsedFile, Node]]:
    """Return the declarator of each declaration and definition of the functions of one name."""
    found = []
    for file, node in program.named(name):
        while node.parent and child(node.parent, "name") == node:
            node = node.parent
        if node.parent and node.parent.type == "function_declarator" and child(node.parent, "declarator") == node:
            found.append((file, node.parent))
    return found


def parameters_of(declarator: Node) -> list[Node]:
    parameters = child(declarator, "parameters")
    return parameters.named_children if parameters else []


def binds_reference(file: ParsedFile, declarator: Node) -> bool:
    """Say whether a parameter or an initialised declarator is a reference, or may be one behind a macro or alias."""
    statement = declarator.parent if declarator.type == "init_declarator" and declarator.parent else declarator
    value = child(declarator, "value") or child(declarator, "default_value")
    head = file.expansions(declarator.start_byte, value.start_byte if value else declarator.end_byte)
    words = specifier_words(file, statement)
    return "&" in head or "decltype" in words or any(re.search(r"(?i)ref(erence)?(_t)?$", word) for word in words)


def returns_value(file: ParsedFile, function: Node | None) -> bool:
    if function is None:
        return False
    declarator = next((n for n in syntax.descendants(function) if n.type.endswith("_declarator")), function)
    body = child(function, "body")
    before = file.expansions(function.start_byte, declarator.start_byte + 1)
    after = file.expansions(declarator.start_byte, body.start_byte if body else function.end_byte).partition("->")[2]
    return not re.search(r"&|decltype|(?i:ref)", before + after)


def usage_of(program: Program, file: ParsedFile, node: Node) -> Usage:
    """Say what is done with an expression. Pass the `whole_of` a variable, not its name."""
    node = wrapped(node)
    outer = node.parent
    if outer is None or outer.has_error:
        return Usage.OTHER
    if outer.type == "update_expression":
        return Usage.UPDATE
    if outer.type == "assignment_expression" and child(outer, "left") == node:
        return Usage.WRITE if operator_of(outer) == "=" else Usage.UPDATE
    return Usage.READ if _takes_value(program, file, outer, node) else Usage.OTHER


def _takes_value(program: Program, file: ParsedFile, outer: Node, node: Node) -> bool:
    match outer.type:
        case "conditional_expression":
            return child(outer, "condition") == node or usage_of(program, file, outer) is Usage.READ
        case "cast_expression":
            return "&" not in file.expansions(outer.start_byte, node.start_byte)
        case "field_expression" | "pointer_expression":
            return operator_of(outer) in ("->", "*")
        case "init_declarator":
            return not binds_reference(file, outer)
        case "return_statement":
            return returns_value(file, syntax.enclosing_function(outer))
        case "argument_list":
            return _is_passed_by_value(program, outer, node)
        case "assignment_expression" | "gnu_asm_input_operand" | "array_declarator" | "template_argument_list":
            return True
    return outer.type in _READERS


def _is_passed_by_value(program: Program, arguments: Node, node: Node) -> bool:
    callee = child(arguments.parent, "function")
    name = syntax.last_name(callee)
    if not name or name in program.macros:
        return False
    if name in CASTS:
        return "&" not in syntax.text_of(callee)
    position = arguments.named_children.index(node)
    parameters = [(file, parameters_of(declarator)[position:][:1]) for file, declarator in declarators(program, name)]
    if parameters:
        return all(found and not binds_reference(file, found[0]) for file, found in parameters)
    is_builtin = callee is not None and callee.type in ("identifier", "primitive_type")  # `std::max` takes references
    return is_builtin and bool(_PURE_FUNCTION.fullmatch(name) or _TAKES_VALUES.fullmatch(name))


def statement_of(node: Node) -> Node:
    outward = (node, *syntax.ancestors(node))
    return next((outer for outer in outward if outer.type.endswith(("statement", "declaration"))), node)


def is_always_reached(program: Program, file: ParsedFile, node: Node, body: Node) -> bool:
    """Say whether each run of a block reads or writes an expression, in every build."""
    if usage_of(program, file, whole_of(node)) is Usage.OTHER or JUMPS & file.words(body.start_byte, node.start_byte):
        return False
    if file.branches_around(node.start_byte) != file.branches_around(body.start_byte):
        return False
    while node != body:
        outer = node.parent
        if outer is None or _may_skip(program, outer, node):
            return False
        node = outer
    return True


def _may_skip(program: Program, outer: Node, node: Node) -> bool:
    if outer.type in ("if_statement", "conditional_expression", "switch_statement"):
        return child(outer, "condition") != node
    if outer.type == "binary_expression":
        return operator_of(outer) in ("&&", "||", "and", "or") and child(outer, "right") == node
    if outer.type == "call_expression":
        return syntax.last_name(child(outer, "function")) in program.macros
    if outer.type == "for_statement":
        return child(outer, "body") != node or not _runs_at_least_once(program, outer)
    return outer.type in (*LOOPS, "lambda_expression", "sizeof_expression", "decltype", "ERROR")


def _runs_at_least_once(program: Program, loop: Node) -> bool:
    head = syntax.text_of(child(loop, "initializer")) + syntax.text_of(child(loop, "condition"))
    counted = re.fullmatch(r"[\w\s]*\b(\w+)\s*=\s*0\s*;\s*\1\s*<\s*(\w+)", head)
    return counted is not None and (program.evaluate(counted[2]) or 0) > 0
