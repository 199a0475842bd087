"""What the statements of one line do: which variable they set, and which loops hold them."""

from collections.abc import Iterator

from tree_sitter import Node

from diagnose.source.cuda import syntax
from diagnose.source.cuda.syntax import Syntax, text_of

_LOOPS = ("for_statement", "while_statement", "for_range_loop")
_SET_THEIR_FIRST_ARGUMENT = ("mma_sync", "load_matrix_sync", "fill_fragment")


def assigned_on(tree: Syntax, line: int) -> str | None:
    """Return the one local variable that a line sets. A loop's own counter does not count."""
    names: set[str | None] = set()
    for node in tree.on_line(line):
        if not _is_in_loop_heading(node):
            names.update(_local_name(tree, target) for target in _targets(node))
    return names.pop() if len(names) == 1 else None


def loops_around(tree: Syntax, line: int) -> list[Node]:
    """Return the loops that hold a line, outermost first."""
    return [node for node in tree.on_line(line) if node.type in _LOOPS]


def indexes_local(tree: Syntax, loop: Node) -> bool:
    """Say whether rolling a loop up may send an array to local memory."""
    update = loop.child_by_field_name("update")
    if update is None:
        return True
    counters = {node.text for node in syntax.descendants(update) if node.type == "identifier"}
    for node in syntax.descendants(loop):
        indices = node.child_by_field_name("indices") if node.type == "subscript_expression" else None
        if indices and any(inner.text in counters for inner in syntax.descendants(indices)) and _local_name(tree, node):
            return True
    return False


def _targets(node: Node) -> Iterator[Node | None]:
    if node.type == "assignment_expression":
        yield node.child_by_field_name("left")
    elif node.type == "init_declarator":
        yield next((inner for inner in syntax.descendants(node) if inner.type == "identifier"), None)
    elif node.type == "gnu_asm_output_operand":
        yield node.child_by_field_name("value")
    elif node.type == "call_expression":
        arguments = node.child_by_field_name("arguments")
        if arguments and syntax.last_name(node.child_by_field_name("function")) in _SET_THEIR_FIRST_ARGUMENT:
            yield from arguments.named_children[:1]


def _local_name(tree: Syntax, target: Node | None) -> str | None:
    """Return `a` for `a[i].x`, unless that is memory: behind a pointer, shared, or not a local at all."""
    root = target
    while root and root.type in ("subscript_expression", "field_expression"):
        root = root.child_by_field_name("argument")
    declaration = tree.declaration_of(root) if root and root.type == "identifier" else None
    if declaration is None or "__shared__" in declaration.specifiers:
        return None
    is_through_pointer = root != target and declaration.is_alias and "*" in text_of(declaration.statement)
    return None if is_through_pointer else text_of(root)


def _is_in_loop_heading(node: Node) -> bool:
    inner = node
    for outer in syntax.ancestors(node):
        if outer.type in _LOOPS:
            return inner != outer.child_by_field_name("body")
        inner = outer
    return False
