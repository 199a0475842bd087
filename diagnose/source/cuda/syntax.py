"""One CUDA C++ file, parsed by tree-sitter: which functions, names and declarations stand on a line."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

_DIRECTIVE = re.compile(rb"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(?![\w(])[ \t]*(.*?)[ \t]*(?://.*)?$", re.MULTILINE)
_QUALIFIER = re.compile(r"(?:\s*(?:__\w+__|static|inline))*")
_QUALIFIER_MACRO = rb"[A-Z][A-Z\d_]*(?:DEVICE|INLINE|GLOBAL|UNROLL)\b(?!\s*[(;,)=])|__grid_constant__"
_LAMBDA_SPACE = re.compile(rb"(?<=\])(?:[ \t]*__(?:host|device)__)+")
# A parameter whose type a macro makes. Taking it for a reference leads on to the caller's variable.
_MACRO_TYPE = re.compile(rb"\b[A-Z][A-Z\d_]*\((\w+)\)(?= \w+[,)])")
_FUNCTIONS = ("function_definition", "lambda_expression")
_DECLARATIONS = ("declaration", "parameter_declaration", "optional_parameter_declaration", "for_range_loop")
SCOPES = ("compound_statement", "for_statement", "for_range_loop", *_FUNCTIONS)
_STATEMENTS = ("expression_statement", "declaration", "return_statement", "condition_clause")
_NAMES = ("identifier", "field_identifier")
_SCALAR_NAME = re.compile(r"(std::)?(u?int\d+_t|size_t|uint|half|__half)")


class Declaration(NamedTuple):
    name: Node
    statement: Node
    is_parameter: bool
    is_alias: bool  # a pointer or a reference
    extents: list[Node | None]  # of an array
    value: Node | None
    holds_pointers: bool  # it is one, or an array of them

    @property
    def is_reference(self) -> bool:
        return self.is_alias and not self.holds_pointers

    @property
    def is_generic(self) -> bool:
        """Whether its type is a bare name that a template may have made a pointer."""
        kind = self.statement.child_by_field_name("type")
        templates = (outer for outer in ancestors(self.statement) if outer.type == "template_declaration")
        headings = " ".join(text_of(template.child_by_field_name("parameters")) for template in templates)
        return text_of(kind) in ("auto", *re.findall(r"\w+", headings))

    @property
    def specifiers(self) -> str:
        first = self.statement.child_by_field_name("declarator") or self.name
        return text_of(self.statement)[: first.start_byte - self.statement.start_byte]

    @property
    def is_scalar(self) -> bool:
        kind = self.statement.child_by_field_name("type")
        if self.extents or kind is None:
            return False
        return kind.type in ("primitive_type", "sized_type_specifier") or bool(_SCALAR_NAME.fullmatch(text_of(kind)))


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


def is_run_time_access(node: Node) -> bool:
    """Say whether a node is `*p`, or a subscript that is not all literals."""
    if node.type == "pointer_expression":
        return text_of(node).startswith("*")
    indices = node.child_by_field_name("indices") if node.type == "subscript_expression" else None
    return indices is not None and any(inner.type == "identifier" for inner in descendants(indices))


@functools.lru_cache(maxsize=64)
def assignments_in(function: Node) -> list[Node]:
    return [node for node in descendants(function) if node.type in ("assignment_expression", "update_expression")]


def declarations_in(statement: Node) -> Iterator[Declaration]:
    is_parameter = "parameter" in statement.type
    for declarator in statement.children_by_field_name("declarator"):
        node: Node | None = declarator
        is_alias = holds_pointers = False
        extents = []
        value = declarator.child_by_field_name("value") or statement.child_by_field_name("right")
        while node and node.type not in _NAMES:
            if node.type == "array_declarator":
                is_alias = False  # the innermost declarator decides: `float* rows[4]` is an array
                extents.append(node.child_by_field_name("size"))
            elif node.type in ("pointer_declarator", "reference_declarator"):
                is_alias = True
                holds_pointers = node.type == "pointer_declarator"
            elif node.type == "function_declarator" and statement.type == "field_declaration":
                return  # a method
            elif node.type == "function_declarator":  # `Span view(data)` reads like the heading of a function
                value = node.child_by_field_name("parameters")
            node = node.child_by_field_name("declarator") or (node.named_children[-1] if node.named_children else None)
        if node:
            is_alias = is_alias or (is_parameter and bool(extents))
            yield Declaration(node, statement, is_parameter, is_alias, extents, value, holds_pointers)


def _blank(match: re.Match[bytes]) -> bytes:
    return b" " * len(match[0])


class Syntax:
    def __init__(self, text: str, *, is_masked: bool = False) -> None:
        """In a text that `is_masked`, directives and qualifiers are already blank."""
        self._text = text
        self.defines = _DEFINE.findall(text)
        code = text.encode() if is_masked else self._masked()
        self.root = Parser(Language(tree_sitter_cuda.language())).parse(code).root_node
        self._on_line: dict[int, list[Node]] = {}
        self._in_statement: dict[int, list[Node]] = {}
        self._declared: dict[int, list[Declaration]] = {}

    def _masked(self) -> bytes:
        """Directives and macros that stand for qualifiers derail the parser. Blanks keep every position."""
        qualifiers = {name.encode() for name, body in self.defines if _QUALIFIER.fullmatch(body)}
        macros = re.compile(rb"\b(?:" + b"|".join([*(name + rb"\b" for name in qualifiers), _QUALIFIER_MACRO]) + rb")")
        code = _DIRECTIVE.sub(lambda match: re.sub(rb".", b" ", match[0]), self._text.encode())
        code = _MACRO_TYPE.sub(lambda match: (match[1] + b"&").rjust(len(match[0])), code)
        return _LAMBDA_SPACE.sub(_blank, macros.sub(_blank, code))

    def on_line(self, line: int) -> list[Node]:
        """Return the nodes that reach a line, outermost first."""
        if line not in self._on_line:
            self._on_line[line] = list(descendants(self.root, line - 1))
        return self._on_line[line]

    def in_statement(self, line: int) -> list[Node]:
        """Return the nodes that a line record stands for: nvcc gives a statement's first line to all of it."""
        if line not in self._in_statement:
            reaching = self.on_line(line)
            # A function that opens above this line holds it. What surrounds that, such as a launch, is other code.
            around = [node for node in reaching if node.type in _FUNCTIONS and node.start_point[0] < line - 1]
            nodes = list(descendants(around[-1], line - 1)) if around else reaching
            found = dict.fromkeys(nodes)
            for node in nodes:
                if node.type in _STATEMENTS and node.start_point[0] == line - 1:
                    found |= dict.fromkeys(descendants(node))
            self._in_statement[line] = list(found)
        return self._in_statement[line]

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
            self._declared[outer[-1].id] = [found for statement in statements for found in declarations_in(statement)]
        for declaration in reversed(self._declared[outer[-1].id]):
            if declaration.name.text == use.text and declaration.name.start_byte <= use.start_byte:
                scope = next(node for node in ancestors(declaration.name) if node.type in SCOPES)
                if use.end_byte <= scope.end_byte:
                    return declaration
        return None
