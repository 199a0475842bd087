"""Name a thread's own array from the lines that use it. Python has no debug info to state it."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from diagnose.binary.line_table import Position
from diagnose.model.data_type import DataType
from diagnose.source.language import Use, Variable, VariableFinder
from diagnose.source.python import syntax
from diagnose.source.python.sizes import Sizes
from diagnose.source.python.syntax import Definition, Syntax
from diagnose.source.sources import Sources

_MOST_STEPS = 8  # through views and calls, from a use back to the array


class _Place(NamedTuple):
    recorded: str
    tree: Syntax
    line: int


class _Declared(NamedTuple):
    recorded: str
    tree: Syntax
    name: ast.Name | ast.arg
    size: int | None


class PythonVariableFinder(VariableFinder):
    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    def on(self, position: Position, use: Use) -> list[Variable]:
        chain = self._python_places(position)
        for depth, place in enumerate(chain):
            found = [
                self._variable(declared, place, expression)
                for expression in _uses(place, use)
                for declared in _declared(expression, place, chain[depth + 1 :], _MOST_STEPS)
            ]
            if found:
                return _each_once(found)
        return []

    def _python_places(self, position: Position) -> list[_Place]:
        places = []
        for recorded, line in position:
            file = self._sources.file(recorded) if recorded.endswith(".py") else None
            if file:
                places.append(_Place(recorded, syntax.of(file), line))
        return places

    def _variable(self, declared: _Declared, place: _Place, expression: ast.expr) -> Variable:
        name = declared.name
        span = declared.tree.span_of(name)
        spelled = name.id if isinstance(name, ast.Name) else name.arg
        return Variable(
            spelled,
            self._sources.location_of(declared.recorded, span._replace(end=span.start + len(spelled))),
            self._sources.location_of(place.recorded, place.tree.span_of(expression)),
            DataType("", declared.size, is_array=True),
            is_parameter=isinstance(name, ast.arg),
        )


def is_own_array(tree: Syntax, expression: ast.expr) -> bool:
    """Say whether an expression is part of an array of the thread's own, not of global or shared memory."""
    return bool(_declared(expression, _Place("", tree, expression.lineno), [], _MOST_STEPS))


def _declared(used: ast.expr | None, place: _Place, callers: list[_Place], steps: int) -> list[_Declared]:
    """Follow a name back to the arrays that it can stand for."""
    name = syntax.root_of(used)
    function = place.tree.function_at(name.lineno) if name else None
    if name is None or function is None or not steps:
        return []
    sizes = Sizes(place.tree)
    parameter = syntax.parameter_of(function, name.id)
    if parameter and (size := sizes.of_value(name)):  # Warp passes a vector by value
        return [_Declared(place.recorded, place.tree, parameter, size)]
    if parameter:
        return list(_arguments(function, parameter, place, callers, steps))
    found = []
    for assignment in _reaching(place.tree, name):
        target = syntax.target_of(assignment)
        size = sizes.of_value(assignment.value)
        if isinstance(target, ast.Name) and (size or sizes.makes_array(assignment.value)):
            found.append(_Declared(place.recorded, place.tree, target, size))
        else:
            for viewed in _viewed_by(assignment.value):
                found += _declared(viewed, place, callers, steps - 1)
    return found


def _arguments(
    function: Definition, parameter: ast.arg, place: _Place, callers: list[_Place], steps: int
) -> Iterator[_Declared]:
    """CuTe DSL records no inline chain, so there every call in the file counts."""
    caller = callers[0] if callers else place
    scope = caller.tree.expressions_at(caller.line) if callers else list(ast.walk(place.tree.module))
    parameters = syntax.parameters_of(function)
    position = parameters.index(parameter) - (parameters[0].arg == "self")
    for call in scope:
        if isinstance(call, ast.Call) and syntax.called_name(call) == function.name:
            argument = syntax.argument_of(call, position, parameter.arg)
            yield from _declared(argument, caller, callers[1:], steps - 1)


def _uses(place: _Place, use: Use) -> list[ast.expr]:
    """Return the expressions of a line that may be such a use of an array, reads before writes."""
    expressions = place.tree.expressions_at(place.line)
    if use == "indexed":
        return [node for node in expressions if isinstance(node, ast.Subscript) and not _is_constant(node.slice)]
    names = [node for node in expressions if isinstance(node, ast.Name)]
    names.sort(key=lambda name: isinstance(name.ctx, ast.Store))
    return list(names)


def _is_constant(index: ast.expr) -> bool:
    return not any(isinstance(node, ast.Name) for node in ast.walk(index))


def _reaching(tree: Syntax, name: ast.Name) -> list[ast.Assign | ast.AnnAssign]:
    """Return a local's assignments up to its use, leaving out those that only update it, as `a = a * b` does."""
    found = []
    for assignment in tree.values_of(name.id, name.lineno):
        read = ast.walk(assignment.value) if assignment.value else ()
        is_update = any(isinstance(node, ast.Name) and node.id == name.id for node in read)
        if assignment.lineno <= name.lineno and tree.function_at(assignment.lineno) and not is_update:
            found.append(assignment)
    return found


def _viewed_by(value: ast.expr | None) -> list[ast.expr]:
    """Return what a value may be another view of. An element, as in `x = a[i]`, is a copy."""
    match value:
        case ast.Name():
            return [value]
        case ast.IfExp(body=first, orelse=second):
            return [*_viewed_by(first), *_viewed_by(second)]
        case ast.Subscript(slice=index) if any(map(_keeps_a_dimension, ast.walk(index))):
            return [value]
        case ast.Call(args=[first, *_]) if _makes_view(syntax.called_name(value)):
            return [first]
    return []


def _keeps_a_dimension(index: ast.AST) -> bool:
    return isinstance(index, ast.Slice) or (isinstance(index, ast.Constant) and index.value is None)


def _makes_view(function: str) -> bool:
    views = ("make_tensor", "recast_tensor", "retile", "group_modes", "flatten", "coalesce", "local_tile")
    return function in views or function.endswith(("_divide", "_view"))


def _each_once(variables: Iterable[Variable]) -> list[Variable]:
    first: dict[object, Variable] = {}
    for variable in variables:
        first.setdefault(variable.declaration, variable)
    return list(first.values())
