"""The values of plain integer constants, as far as the text shows them."""

import ast
import operator
import re
from collections.abc import Callable, Iterable, Mapping

_CONSTANT = re.compile(r"\b(?:constexpr|const)\b([^;(){}]*=[^;{}]*);")
_SUFFIX = re.compile(r"\b(\d+)[uUlL]+\b")
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.LShift: lambda value, bits: value << min(bits, 64),
}


def defined_in(text: str, macros: Iterable[tuple[str, str]] = ()) -> dict[str, str]:
    """Return the expression behind each constant. A name with two meanings has none."""
    pairs = [pair for listed in _CONSTANT.findall(text) for pair in re.findall(r"(\w+)\s*=\s*([^,]+)", listed)]
    values: dict[str, str] = {}
    for name, value in [*pairs, *macros]:
        values[name] = value if values.get(name, value) == value else ""
    return values


def evaluate(expression: str, values: Mapping[str, str], depth: int = 8) -> int | None:
    def value(node: ast.AST) -> int | None:
        match node:
            case ast.Constant(value=int(number)):
                return number
            case ast.Name(id=name) if depth:
                return evaluate(values.get(name, ""), values, depth - 1)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                a = value(left)
                b = value(right)
                return _OPERATORS[type(op)](a, b) if a and b else None
        return None

    try:
        return value(ast.parse(_SUFFIX.sub(r"\1", expression.strip()[:200]), mode="eval").body)
    except (SyntaxError, ValueError):
        return None
