"""The launches of a kernel, and the size of their blocks."""

import math
import re

from tree_sitter import Node

from diagnose.source.cuda import syntax
from diagnose.source.cuda.structure import expressions, heads, variables
from diagnose.source.cuda.structure.expressions import Usage, child
from diagnose.source.cuda.structure.parsed_file import ParsedFile
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.variables import Use

_ONLY_ASKS = ("cudaFunc", "cudaOccupancy")  # these take a kernel by name, and do not launch it


def block_sizes(program: Program, kernel: str) -> list[int] | None:
    """Return the threads a block of every launch in the project, or None if one is not a constant or is out of view."""
    launches = []
    for file, call in heads.call_nodes(program, kernel):
        launches += [(file, node) for node in call.named_children if node.type == "kernel_call_syntax"]
    declarations = heads.named(program, kernel)
    if not declarations or _mentions(program, kernel) != len(launches) + len(declarations):
        return None
    # A file that launches a kernel which no other file has a declaration of is taken to be the only one that does.
    is_private = launches and not any(program.is_included_outside(head.name.path) for head in declarations)
    if not is_private and program.is_named_outside(kernel):
        return None
    sizes = [_threads(program, file, size) for file, launch in launches for size in launch.named_children[1:2]]
    return list(filter(None, sizes)) if all(sizes) else None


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


def _threads(program: Program, file: ParsedFile, node: Node) -> int | None:
    node = expressions.unwrapped(node)
    if node.type == "call_expression" and syntax.text_of(child(node, "function")) == "dim3":
        node = child(node, "arguments") or node
    if node.type in ("argument_list", "initializer_list"):
        sides = [_threads(program, file, side) for side in node.named_children]
        return math.prod(side or 0 for side in sides) or None
    variable = variables.behind(file, node)
    if variable is None and variables.uses_locals(program, file.span(node)):
        return None
    if variable is None:
        text = syntax.text_of(node)
        return None if program.macros.varies(text) else program.evaluate(text)
    uses = variables.uses(program, variable)
    if variable.value is None or uses is None:
        return None
    if child(file.node(variable.value).parent, "right"):  # the range of a `for`, not one value
        return None
    if not variable.is_const and any(_may_change(file, use) for use in uses):
        return None
    return _threads(program, file, file.node(variable.value))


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
    return not syntax.last_name(taker).startswith(("dim3", *_ONLY_ASKS))
