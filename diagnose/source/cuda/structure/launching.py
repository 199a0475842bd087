"""The launches of a kernel, and the size of their blocks."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tree_sitter import Node

from diagnose.source.cuda import syntax
from diagnose.source.cuda.structure import expressions, heads, numbers, variables
from diagnose.source.cuda.structure.expressions import Usage, child
from diagnose.source.cuda.structure.memory import remembered
from diagnose.source.cuda.structure.parsed_file import ParsedFile
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.variables import Use, Variable

_ONLY_ASKS = ("cudaFunc", "cudaOccupancy")  # these take a kernel by name, and do not launch it
_CONVERSIONS = ("dim3", "static_cast", "int", "unsigned")
_DEEPEST = 12


class _Launch(NamedTuple):
    threads: int | None = None  # the most that a block has; None if that has no bound, or the launch is out of view
    has_shared: bool = False  # it asks for dynamic shared memory


def block_sizes(program: Program, kernel: str) -> list[int] | None:
    """Return the most threads a block of each launch in the project, or None if one has no bound or is out of view."""
    sizes = [launch.threads for launch in _launches(program, kernel)]
    return list(filter(None, sizes)) if all(sizes) else None


def asks_for_shared_memory(program: Program, kernel: str) -> bool:
    return any(launch.has_shared for launch in _launches(program, kernel))


@remembered
def _launches(program: Program, kernel: str) -> list[_Launch]:
    declarations = heads.named(program, kernel)
    found = _launched_in(program, kernel) if declarations else [_Launch()]
    is_private = bool(found) and not any(program.is_included_outside(head.name.path) for head in declarations)
    others = program.others_naming(kernel)
    if others is None:  # too many to read, so a file that launches its own kernel is taken to be the only one
        return found if is_private else [*found, _Launch()]
    for other in others:
        has_its_own = any(head.body and not other.is_header(head.name) for head in heads.named(other, kernel))
        if any(f'"{kernel}"' in file.uncommented for file in other.files.values()) and not is_private:
            found.append(_Launch())  # the driver launches a kernel by its name
        elif not has_its_own and (not is_private or heads.named(other, kernel)):
            found += _launched_in(other, kernel)
    return found


def _launched_in(program: Program, kernel: str) -> list[_Launch]:
    found = []
    for file, call in heads.call_nodes(program, kernel):
        for settings in (node.named_children for node in call.named_children if node.type == "kernel_call_syntax"):
            threads = _threads(program, file, settings[1]) if len(settings) > 1 else None
            found.append(_Launch(threads, not all(_is_zero(program, file, size) for size in settings[2:3])))
    are_all_seen = _mentions(program, kernel) == len(found) + len(heads.named(program, kernel))
    return found if are_all_seen and not program.may_be_pasted(kernel) else [*found, _Launch()]


def _is_zero(program: Program, file: ParsedFile, size: Node) -> bool:
    variable = variables.behind(file, size)
    if variable is None or variable.value is None or variable.is_parameter:
        return syntax.text_of(size) == "0"
    uses = variables.uses(program, variable)
    return variable.value.text == "0" and uses is not None and not any(_may_change(file, use) for use in uses)


def _mentions(program: Program, kernel: str) -> int:
    """Count what may be a launch or a declaration, in any branch or macro."""
    texts = (re.sub(r'"(?:[^"\\\n]|\\.)*"', "", file.uncommented) for file in program.files.values())
    count = sum(len(re.findall(rf"\b{re.escape(kernel)}\b", text)) for text in texts)
    for file, node in program.named(kernel):
        call = next((outer for outer in syntax.ancestors(node) if outer.type == "call_expression"), None)
        is_asked = syntax.last_name(child(call, "function")).startswith(_ONLY_ASKS)
        if is_asked or node.type == "field_identifier" or variables.behind(file, node):
            count -= 1
    return count


def _threads(program: Program, file: ParsedFile, node: Node, depth: int = _DEEPEST) -> int | None:
    """Return the most that an expression can be; of a `dim3`, the product of its sides."""
    node = expressions.unwrapped(node)
    callee = syntax.last_name(child(node, "function"))

    def most(parts: Iterable[Node | None]) -> list[int]:
        return [(part and _threads(program, file, part, depth - 1)) or 0 for part in parts]

    if not depth:
        return None
    if node.type in ("argument_list", "initializer_list"):
        return math.prod(most(node.named_children)) or None
    if callee in _CONVERSIONS:
        return math.prod(most(heads.arguments_of(node))) or None
    if callee == "min":
        return min(filter(None, most(heads.arguments_of(node))), default=None)
    if node.type in ("cast_expression", "compound_literal_expression"):
        return most([child(node, "value")])[0] or None
    if node.type == "conditional_expression":
        return _largest(most([child(node, "consequence"), child(node, "alternative")]))
    if expressions.operator_of(node) == "*" and node.type == "binary_expression":
        return math.prod(most([child(node, "left"), child(node, "right")])) or None
    if variable := variables.behind(file, node):
        return _most_of_variable(program, file, variable, depth - 1)
    text = syntax.text_of(node)
    return None if variables.uses_locals(program, file.span(node)) else numbers.in_every_build(program, text)


def _largest(sizes: Sequence[int | None]) -> int | None:
    return max(filter(None, sizes)) if sizes and all(sizes) else None


def _most_of_variable(program: Program, file: ParsedFile, variable: Variable, depth: int) -> int | None:
    uses = variables.uses(program, variable)
    if uses is None or variable.is_parameter:
        return None
    changes = [] if variable.is_const else [use for use in uses if _may_change(file, use)]
    if variable.value is None:
        return _most_of_sides(program, file, changes, depth) if "dim3" in variable.words else None
    if changes or child(file.node(variable.value).parent, "right"):  # the range of a `for` is not one value
        return None
    return _threads(program, file, file.node(variable.value), depth)


def _most_of_sides(program: Program, file: ParsedFile, changes: list[Use], depth: int) -> int | None:
    """Read `dim3 block; block.x = 16; block.y = 8;`."""
    sides: dict[str, list[int | None]] = defaultdict(list)
    for use in changes:
        value = child(file.node(use.whole).parent, "right")
        if use.usage is not Usage.WRITE or use.whole == use.name or value is None:
            return None
        sides[syntax.last_name(file.node(use.whole))].append(_threads(program, file, value, depth))
    return math.prod(_largest(values) or 0 for values in sides.values()) or None


def _may_change(file: ParsedFile, use: Use) -> bool:
    """Say whether a use may give a block size another value, as `tune(threads)` and `std::cin >> threads` do."""
    node = expressions.wrapped(file.node(use.whole))
    outer = node.parent
    if use.usage is Usage.READ:
        return expressions.operator_of(outer) == ">>" and child(outer, "right") == node
    if use.usage is not Usage.OTHER or outer is None:
        return True
    if outer.type not in ("argument_list", "initializer_list"):
        return outer.type != "kernel_call_syntax"
    taker = child(outer.parent, "function") or child(expressions.statement_of(outer), "type")
    return not syntax.last_name(taker).startswith(("dim3", *_ONLY_ASKS)) and syntax.last_name(taker) != "min"
