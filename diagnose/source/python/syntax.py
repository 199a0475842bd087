"""One Python file's syntax tree, indexed by line. For this package alone."""

import ast
import functools
import warnings
from collections import defaultdict
from collections.abc import Iterator

from diagnose.source.files import SourceFile, Span

Definition = ast.FunctionDef
Placed = ast.expr | ast.stmt | ast.keyword | ast.arg


class Syntax:
    def __init__(self, file: SourceFile) -> None:
        self._file = file
        try:
            with warnings.catch_warnings(action="ignore"):  # such as of an invalid escape, which is not our news
                self.module = ast.parse(file.text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self.module = ast.Module([], [])  # it may be written for a newer Python, and can still be quoted
        self.functions: dict[str, list[Definition]] = defaultdict(list)
        self._imports: dict[str, str] = {}
        self._statements: dict[int, list[ast.stmt]] = defaultdict(list)
        self._owners: dict[int, list[Definition]] = defaultdict(list)
        for statement in statements_in(self.module):
            self._index(statement)

    def _index(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            return  # a docstring is no code
        for line in range(first_line(statement), _end_of_heading(statement) + 1):
            self._statements[line].append(statement)
        if isinstance(statement, Definition):
            self.functions[statement.name].append(statement)
            for line in range(first_line(statement), last_line(statement) + 1):
                self._owners[line].append(statement)
        elif isinstance(statement, ast.Import):
            self._imports.update({alias.asname: alias.name for alias in statement.names if alias.asname})
        elif isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                self._imports[alias.asname or alias.name] = f"{statement.module}.{alias.name}"

    @property
    def is_parsed(self) -> bool:
        return bool(self.module.body)

    def statements_at(self, line: int) -> list[ast.stmt]:
        """Return the simple statements that cover a line, and the compound one whose heading does."""
        return self._statements.get(line, [])

    def expressions_at(self, line: int) -> list[ast.expr]:
        """Return every expression of those statements, from left to right. A function's heading runs no code."""
        statements = [statement for statement in self.statements_at(line) if not isinstance(statement, Definition)]
        found = [node for statement in statements for node in _expressions_in(statement)]
        return sorted(found, key=lambda node: (node.lineno, node.col_offset))

    def functions_around(self, line: int) -> list[Definition]:
        """Return them from the outermost in."""
        return self._owners.get(line, [])

    def function_at(self, line: int) -> Definition | None:
        around = self.functions_around(line)
        return around[-1] if around else None

    def dotted_name(self, node: ast.expr) -> str:
        """Return `triton.language.dot` for `tl.dot` or a call of it, and nothing for what is no name."""
        match node:
            case ast.Name(id=name):
                return self._imports.get(name, name)
            case ast.Attribute(value=owner, attr=name):
                return f"{self.dotted_name(owner)}.{name}"
            case ast.Call(func=callee):
                return self.dotted_name(callee)
        return ""

    def decorators(self, function: Definition) -> list[str]:
        return [self.dotted_name(decorator) for decorator in function.decorator_list]

    def span_of(self, node: Placed) -> Span:
        """Return the part of a node that is on its first line. `ast` counts columns in bytes."""
        text = self._file.line(node.lineno)
        start = len(text.encode()[: node.col_offset].decode(errors="replace"))
        if node.end_lineno != node.lineno:
            return Span(node.lineno, start, len(text.rstrip()))
        return Span(node.lineno, start, len(text.encode()[: node.end_col_offset].decode(errors="replace")))

    def values_of(self, name: str, line: int) -> list[ast.Assign | ast.AnnAssign]:
        """Return the assignments to a plain name, from the nearest scope around a line that has any."""
        scopes: list[ast.AST] = [*reversed(self.functions_around(line)), self.module]
        for scope in scopes:
            found = [
                assignment
                for statement in statements_in(scope, enter_functions=False)
                for assignment in _assignments_of(statement)
                if assigned_name(assignment) == name
            ]
            if found or (isinstance(scope, Definition) and parameter_of(scope, name)):
                return found
        return []


@functools.lru_cache(maxsize=256)
def of(file: SourceFile) -> Syntax:
    return Syntax(file)


def statements_in(scope: ast.AST, *, enter_functions: bool = True) -> Iterator[ast.stmt]:
    """Yield statements at any depth, each before those inside it."""
    for child in ast.iter_child_nodes(scope):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, ast.expr) and (enter_functions or not isinstance(child, Definition)):
            yield from statements_in(child, enter_functions=enter_functions)


def _assignments_of(statement: ast.stmt) -> list[ast.Assign | ast.AnnAssign]:
    """`a, b = x, y` is two."""
    match statement:
        case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)) if len(names) == len(values):
            pairs = zip(names, values, strict=True)
            return [ast.copy_location(ast.Assign([name], value), statement) for name, value in pairs]
        case ast.Assign() | ast.AnnAssign():
            return [statement]
    return []


def _expressions_in(statement: ast.stmt) -> Iterator[ast.expr]:
    """Yield a statement's own expressions at any depth, without those of the statements inside it."""
    for child in ast.iter_child_nodes(statement):
        if isinstance(child, ast.expr):
            yield from (node for node in ast.walk(child) if isinstance(node, ast.expr))


def first_line(statement: ast.stmt) -> int:
    decorators: list[ast.expr] = getattr(statement, "decorator_list", [])
    return decorators[0].lineno if decorators else statement.lineno


def last_line(node: Placed) -> int:
    return node.end_lineno or node.lineno


def _end_of_heading(statement: ast.stmt) -> int:
    body: list[ast.stmt] = getattr(statement, "body", [])
    return max(statement.lineno, first_line(body[0]) - 1) if body else last_line(statement)


def target_of(statement: ast.stmt) -> ast.expr | None:
    if isinstance(statement, ast.Assign):
        return statement.targets[0]
    return statement.target if isinstance(statement, ast.AnnAssign | ast.AugAssign) else None


def assigned_name(statement: ast.stmt) -> str | None:
    target = target_of(statement)
    return target.id if isinstance(target, ast.Name) else None


def root_of(node: ast.expr | None) -> ast.Name | None:
    """Return the `a` of `a[i].b[j]`."""
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node if isinstance(node, ast.Name) else None


def called_name(node: ast.AST | None) -> str:
    """Return the `f` of `f(x)` and of `a.b.f(x)`."""
    match node:
        case ast.Call(func=ast.Name(id=name)) | ast.Call(func=ast.Attribute(attr=name)):
            return name
    return ""


def argument_of(call: ast.Call, position: int, keyword: str) -> ast.expr | None:
    named = next((given.value for given in call.keywords if given.arg == keyword), None)
    plain = call.args[: position + 1]
    if named or not 0 <= position < len(plain) or any(isinstance(given, ast.Starred) for given in plain):
        return named
    return plain[position]


def parameters_of(function: Definition) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def parameter_of(function: Definition, name: str) -> ast.arg | None:
    return next((parameter for parameter in parameters_of(function) if parameter.arg == name), None)
