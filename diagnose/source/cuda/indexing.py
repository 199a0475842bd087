"""What the text shows of an index: whether it varies at run time, and whether a line can hide one."""

from tree_sitter import Node

from diagnose.source.cuda import syntax
from diagnose.source.cuda.syntax import Declaration, Syntax, text_of


def counting_loops(tree: Syntax, access: Node) -> frozenset[int] | None:
    """Return the lines of the `for` loops whose counters make up an index with constants; None if more goes into it."""
    if access.type != "subscript_expression":
        return None
    indices = [node.child_by_field_name("indices") for node in syntax.descendants(access)]
    pending = [name for index in indices for name in _names_in(index)]
    followed = set()
    lines = set()
    while pending:
        name = pending.pop()
        declaration = tree.declaration_of(name)
        if loop := _loop_counted_by(name):
            lines.add(loop.start_point[0] + 1)
        elif declaration and _is_set_once(declaration):
            if declaration.name not in followed:
                followed.add(declaration.name)
                pending += _names_in(declaration.value)
        elif declaration or not text_of(name).isupper():  # as a constant is
            return None
    return frozenset(lines)


def _names_in(node: Node | None) -> list[Node]:
    return [inner for inner in syntax.descendants(node) if inner.type == "identifier"] if node else []


def _loop_counted_by(name: Node) -> Node | None:
    for loop in syntax.ancestors(name):
        stepped = _names_in(loop.child_by_field_name("update")) if loop.type == "for_statement" else []
        if any(counter.text == name.text for counter in stepped):
            return loop
    return None


def _is_set_once(declaration: Declaration) -> bool:
    function = syntax.enclosing_function(declaration.name)
    if function is None or declaration.value is None or declaration.statement.type != "declaration":
        return False
    return not any(text_of(_changed_by(node)) == text_of(declaration.name) for node in syntax.assignments_in(function))


def _changed_by(assignment: Node) -> Node | None:
    return assignment.child_by_field_name("left") or assignment.child_by_field_name("argument")


def indexes_own_copy(tree: Syntax, body: Node) -> bool:
    """Say whether a function indexes a member of something that it was given by value."""
    for node in syntax.descendants(body):
        base = node.child_by_field_name("argument") if node.type == "subscript_expression" else None
        if base and base.type == "field_expression" and syntax.is_run_time_access(node):
            declarations = map(tree.declaration_of, _names_in(base)[:1])
            if any(declaration and not declaration.is_alias for declaration in declarations):
                return True
    return False


def hides_an_object(tree: Syntax, node: Node) -> bool:
    """A call's result may be a temporary that is indexed. A macro, a method or a call operator may index anything."""
    if node.type != "call_expression":
        return False
    whole = next(outer for outer in syntax.ancestors(node) if outer.type != "field_expression")
    if whole.type == "subscript_expression":
        return True
    makes_an_index = any(outer.type == "subscript_argument_list" for outer in syntax.ancestors(node))
    if makes_an_index or any(map(syntax.is_run_time_access, syntax.descendants(node))):
        return False
    called = node.child_by_field_name("function")
    return text_of(called).isupper() or any(map(tree.declaration_of, _names_in(called)))
