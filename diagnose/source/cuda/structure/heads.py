"""Functions: their heads and their calls."""

import re
from typing import NamedTuple

from tree_sitter import Node

from diagnose.source.cuda import syntax
from diagnose.source.cuda.structure import expressions
from diagnose.source.cuda.structure.expressions import Usage, child
from diagnose.source.cuda.structure.memory import remembered
from diagnose.source.cuda.structure.parsed_file import ParsedFile
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Span

_OWNERS = ("function_definition", "declaration", "field_declaration", "template_instantiation")
_CONTAINERS = ("translation_unit", "declaration_list")
_INLINE = frozenset({"inline", "__inline__", "__forceinline__", "constexpr"})


class Parameter(NamedTuple):
    span: Span  # with its qualifiers
    name: Span | None
    words: frozenset[str]
    is_const: bool


class Head(NamedTuple):
    """One declaration or definition of a function."""

    name: Span
    specifiers: Span  # all that stands before the name, but for `template <…>`
    spelled: str  # the specifiers with this build's macros expanded
    parameters: tuple[Parameter, ...]
    body: Span | None
    is_template: bool
    is_in_class: bool
    is_in_unnamed_namespace: bool

    def says(self, word: str) -> bool:
        return bool(re.search(rf"\b{word}\b", self.spelled))

    @property
    def is_kernel(self) -> bool:
        return self.says("__global__")

    @property
    def is_internal(self) -> bool:
        return self.is_in_unnamed_namespace or (self.says("static") and not self.is_in_class)

    @property
    def is_inline(self) -> bool:
        """Whether every file that calls it must also hold its definition."""
        return any(map(self.says, _INLINE)) or (self.is_in_class and self.body is not None)


class Call(NamedTuple):
    span: Span
    arguments: tuple[Span, ...]
    usage: Usage  # of its result


@remembered
def _head(program: Program, file: ParsedFile, declarator: Node) -> Head | None:
    owner = next((node for node in syntax.ancestors(declarator) if node.type in _OWNERS), None)
    name = child(declarator, "declarator")
    if owner is None or name is None:
        return None
    start = file.start_with_qualifiers(owner)
    outward = list(syntax.ancestors(owner))
    body = child(owner, "body")
    return Head(
        name=file.span(name),
        specifiers=file.between(start, name.start_byte),
        spelled=program.macros.expanded(file.code[start : name.start_byte]),
        parameters=tuple(_parameter(file, node) for node in expressions.parameters_of(declarator)),
        body=file.span(body) if body else None,
        is_template=any(node.type == "template_declaration" for node in outward),
        is_in_class=any(node.type == "field_declaration_list" for node in outward),
        is_in_unnamed_namespace=any(n.type == "namespace_definition" and not child(n, "name") for n in outward),
    )


def _parameter(file: ParsedFile, node: Node) -> Parameter:
    declarator = child(node, "declarator")
    names = [part for part in syntax.descendants(declarator) if part.type == "identifier"] if declarator else []
    return Parameter(
        span=file.between(file.start_with_qualifiers(node), node.end_byte),
        name=file.span(names[0]) if names else None,
        words=expressions.specifier_words(file, node),
        is_const=bool(re.search(r"\bconst\b", file.code[file.gap_before(node) : node.end_byte])),
    )


def of_definition(program: Program, file: ParsedFile, definition: Node | None) -> Head | None:
    declarator = syntax.function_declarator(definition) if definition else None
    return _head(program, file, declarator) if declarator else None


def at(program: Program, path: str, line: int) -> Head | None:
    """Return the function whose definition holds a line."""
    file = program.file(path)
    return of_definition(program, file, file.syntax.function_at(line)) if file else None


@remembered
def around(program: Program, span: Span) -> Head | None:
    file = program.files[span.path]
    definitions = (node for node in syntax.ancestors(file.node(span)) if node.type == "function_definition")
    # A macro that opens a loop reads like a definition inside the real one.
    real = (node for node in definitions if node.parent and node.parent.type != "compound_statement")
    return of_definition(program, file, next(real, None))


def short_name(head: Head) -> str:
    """Return `f` for `Outer<T>::f<3>`."""
    return re.sub(r"<[^()]*>$", "", head.name.text).rpartition("::")[2].strip()


@remembered
def named(program: Program, name: str) -> list[Head]:
    found = (_head(program, file, declarator) for file, declarator in expressions.declarators(program, name))
    return list(filter(None, found))


def alike(program: Program, head: Head) -> list[Head]:
    """Return a definition, and the other declarations that may be of the same function."""
    others = named(program, short_name(head))
    return [head, *(other for other in others if not other.body and len(other.parameters) == len(head.parameters))]


@remembered
def call_nodes(program: Program, name: str) -> list[tuple[ParsedFile, Node]]:
    found = []
    for file, node in program.named(name):
        while node.parent and node in (child(node.parent, "name"), child(node.parent, "field")):
            node = node.parent
        if node.parent and node.parent.type == "call_expression" and child(node.parent, "function") == node:
            found.append((file, node.parent))
    return found


def arguments_of(call: Node) -> list[Node]:
    arguments = child(call, "arguments")
    return arguments.named_children if arguments else []


@remembered
def calls(program: Program, name: str) -> list[Call] | None:
    """Return every call of a name in this translation unit, or None if it is also used in some other way."""
    nodes = call_nodes(program, name)
    if not program.accounts_for(name, len(nodes) + len(named(program, name))):
        return None
    return [
        Call(
            file.span(call),
            tuple(map(file.span, arguments_of(call))),
            expressions.usage_of(program, file, expressions.whole_of(call)),
        )
        for file, call in nodes
    ]


@remembered
def given_for(program: Program, parameter: Span) -> list[Span] | None:
    """Return what every call in this translation unit gives for a parameter, if all of them can be seen."""
    head = around(program, parameter)
    names = [other.name for other in head.parameters] if head else []
    if head is None or head.is_kernel or parameter not in names or head.says("virtual"):
        return None
    position = names.index(parameter)
    name = short_name(head)
    found = calls(program, name) if name.isidentifier() else None
    if not found or any(len(call.arguments) <= position for call in found):
        return None
    return [call.arguments[position] for call in found]


def callees(program: Program, within: Span) -> list[Head]:
    """Return the user's functions that may be called in a stretch of code."""
    file = program.files[within.path]
    nodes = (node for node in syntax.descendants(file.node(within)) if node.type == "call_expression")
    names = dict.fromkeys(syntax.last_name(child(node, "function")) for node in nodes)
    return [head for name in names if name.isidentifier() for head in named(program, name) if head.body]


def leading_to(program: Program, head: Head) -> list[Head] | None:
    """Return a function and all that can call it, up to the kernels; None if a call may be hidden, or recursive."""
    reaching = [head]
    for callee in reaching:
        name = short_name(callee)
        if callee.is_kernel:
            continue
        is_virtual = any(other.says("virtual") for other in named(program, name))
        if is_virtual or not name.isidentifier() or calls(program, name) is None:
            return None
        for file, call in call_nodes(program, name):
            caller = around(program, file.span(call))
            is_in_lambda = any(outer.type == "lambda_expression" for outer in syntax.ancestors(call))
            if caller is None or caller == head or is_in_lambda:
                return None
            if caller not in reaching and (caller.is_kernel or caller.says("__device__")):
                reaching.append(caller)
    return reaching


def room_for_helper(program: Program, head: Head) -> Span | None:
    """Return the start of the file's first function that stands under the same `#if`s and namespaces as this one."""
    file = program.files[head.name.path]
    item = file.node(head.name)
    while item.parent and not _holds_helpers(item.parent):
        item = item.parent
    for sibling in item.parent.named_children if item.parent else ():
        start = file.start_with_qualifiers(sibling)
        same_branch = file.branches_around(start) == file.branches_around(head.name.start)
        if same_branch and re.search(r"\)[^;]*\{", syntax.text_of(sibling)) and start <= head.name.start:
            return _above_comments(file, start)
    return None


def _holds_helpers(node: Node) -> bool:
    return node.type in _CONTAINERS and not (node.parent and node.parent.type == "linkage_specification")


def _above_comments(file: ParsedFile, start: int) -> Span:
    """Keep a comment with the function that it is about."""
    gap = len(file.uncommented[:start].rstrip())
    text = file.content[gap:start]
    blank_lines = [match.end() for match in re.finditer(rb"\n[ \t\r]*\n", text)]
    if blank_lines and b"/*" not in text[: blank_lines[-1]].rpartition(b"*/")[2]:
        start = gap + blank_lines[-1]
    return file.between(start, start)
