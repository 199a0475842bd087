"""Name the local variable behind some accesses, by following names on their lines out through the inline chain."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from diagnose.model.evidence import Location
from diagnose.sass.listing import Position
from diagnose.source.cuda import outline, syntax
from diagnose.source.cuda.syntax import Declaration, Syntax, text_of
from diagnose.source.language import Use, Variable, VariableFinder
from diagnose.source.sources import Sources

_OTHER_MEMORY = ("__shared__", "__constant__", "extern ")
_MOST_ALIASES = 6
_LARGEST_SCALAR = 8


def _roots(node: Node | None) -> Iterator[Node]:
    """Yield the names whose storage an expression may refer to: `a` for `&a[i].x`, both arms of `c ? a : b`."""
    if node is None:
        return
    if node.type in ("identifier", "this"):
        yield node
    elif node.type == "conditional_expression":
        yield from _roots(node.child_by_field_name("consequence"))
        yield from _roots(node.child_by_field_name("alternative"))
    elif node.type == "call_expression":
        called = node.child_by_field_name("function")
        if called and called.type == "field_expression":
            yield from _roots(called)
        yield from _roots(node.child_by_field_name("arguments"))
    elif inner := node.child_by_field_name("argument") or node.child_by_field_name("value"):
        yield from _roots(inner)
    else:
        for child in node.named_children:
            yield from _roots(child)


def _has_variable_index(node: Node) -> bool:
    indices = node.child_by_field_name("indices")
    return indices is not None and any(inner.type == "identifier" for inner in syntax.descendants(indices))


class CudaVariableFinder(VariableFinder):
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._found: dict[tuple[Position, Use], list[Variable]] = {}

    def best(
        self, keys: Iterable[Position], use: Use, others: Iterable[Position], size: int, by_counter: bool
    ) -> list[Variable]:
        named = [variable for position in keys for variable in self.on(position, use)]
        # A scalar lives in memory only for a reason that the source shows, or behind a reference.
        most_scalars = {"passed": 1, "chosen": 2}.get(use, 0)
        plain_scalars = size <= _LARGEST_SCALAR * most_scalars
        tiers = [
            [v for v in named if v.is_volatile and use == "any"],
            [v for v in named if v.is_addressed or not v.is_scalar],
            named if plain_scalars else [],
        ]
        candidates = {variable.declaration: variable for variable in reversed(next(filter(None, tiers), []))}
        votes = Counter(variable.declaration for variable in named)
        if len(candidates) > 1:
            votes.update(key for position in others for key in {v.declaration for v in self.on(position, "any")})
        scores = {
            key: (v.size is None or v.size <= size, v.by_counter == by_counter, votes[key], v.size == size)
            for key, v in candidates.items()
        }
        chosen = [candidates[key] for key in candidates if use == "chosen" or scores[key] == max(scores.values())]
        return sorted(chosen, key=lambda variable: (variable.declaration.line, variable.declaration.column))

    def on(self, position: Position, use: Use) -> list[Variable]:
        if (position, use) not in self._found:
            # The innermost function may be a constructor or an operator that no line calls by name,
            # and an index can hide in a macro.
            uses: list[Use] = [use, "chosen"] if use == "indexed" else [use]
            tries = (list(self._search(position[start:], how)) for how in uses for start in range(len(position)))
            self._found[position, use] = next(filter(None, tries), [])
        return self._found[position, use]

    def _syntax(self, position: Position) -> Syntax | None:
        source = self._sources.file(position[0][0]) if position else None
        return outline.of(source).tree if source else None

    def _search(self, position: Position, use: Use) -> Iterator[Variable]:
        tree = self._syntax(position)
        if tree is None:
            if position[1:]:
                yield from self._search(position[1:], "passed")
            return
        row = position[0][1] - 1
        for node in tree.on_line(position[0][1]):
            if (
                (use == "indexed" and node.type == "subscript_expression" and _has_variable_index(node))
                or (use == "indexed" and node.type == "pointer_expression" and text_of(node).startswith("*"))
                or (use == "passed" and node.type == "call_expression")
            ):
                names = list(_roots(node))
            else:
                names = (
                    [node]
                    if use in ("any", "chosen") and node.type == "identifier" and node.start_point[0] == row
                    else []
                )
            for name in names:
                for variable in self._resolve(position, name, node, None, _MOST_ALIASES):
                    if use != "indexed" or not variable.is_scalar:
                        yield variable

    def _resolve(
        self, position: Position, name: Node, shown: Node, inside: str | None, depth: int
    ) -> Iterator[Variable]:
        tree, function = self._syntax(position), syntax.enclosing_function(name)
        if tree is None or not depth:
            return
        declaration = tree.declaration_of(name)
        inside = inside or syntax.function_name(function)
        if declaration is None:
            if function and _is_method(function):
                yield from self._in_caller(position[1:], function, None, inside, depth)
        elif declaration.is_parameter and (declaration.is_alias or (position[1:] and not declaration.is_scalar)):
            yield from self._in_caller(position[1:], function, declaration, inside, depth)
        elif declaration.is_alias or _is_deduced_alias(declaration):
            for value in _values_of(declaration, function):
                is_choice = value.type == "conditional_expression"
                for root in _roots(value):
                    if root.text != name.text:
                        yield from self._resolve(position, root, value if is_choice else shown, inside, depth - 1)
        elif _may_be_local(declaration):
            yield self._variable(position[0][0], tree, declaration, name, shown, inside)

    def _variable(
        self, file: str, tree: Syntax, declaration: Declaration, name: Node, shown: Node, inside: str | None
    ) -> Variable:
        own = syntax.function_name(syntax.enclosing_function(declaration.name))
        return Variable(
            text_of(declaration.name),
            self._location(file, declaration.name),
            self._location(file, shown),
            tree.size_of(declaration),
            declaration.is_scalar,
            "volatile" in declaration.specifiers,
            _is_indexed_by_counters(tree, name),
            text_of(name.parent).startswith("&"),
            inside if inside != own else None,
        )

    def _location(self, recorded: str, node: Node) -> Location:
        source = self._sources.file(recorded)
        if source is None:
            return self._sources.location(recorded, node.start_point[0] + 1)
        return self._sources.location_of(recorded, outline.of(source).span_of(node))

    def _in_caller(
        self, position: Position, function: Node | None, parameter: Declaration | None, inside: str | None, depth: int
    ) -> Iterator[Variable]:
        """Find what the caller passes for a parameter, or as the object of a method."""
        tree, called = self._syntax(position), syntax.function_name(function)
        if tree is None:
            yield from self._search(position[1:], "passed") if position[1:] else ()
            return
        nodes = tree.on_line(position[0][1])
        calls = [
            n
            for n in nodes
            if n.type == "call_expression" and syntax.last_name(n.child_by_field_name("function")) == called
        ]
        if not calls:  # an operator, a lambda or a constructor
            kind = "subscript_expression" if called == "operator[]" else "call_expression"
            calls = [node for node in nodes if node.type == kind]
        for call in calls:
            given = call.child_by_field_name("function") or call.child_by_field_name("argument")
            arguments = call.child_by_field_name("arguments")
            if parameter and parameter.statement.parent and arguments:
                number = parameter.statement.parent.named_children.index(parameter.statement)
                values = [child for child in arguments.named_children if child.type != "comment"]
                given = values[number] if number < len(values) else None
            for root in _roots(given):
                yield from self._resolve(position, root, call, inside, depth - 1)


def _may_be_local(declaration: Declaration) -> bool:
    specifiers = declaration.specifiers
    if any(word in specifiers for word in _OTHER_MEMORY):
        return False
    return "static " not in specifiers or "constexpr" in specifiers


def _is_indexed_by_counters(tree: Syntax, name: Node) -> bool:
    subscripts = itertools.takewhile(lambda node: node.type == "subscript_expression", syntax.ancestors(name))
    indices = [index for node in subscripts if (index := node.child_by_field_name("indices"))]
    found = [tree.declaration_of(n) for index in indices for n in syntax.descendants(index) if n.type == "identifier"]
    homes = [declared.statement.parent if declared else None for declared in found]
    return bool(homes) and all(home is not None and home.type == "for_statement" for home in homes)


def _is_method(function: Node) -> bool:
    in_class = any(outer.type == "field_declaration_list" for outer in syntax.ancestors(function))
    return in_class or "::" in text_of(function.child_by_field_name("declarator")).partition("(")[0]


def _is_deduced_alias(declaration: Declaration) -> bool:
    value = declaration.value
    return "auto" in declaration.specifiers.split() and value is not None and text_of(value).startswith("&")


def _values_of(alias: Declaration, function: Node | None) -> list[Node]:
    """Return what a pointer or a reference is set to, anywhere in its function."""
    values = [alias.value]
    if function and "*" in text_of(alias.statement).partition("=")[0]:
        for node in syntax.descendants(function):
            if node.type == "assignment_expression" and text_of(node.child_by_field_name("left")) == text_of(
                alias.name
            ):
                values.append(node.child_by_field_name("right"))
    return [value for value in values if value]
