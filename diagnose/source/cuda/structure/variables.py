"""Local variables and parameters: how each is declared, and what is done with it."""

import re
from typing import NamedTuple

from tree_sitter import Node

from diagnose.source.cuda import syntax
from diagnose.source.cuda.structure import expressions
from diagnose.source.cuda.structure.expressions import Usage, child
from diagnose.source.cuda.structure.memory import remembered
from diagnose.source.cuda.structure.parsed_file import ParsedFile
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Span

_NOT_AUTOMATIC = frozenset({"static", "extern", "__shared__", "thread_local"})
_NUMBER = re.compile(r"((un)?signed|char|short|int|long|float|double|bool|\s)+|(std::)?(u?int\d+_t|size_t)")


class Variable(NamedTuple):
    name: Span
    statement: Span  # with its qualifiers
    specifiers: Span  # all that stands before its first declarator
    declarator: Span  # `*rows[4]`, without the initial value
    type: Span | None
    words: frozenset[str]  # that its specifiers can expand to, in any build
    extents: tuple[str, ...]
    value: Span | None
    is_called: bool  # `value` is a constructor's arguments, with their parentheses
    is_parameter: bool
    is_alias: bool  # a pointer or a reference
    is_alone: bool  # its statement declares nothing else
    is_in_lambda: bool
    is_in_block: bool  # other statements can be put beside its own

    @property
    def is_automatic(self) -> bool:
        """Whether it is an object that each thread has its own copy of."""
        return not self.is_alias and self.words.isdisjoint(_NOT_AUTOMATIC)

    @property
    def is_const(self) -> bool:
        """Whether it says so itself. A macro may say so in one build and not in the next."""
        return bool(re.search(r"\bconst(expr)?\b", self.specifiers.text))

    @property
    def number_type(self) -> str | None:
        """The built-in arithmetic type of it or of its elements, if that is plain to see."""
        is_number = self.type is not None and _NUMBER.fullmatch(self.type.text) and "*" not in self.declarator.text
        return self.type.text if self.type and is_number else None


class Use(NamedTuple):
    name: Span
    whole: Span  # with the members and subscripts that follow it
    subscripts: tuple[Span, ...]  # the `a[i]` and `a[i][j]` of it, as far as they follow the name directly
    usage: Usage
    in_lambda: bool  # that the variable is declared outside of


def described(file: ParsedFile, declaration: syntax.Declaration) -> Variable:
    statement = declaration.statement
    declarators = statement.children_by_field_name("declarator")
    own = next(node for node in declarators if node.start_byte <= declaration.name.start_byte < node.end_byte)
    if own.type == "init_declarator":
        own = child(own, "declarator") or own
    kind = child(statement, "type")
    refers = not declaration.extents and expressions.binds_reference(
        file, (own.parent if declaration.value else None) or statement
    )
    return Variable(
        name=file.span(declaration.name),
        statement=file.between(file.start_with_qualifiers(statement), statement.end_byte),
        specifiers=file.between(file.start_with_qualifiers(statement), declarators[0].start_byte),
        declarator=file.span(own),
        type=file.span(kind) if kind else None,
        words=expressions.specifier_words(file, statement),
        extents=tuple(file.span(extent).text if extent else "" for extent in reversed(declaration.extents)),
        value=file.span(declaration.value) if declaration.value else None,
        is_called=declaration.value is not None and declaration.value.type in ("argument_list", "parameter_list"),
        is_parameter=declaration.is_parameter,
        is_alias=declaration.is_alias or refers,
        is_alone=len(declarators) == 1,
        is_in_lambda=any(node.type == "lambda_expression" for node in syntax.ancestors(statement)),
        is_in_block=statement.parent is not None and statement.parent.type == "compound_statement",
    )


@remembered
def behind(file: ParsedFile, name: Node) -> Variable | None:
    declaration = file.syntax.declaration_of(name) if name.type == "identifier" else None
    return described(file, declaration) if declaration else None


def at(program: Program, expression: Span) -> Variable | None:
    """Return the variable that an expression is, or is a member or an element of."""
    file = program.files[expression.path]
    return behind(file, expressions.root_of(file.node(expression)))


def uses_locals(program: Program, expression: Span) -> bool:
    """Say whether an expression names a parameter or a local that is not `constexpr`."""
    file = program.files[expression.path]
    found = (behind(file, node) for node in syntax.descendants(file.node(expression)))
    return any("constexpr" not in variable.words for variable in found if variable)


def on_line(program: Program, path: str, line: int, name: str) -> Variable | None:
    """Return the variable that a line declares or uses under a name."""
    file = program.file(path)
    if file is None:
        return None
    found = (behind(file, node) for node in file.syntax.on_line(line) if syntax.text_of(node) == name)
    return next(filter(None, found), None)


def _scope(file: ParsedFile, variable: Variable) -> Node:
    return next(node for node in syntax.ancestors(file.node(variable.name)) if node.type in syntax.SCOPES)


def _namesakes(file: ParsedFile, variable: Variable) -> list[Node]:
    """Return all that spells a variable's name in its scope, inner variables included, but for members."""
    nodes = (node for node in syntax.descendants(_scope(file, variable)) if node.type != "field_identifier")
    return [node for node in nodes if not node.child_count and syntax.text_of(node) == variable.name.text]


@remembered
def use_nodes(file: ParsedFile, variable: Variable) -> list[Node]:
    nodes = [node for node in _namesakes(file, variable) if node.start_byte > variable.name.start]
    declarations = ((node, file.syntax.declaration_of(node)) for node in nodes)
    return [node for node, found in declarations if found and found.name.start_byte == variable.name.start]


@remembered
def uses(program: Program, variable: Variable) -> list[Use] | None:
    """Return every use of a variable, or None if a macro, a skipped branch or a parse error may hide one."""
    file = program.files[variable.name.path]
    scope = _scope(file, variable)
    text = re.sub(r"(\.|->)\s*\w+", "", file.expansions(scope.start_byte, scope.end_byte))
    if len(re.findall(rf"\b{variable.name.text}\b", text)) != len(_namesakes(file, variable)):
        return None
    owner = syntax.enclosing_function(file.node(variable.name))
    return [_use(program, file, node, owner) for node in use_nodes(file, variable)]


def _use(program: Program, file: ParsedFile, name: Node, owner: Node | None) -> Use:
    subscripts = []
    node = name
    while (outer := node.parent) and outer.type == "subscript_expression" and child(outer, "argument") == node:
        subscripts.append(file.span(outer))
        node = outer
    whole = expressions.whole_of(name)
    usage = expressions.usage_of(program, file, whole)
    return Use(file.span(name), file.span(whole), tuple(subscripts), usage, syntax.enclosing_function(name) != owner)


def is_only_read(program: Program, variable: Variable, within: Span | None = None) -> bool:
    """Say whether nothing writes it, or only what stands outside `within`, and its address goes nowhere."""
    found = uses(program, variable)
    if found is None:
        return False
    for use in found:
        if use.usage is Usage.OTHER or len(use.subscripts) < len(variable.extents):
            return False
        if use.usage is not Usage.READ and (within is None or within.holds(use.name) or use.in_lambda):
            return False
    return True


def is_steady(program: Program, expression: Span, within: Span) -> bool:
    """Say whether an expression is pure, and has one value all through a stretch of code."""
    file = program.files[expression.path]
    node = file.node(expression)
    if not expressions.is_pure(program, file, node):
        return False
    for part in syntax.descendants(node):
        if part.type in ("subscript_expression", "pointer_expression") or expressions.operator_of(part) == "->":
            return False
        if part.type != "identifier" or program.evaluate(syntax.text_of(part)) is not None:
            continue
        variable = behind(file, part)
        if not variable or not variable.is_automatic:
            return False
        if not variable.is_const and not is_only_read(program, variable, within):
            return False
    return True


@remembered
def member_extents(program: Program, name: str) -> set[tuple[str, ...]]:
    """Return the extents of each data member of a name; of one that is no array, none."""
    found: set[tuple[str, ...]] = set()
    for file, spelling in program.named(name):
        arrays = expressions.array_declarators(spelling)
        sizes = (child(array, "size") for array in arrays)
        extents = [file.span(size).text if size else "" for size in sizes]
        node = arrays[-1] if arrays else spelling
        while node.parent and node.parent.type in ("pointer_declarator", "reference_declarator"):
            node = node.parent
        member = node.parent
        if not member or member.type != "field_declaration" or node not in member.children_by_field_name("declarator"):
            continue
        if expressions.specifier_words(file, member).isdisjoint({"static", "constexpr"}):
            found.add(tuple(extents))
    return found


def is_stored_member(program: Program, name: str) -> bool:
    """Say whether a member of this name lies inside its object: it is the user's, and no reference."""
    declarators = (node.parent for _, node in program.named(name) if node.type == "field_identifier")
    may_refer = any(outer and outer.type == "reference_declarator" for outer in declarators)
    return bool(member_extents(program, name)) and not may_refer


def is_declared_in_branch(program: Program, name: str, user: Span) -> bool:
    """Say whether an array of this name is declared under an `#if` that does not also hold the code at `user`.

    Another build may then declare it otherwise. A branch that spans its whole file is an include guard.
    """
    around_user = program.files[user.path].branches_around(user.start)
    for file, node in program.named(name):
        if node.parent and node.parent.type == "array_declarator":
            for branch in file.branches_around(node.start_byte):
                if not file.is_include_guard(branch) and not (file.path == user.path and branch in around_user):
                    return True
    return False


def unused_name(program: Program, wanted: str, within: Span | None = None) -> str:
    """Return a name for something new, which hides nothing and which no macro rewrites."""
    taken = program.files[within.path].words(within.start, within.end) if within else frozenset()
    name, number = wanted, 1
    while name in program.macros or name in taken or (within is None and program.mentions(name)):
        number += 1
        name = f"{wanted}{number}"
    return name
