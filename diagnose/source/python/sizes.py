"""The bytes of a thread's own array, where the source spells them out."""

import ast
import math
import operator
import re
from collections.abc import Callable

from diagnose.source.python import syntax
from diagnose.source.python.syntax import Syntax

_DEEPEST = 8  # names followed in a row, which also ends `n = n + 1`
_LARGEST = 1 << 32
_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
_SIZED_SCALAR = re.compile(r"(?:b?float|u?int|complex)(8|16|32|64|128)(?:e\d\w*)?")
_WARP_SCALARS = {"float": 4, "int": 4}
_WARP_TYPE = re.compile(r"(?:vec([234])|mat([234])([234]))([hfdi]?)")
_WARP_SUFFIXES = {"h": 2, "f": 4, "d": 8, "i": 4, "": 4}
# Each takes a shape and then an element type. The value is the keyword of the shape.
_ARRAYS = {
    "local.array": "shape",
    "make_rmem_tensor": "layout_or_shape",
    "make_fragment": "layout_or_shape",
    "vector": "length",
    "vec": "length",
    "matrix": "shape",
    "mat": "shape",
}
_UNSIZED_ARRAYS = (
    "make_rmem_tensor_like",
    "make_fragment_like",
    "make_fragment_A",
    "make_fragment_B",
    "make_fragment_C",
)


class Sizes:
    def __init__(self, tree: Syntax) -> None:
        self._tree = tree

    def makes_array(self, value: ast.expr | None) -> bool:
        if not isinstance(value, ast.Call):
            return False
        is_warps = self._tree.dotted_name(value) == "warp.zeros"  # which has a header of its own size
        return is_warps or bool(self._shape_keyword(value)) or syntax.called_name(value) in _UNSIZED_ARRAYS

    def of_value(self, value: ast.expr | None, depth: int = _DEEPEST) -> int | None:
        match self._meaning(value, depth):
            case ast.Call(func=callee) as call:
                return self._of_array(call, depth) or self._of_type(callee, depth)
            case ast.Subscript(value=ast.Name() as array):  # an element of a Warp kernel's array
                return self._of_type(_element_type(self._annotation(array)), depth)
            case ast.Name() as parameter:
                return self._of_type(self._annotation(parameter), depth)
        return None

    def _shape_keyword(self, call: ast.Call) -> str | None:
        name = f".{self._tree.dotted_name(call)}"
        return next((keyword for maker, keyword in _ARRAYS.items() if name.endswith(f".{maker}")), None)

    def _of_array(self, call: ast.Call, depth: int) -> int | None:
        keyword = self._shape_keyword(call)
        if keyword is None:
            return None
        elements = self._count(syntax.argument_of(call, 0, keyword), depth)
        each = self._of_type(syntax.argument_of(call, 1, "dtype"), depth - 1)
        return elements * each if elements and each else None

    def _of_type(self, named: ast.expr | None, depth: int) -> int | None:
        named = self._meaning(named, depth)
        if isinstance(named, ast.Call):
            return self._of_array(named, depth)
        name = self._tree.dotted_name(named).rpartition(".")[2].lower() if named else ""
        if scalar := _SIZED_SCALAR.fullmatch(name):
            return int(scalar[1]) // 8
        if warp := _WARP_TYPE.fullmatch(name):
            *extents, suffix = warp.groups()
            return math.prod(int(extent) for extent in extents if extent) * _WARP_SUFFIXES[suffix]
        return _WARP_SCALARS.get(name)

    def _count(self, shape: ast.expr | None, depth: int) -> int | None:
        match self._meaning(shape, depth):
            case ast.Constant(value=int(number)) if number < _LARGEST:
                return number
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                extents = [self._count(part, depth - 1) or 0 for part in parts]
                return math.prod(extents) or None
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
                first = self._count(left, depth - 1)
                second = self._count(right, depth - 1)
                return _OPERATORS[type(sign)](first, second) if first and second else None
            case ast.Call(args=[inner]) as call if syntax.called_name(call) in ("make_layout", "constant", "static"):
                return self._count(inner, depth - 1)
        return None

    def _meaning(self, node: ast.expr | None, depth: int) -> ast.expr | None:
        """See through a name that is assigned once."""
        if depth <= 0:
            return None
        if isinstance(node, ast.Name) and (assignments := self._tree.values_of(node.id, node.lineno)):
            return self._meaning(assignments[0].value, depth - 1) if len(assignments) == 1 else None
        return node

    def _annotation(self, name: ast.Name) -> ast.expr | None:
        function = self._tree.function_at(name.lineno)
        parameter = syntax.parameter_of(function, name.id) if function else None
        return parameter.annotation if parameter else None


def _element_type(annotation: ast.expr | None) -> ast.expr | None:
    """Return the `T` of `wp.array(dtype=T)` and `wp.array[T]`."""
    if isinstance(annotation, ast.Call):
        return next((given.value for given in annotation.keywords if given.arg == "dtype"), None)
    return annotation.slice if isinstance(annotation, ast.Subscript) else None
