"""Which lines of a file can be part of one kernel.

Front ends write line records that cannot be right. Triton numbers an inlined libdevice routine on from the line of
its call, cuTile makes up a line past the end of the function, and CuTe DSL gives control flow the line of the launch.
"""

import ast

from diagnose.source.python import syntax
from diagnose.source.python.syntax import Definition, Syntax


class Reach:
    def __init__(self, tree: Syntax, kernel: Definition) -> None:
        self._tree = tree
        self._named: set[Definition] = set()
        self._calls_unknown_code = False
        self._follow(kernel)

    def holds(self, line: int) -> bool:
        if not self._tree.statements_at(line):
            return False
        around = self._tree.functions_around(line)
        if self._named.intersection(around):
            return True
        if any(isinstance(node, ast.Lambda) for node in self._tree.expressions_at(line)):
            return self._calls_unknown_code
        if not around or self._is_another_kernel(around[-1]) or self._launches(around[-1]):
            return False
        is_operator = around[-1].name.startswith("__")
        return is_operator or self._calls_unknown_code

    def _follow(self, start: Definition) -> None:
        pending = [start]
        while pending:
            function = pending.pop()
            if function in self._named:
                continue
            self._named.add(function)
            self._calls_unknown_code = self._calls_unknown_code or self._calls_a_value(function)
            for name in _names_in(function):
                pending += [found for found in self._tree.functions.get(name, ()) if not self._launches(found)]

    def _calls_a_value(self, function: Definition) -> bool:
        """Say whether it calls something that was passed to it or stored, which can be any function."""
        for node in ast.walk(function):
            match node:
                case ast.Call(func=ast.Name(id=name)):
                    around = self._tree.functions_around(node.lineno)
                    is_parameter = any(syntax.parameter_of(outer, name) for outer in around)
                    if is_parameter or self._tree.values_of(name, node.lineno):
                        return True
                case ast.Call(func=ast.Attribute(value=ast.Name(id="self"), attr=name)):
                    if name not in self._tree.functions:
                        return True
        return False

    def _is_another_kernel(self, function: Definition) -> bool:
        return any(name.endswith(".kernel") for name in self._tree.decorators(function))

    def _launches(self, function: Definition) -> bool:
        return any(syntax.called_name(node) == "launch" for node in ast.walk(function))


def _names_in(function: Definition) -> set[str]:
    names = set()
    for statement in function.body:
        for node in ast.walk(statement):
            if isinstance(node, ast.Name):
                names.add(node.id)
            elif isinstance(node, ast.Attribute):
                names.add(node.attr)
    return names
