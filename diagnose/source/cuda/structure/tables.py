"""Arrays in device memory that are declared outside any function, with an initialiser."""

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

_INDEXED = re.compile(r"\b([A-Za-z_]\w*)\s*\[")
_SUBSCRIPT = r"\s*\[(?:[^\[\]]|\[[^\[\]]*\])*\]"
_TAKES_VALUE = r"(?:[\[*/%^|]|(?<![+-])[+-]|\b(?:u?int\d*(?:_t)?|unsigned|char)\s+\w+\s*=)\s*"
_LEAVES_VALUE = r"(?=\s*(?:[\];,)]|[-+*/%^|&](?![-+=])))"


class Table(NamedTuple):
    name: Span
    type: Span
    words: frozenset[str]  # that its specifiers can expand to, in any build
    dimensions: int

    @property
    def is_const(self) -> bool:
        return not self.words.isdisjoint({"const", "constexpr"})


def indexed_in(program: Program, span: Span) -> list[Table]:
    """Return the tables that a stretch of code indexes, itself or in its macros."""
    names = dict.fromkeys(_INDEXED.findall(program.files[span.path].expansions(span.start, span.end)))
    return list(filter(None, (_named(program, name) for name in names)))


@remembered
def _named(program: Program, name: str) -> Table | None:
    found = list(filter(None, (_declared_by(file, node) for file, node in program.named(name))))
    return found[0] if len(found) == 1 else None


def _declared_by(file: ParsedFile, name: Node) -> Table | None:
    arrays = expressions.array_declarators(name)
    outer = arrays[-1].parent if arrays else None
    statement = outer.parent if outer and outer.type == "init_declarator" else None
    kind = child(statement, "type")
    if statement is None or kind is None or syntax.enclosing_function(statement):
        return None
    words = expressions.specifier_words(file, statement)
    is_alone = len(statement.children_by_field_name("declarator")) == 1
    is_on_device = not words.isdisjoint({"__constant__", "__device__"}) and "__managed__" not in words
    return Table(file.span(name), file.span(kind), words, len(arrays)) if is_alone and is_on_device else None


def may_change(program: Program, table: Table) -> bool:
    """Say whether any mention of it, in any branch or macro, may do more than take an element's value.

    `cudaMemcpyToSymbol` takes a `const` table too, so the compiler cannot be asked.
    """
    name = table.name.text
    reads = {(file.path, node.start_byte) for file, node in program.named(name) if _is_read(program, file, node, table)}
    # Macros and skipped branches are not parsed. There only what stands in an index, or in arithmetic, is sure.
    operand = re.compile(rf"{_TAKES_VALUE}({name})(?:{_SUBSCRIPT}){{{table.dimensions}}}{_LEAVES_VALUE}")
    for file in program.files.values():
        if name.encode() in file.content:
            reads.update((file.path, match.start(1)) for match in operand.finditer(file.uncommented))
    return not program.accounts_for(name, len(reads) + 1)  # the one more is its declaration


def _is_read(program: Program, file: ParsedFile, name: Node, table: Table) -> bool:
    whole = expressions.whole_of(name)
    is_element = re.fullmatch(rf"\w+(?:{_SUBSCRIPT}){{{table.dimensions}}}", syntax.text_of(whole))
    return is_element is not None and expressions.usage_of(program, file, whole) is Usage.READ


def is_used_elsewhere(program: Program, table: Table) -> bool:
    """Say whether a file that this build does not read may mean the same table."""
    is_private = "static" in table.words and not program.is_included_outside(table.name.path)
    return not is_private and program.is_named_outside(table.name.text)
