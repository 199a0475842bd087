"""One CUDA C++ file, parsed by tree-sitter: which functions, names and declarations stand on a line."""

import functools
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from diagnose.source.cuda import constants

_DIRECTIVE = re.compile(rb"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(?![\w(])[ \t]*(.*?)[ \t]*(?://.*)?$", re.MULTILINE)
_QUALIFIER = re.compile(r"(?:\s*(?:__\w+__|static|inline))*")
_QUALIFIER_MACRO = rb"[A-Z][A-Z\d_]*(?:DEVICE|INLINE|GLOBAL|UNROLL)\b(?!\s*[(;,)=])|__grid_constant__"
_FUNCTIONS = ("function_definition", "lambda_expression")
_DECLARATIONS = ("declaration", "parameter_declaration", "optional_parameter_declaration", "for_range_loop")
_SCOPES = ("compound_statement", "for_statement", "for_range_loop", *_FUNCTIONS)
_SIZES = {"char": 1, "bool": 1, "short": 2, "half": 2, "bfloat16": 2, "int": 4, "float": 4, "double": 8, "long": 8}


class Declaration(NamedTuple):
    name: Node
    statement: Node
    is_parameter: bool
    is_alias: bool  # a pointer or a reference
    extents: list[Node | None]  # of an array
    value: Node | None

    @property
    def specifiers(self) -> str:
        first = self.statement.child_by_field_name("declarator") or self.name
        return text_of(self.statement)[: first.start_byte - self.statement.start_byte]

    @property
    def is_scalar(self) -> bool:
        kind = self.statement.child_by_field_name("type")
        return not self.extents and kind is not None and kind.type in ("primitive_type", "sized_type_specifier")


def text_of(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def ancestors(node: Node | None) -> Iterator[Node]:
    while node := node and node.parent:
        yield node


def descendants(node: Node, row: int | None = None) -> Iterator[Node]:
    """Yield a node and those below it in source order; with `row`, only those that reach that row."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        children = reversed(current.named_children)
        pending += [c for c in children if row is None or c.start_point[0] <= row <= c.end_point[0]]


def enclosing_function(node: Node) -> Node | None:
    return next((outer for outer in ancestors(node) if outer.type in _FUNCTIONS), None)


def function_declarator(function: Node) -> Node | None:
    declarator = function.child_by_field_name("declarator")
    return (
        next((n for n in descendants(declarator) if n.type.endswith("function_declarator")), None)
        if declarator
        else None
    )


def function_name(function: Node | None) -> str:
    declarator = function_declarator(function) if function else None
    return last_name(declarator.child_by_field_name("declarator")) if declarator else ""


def last_name(node: Node | None) -> str:
    """Return `f` for `ns::f<int>` and `object.f`."""
    while node and (inner := node.child_by_field_name("field") or node.child_by_field_name("name")):
        node = inner
    return text_of(node)


def _declarations_in(statement: Node) -> Iterator[Declaration]:
    for declarator in statement.children_by_field_name("declarator"):
        node: Node | None = declarator
        is_alias, extents, value = False, [], declarator.child_by_field_name("value")
        while node and node.type != "identifier":
            if node.type == "array_declarator":
                is_alias = False  # the innermost declarator decides: `float* rows[4]` is an array
                extents.append(node.child_by_field_name("size"))
            elif node.type in ("pointer_declarator", "reference_declarator"):
                is_alias = True
            node = node.child_by_field_name("declarator") or (node.named_children[-1] if node.named_children else None)
        if node:
            is_parameter = "parameter" in statement.type
            value = value or statement.child_by_field_name("right")
            yield Declaration(
                node, statement, is_parameter, is_alias or (is_parameter and bool(extents)), extents, value
            )


class Syntax:
    def __init__(self, text: str, *, is_masked: bool = False) -> None:
        """In a text that `is_masked`, directives and qualifiers are already blank."""
        self._text = text
        self.defines = _DEFINE.findall(text)
        code = text.encode() if is_masked else self._masked()
        self.root = Parser(Language(tree_sitter_cuda.language())).parse(code).root_node
        self._on_line: dict[int, list[Node]] = {}
        self._declared: dict[int, list[Declaration]] = {}

    def _masked(self) -> bytes:
        """Directives and macros that stand for qualifiers derail the parser. Blanks keep every position."""
        qualifiers = {name.encode() for name, body in self.defines if _QUALIFIER.fullmatch(body)}
        macros = re.compile(rb"\b(?:" + b"|".join([*(name + rb"\b" for name in qualifiers), _QUALIFIER_MACRO]) + rb")")
        code = _DIRECTIVE.sub(lambda match: re.sub(rb".", b" ", match[0]), self._text.encode())
        return macros.sub(lambda match: b" " * len(match[0]), code)

    def on_line(self, line: int) -> list[Node]:
        """Return the nodes that reach a line, outermost first."""
        if line not in self._on_line:
            self._on_line[line] = list(descendants(self.root, line - 1))
        return self._on_line[line]

    def function_at(self, line: int) -> Node | None:
        return next((node for node in self.on_line(line) if node.type == "function_definition"), None)

    @functools.cached_property
    def functions(self) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        pending = [self.root]
        while pending:
            if (node := pending.pop()).type == "function_definition":
                found.setdefault(function_name(node), []).append(node)
            else:
                pending += reversed(node.named_children)
        return found

    def declaration_of(self, use: Node) -> Declaration | None:
        """Return the local or parameter that a name refers to."""
        outer = [node for node in ancestors(use) if node.type in _FUNCTIONS]
        if not outer:
            return None
        if outer[-1].id not in self._declared:
            statements = (node for node in descendants(outer[-1]) if node.type in _DECLARATIONS)
            self._declared[outer[-1].id] = [found for statement in statements for found in _declarations_in(statement)]
        for declaration in reversed(self._declared[outer[-1].id]):
            if declaration.name.text == use.text and declaration.name.start_byte <= use.start_byte:
                scope = next(node for node in ancestors(declaration.name) if node.type in _SCOPES)
                if use.end_byte <= scope.end_byte:
                    return declaration
        return None

    def size_of(self, declaration: Declaration) -> int | None:
        """Return the bytes of an array of built-in elements whose extents are plain constants."""
        kind = text_of(declaration.statement.child_by_field_name("type"))
        element = re.search(
            r"int(8|16|32|64)_t|(long|char|bool|short|half|bfloat16|float|double|int|unsigned)([1-4]?)$", kind
        )
        extents = [constants.evaluate(text_of(extent), self._constants) for extent in declaration.extents]
        if not element or not all(extents):
            return None
        size = int(element[1]) // 8 if element[1] else _SIZES.get(element[2], 4) * int(element[3] or 1)
        return size * math.prod(extent or 0 for extent in extents)

    @functools.cached_property
    def _constants(self) -> dict[str, str]:
        return constants.defined_in(self._text, self.defines)
