"""The local variables behind a line of CUDA C++, found by following its names out through the inline chain."""

from collections.abc import Iterator

from tree_sitter import Node

from diagnose.binary.line_table import Position
from diagnose.model.evidence import Location
from diagnose.source.cuda import indexing, outline, syntax
from diagnose.source.cuda.outline import CudaOutline
from diagnose.source.cuda.syntax import Declaration, text_of
from diagnose.source.language import Use, Variable, VariableFinder
from diagnose.source.sources import Sources

_OTHER_MEMORY = ("__shared__", "__constant__", "extern ", "static ")
_MOST_DEPTH = 24  # through aliases and parameters


def _roots(node: Node | None) -> Iterator[Node]:
    """Yield the names whose storage an expression may refer to: `a` for `&a[i].x`, both arms of `c ? a : b`."""
    if node is None:
        return
    if node.type in ("identifier", "this") or _is_misread_argument(node):
        yield node
    elif node.type == "conditional_expression":
        yield from _roots(node.child_by_field_name("consequence"))
        yield from _roots(node.child_by_field_name("alternative"))
    elif node.type == "call_expression":
        called = node.child_by_field_name("function")
        if called and called.type in ("field_expression", "identifier"):
            yield from _roots(called)
        yield from _roots(node.child_by_field_name("arguments"))
    elif inner := node.child_by_field_name("argument") or node.child_by_field_name("value"):
        yield from _roots(inner)
    else:
        for child in node.named_children:
            yield from _roots(child)


def _is_misread_argument(node: Node) -> bool:
    """In `Span view(data);` the parser takes `data` for the type of a parameter."""
    return node.type == "type_identifier" and node.parent is not None and node.parent.type == "parameter_declaration"


def _is_used_as(node: Node, use: Use) -> bool:
    if use == "indexed":
        return syntax.is_run_time_access(node)
    if use == "passed":
        return node.type in ("call_expression", "init_declarator")
    return node.type == "identifier"


def _is_in_passed_lambda(text: CudaOutline, name: Node, line: int) -> bool:
    """Say whether a name is declared inside a lambda that the statement on a line only makes."""
    declaration = text.tree.declaration_of(name)
    owner = syntax.enclosing_function(declaration.name) if declaration else None
    return owner is not None and owner.type == "lambda_expression" and owner.start_point[0] >= line - 1


def _is_address(name: Node, declaration: Declaration) -> bool:
    """Say whether a name stands for where its variable is: `&x`, or an array with no subscript."""
    if text_of(name.parent).startswith("&"):
        return True
    return bool(declaration.extents) and name.parent is not None and name.parent.type != "subscript_expression"


class CudaVariableFinder(VariableFinder):
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._found: dict[tuple[Position, Use], list[Variable]] = {}
        self._resolved: dict[tuple[Position, int], list[Variable]] = {}
        self._depth = 0

    def on(self, position: Position, use: Use) -> list[Variable]:
        if (position, use) not in self._found:
            self._found[position, use] = list(self._search(position, use))
        return self._found[position, use]

    def may_hide_one(self, position: Position) -> bool:
        text = self._outline(position)
        return text is not None and any(
            indexing.hides_an_object(text.tree, node) for node in text.tree.in_statement(position[0][1])
        )

    def _outline(self, position: Position) -> CudaOutline | None:
        """A library's text is not read: what it is given shows on the user's line."""
        if not position or (position[1:] and self._sources.is_library(position[0][0])):
            return None
        file = self._sources.file(position[0][0])
        return outline.of(file) if file else None

    def _location(self, position: Position, node: Node) -> Location:
        text = self._outline(position)
        assert text is not None
        return self._sources.location_of(position[0][0], text.span_of(node))

    def _search(self, position: Position, use: Use) -> Iterator[Variable]:
        text = self._outline(position)
        if text is None:
            return
        for node in text.tree.in_statement(position[0][1]):
            if _is_used_as(node, use):
                for name in _roots(node):
                    if use != "indexed" and _is_in_passed_lambda(text, name, position[0][1]):
                        continue
                    for variable in self._resolve(position, name):
                        loops = indexing.counting_loops(text.tree, node)
                        yield variable._replace(use=self._location(position, node), counted_by=loops)

    def _resolve(self, position: Position, name: Node) -> list[Variable]:
        """Return what a name can stand for. Pointers that are set from each other lead back to it, and add nothing."""
        key = position, name.id
        if key not in self._resolved and self._depth < _MOST_DEPTH:
            self._resolved[key] = []
            self._depth += 1
            found = {(one.declaration, one.is_plain_value): one for one in self._behind(position, name)}
            self._depth -= 1
            self._resolved[key] = list(found.values())
        return self._resolved.get(key, [])

    def _behind(self, position: Position, name: Node) -> Iterator[Variable]:
        text = self._outline(position)
        function = syntax.enclosing_function(name)
        if text is None or function is None:
            return
        declaration = text.tree.declaration_of(name)
        if declaration is None:
            if _is_member(function):
                yield from self._in_caller(position[1:], function, None)
            return
        owner = syntax.enclosing_function(declaration.name)
        is_captured = owner != function and not declaration.is_alias
        if is_captured and "&" not in text_of(function.child_by_field_name("captures")):
            yield from self._in_caller(position[1:], function, None)  # its copy is in the closure that was called
        elif declaration.is_parameter and (declaration.is_alias or (position[1:] and declaration.is_generic)):
            yield from self._in_caller(position[1:], owner, declaration)
        elif declaration.is_alias or _is_deduced_alias(declaration):
            for root in _given_to(declaration):
                yield from self._resolve(position, root)
        elif not any(word in declaration.specifiers for word in _OTHER_MEMORY):
            yield from self._itself_or_viewed(position, text, name, declaration)

    def _itself_or_viewed(
        self, position: Position, text: CudaOutline, name: Node, declaration: Declaration
    ) -> Iterator[Variable]:
        """A struct that is made from another variable may be a mere view of it, as a span is."""
        kind = text.types.of(declaration)
        is_struct = not declaration.extents and not declaration.is_scalar
        made_from: list[Variable] = []
        is_view = False
        for root in _given_to(declaration) if is_struct else ():
            given = text.tree.declaration_of(root)
            if given and (_is_address(root, given) or not (given.is_parameter or given.is_scalar)):
                behind = self._resolve(position, root)
                made_from += behind
                is_view = is_view or _is_address(root, given) or any(one.name != text_of(root) for one in behind)
        if is_view or kind.size is None:
            yield from made_from
        if kind.size is not None or not (is_view and made_from):
            location = self._location(position, declaration.name)
            is_plain = declaration.is_scalar and not kind.is_volatile and not _is_address(name, declaration)
            yield Variable(text_of(declaration.name), location, location, kind, declaration.is_parameter, is_plain)

    def _in_caller(
        self, position: Position, function: Node | None, parameter: Declaration | None
    ) -> Iterator[Variable]:
        """Find what the caller passes for a parameter, or as the object of a method."""
        text = self._outline(position)
        if text is None:
            yield from self.on(position[1:], "passed")
            return
        called = syntax.function_name(function)
        nodes = text.tree.in_statement(position[0][1])
        calls = [node for node in nodes if node.type == "call_expression"]
        named = [call for call in calls if syntax.last_name(call.child_by_field_name("function")) == called]
        if called == "operator[]":
            named = [node for node in nodes if node.type == "subscript_expression"]
        if not named and not called.removeprefix("operator()"):  # a functor or a lambda
            named = calls
        for call in named:
            for root in _roots(_given(call, parameter)) if parameter else _receivers(call):
                yield from self._resolve(position, root)


def _given(call: Node, parameter: Declaration) -> Node | None:
    arguments = call.child_by_field_name("arguments") or call.child_by_field_name("indices")
    if arguments is None or parameter.statement.parent is None:
        return None
    declared = [child for child in parameter.statement.parent.named_children if child.type != "comment"]
    values = [child for child in arguments.named_children if child.type != "comment"]
    number = declared.index(parameter.statement)
    return values[number] if number < len(values) else None


def _receivers(call: Node) -> Iterator[Node]:
    return _roots(call.child_by_field_name("function") or call.child_by_field_name("argument"))


def _is_member(function: Node) -> bool:
    """A name that a method does not declare is taken for a member of its object."""
    in_class = any(outer.type == "field_declaration_list" for outer in syntax.ancestors(function))
    return in_class or "::" in text_of(function.child_by_field_name("declarator")).partition("(")[0]


def _is_deduced_alias(declaration: Declaration) -> bool:
    value = declaration.value
    return "auto" in declaration.specifiers.split() and value is not None and text_of(value).startswith("&")


def _given_to(declaration: Declaration) -> Iterator[Node]:
    """Yield the other names that a variable or its members are set from, anywhere in its function."""
    values = [declaration.value]
    function = syntax.enclosing_function(declaration.name)
    if function and not declaration.is_reference:
        for assignment in syntax.assignments_in(function):
            if text_of(assignment.child_by_field_name("left")).partition(".")[0] == text_of(declaration.name):
                values.append(assignment.child_by_field_name("right"))
    for value in values:
        yield from (root for root in _roots(value) if root.text != declaration.name.text)
