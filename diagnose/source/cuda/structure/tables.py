"""Arrays in device memory that are declared outside any function, with an initialiser."""

import re
from typing import NamedTuple

from tree_sitter import Node

from diagnose.source.cuda import syntax
from diagnose.source.cuda.structure import expressions
from diagnose.source.cuda.structure.expressions import child
from diagnose.source.cuda.structure.memory import remembered
from diagnose.source.cuda.structure.parsed_file import ParsedFile
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Span

_INDEXED = re.compile(r"\b([A-Za-z_]\w*)\s*\[")
_SUBSCRIPT = r"\s*\[(?:[^\[\]]|\[[^\[\]]*\])*\]"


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
    declarator = name
    dimensions = 0
    while (
        (outer := declarator.parent) and outer.type == "array_declarator" and child(outer, "declarator") == declarator
    ):
        declarator = outer
        dimensions += 1
    statement = outer.parent if dimensions and outer and outer.type == "init_declarator" else None
    kind = child(statement, "type")
    if statement is None or kind is None or syntax.enclosing_function(statement):
        return None
    words = expressions.specifier_words(file, statement)
    is_alone = len(statement.children_by_field_name("declarator")) == 1
    is_on_device = not words.isdisjoint({"__constant__", "__device__"}) and "__managed__" not in words
    return Table(file.span(name), file.span(kind), words, dimensions) if is_alone and is_on_device else None


def may_change(program: Program, table: Table) -> bool:
    """Say whether more than single elements of it are named, in any branch or macro, or any is assigned to.

    `cudaMemcpyToSymbol` takes a `const` table too, so the compiler cannot be asked.
    """
    name = table.name.text
    element = re.compile(rf"(?<![\w&])(&\s*\(*\s*)?{name}(?:{_SUBSCRIPT}){{{table.dimensions}}}")
    written = re.compile(r"[\s)]*(\+\+|--|([-+*/%&|^]|<<|>>)?=(?!=))")
    reads = 0
    for file in program.files.values():
        text = file.uncommented if name.encode() in file.content else ""
        for match in element.finditer(text):
            before = re.split(r"[;{}]", text[max(0, match.start() - 200) : match.start()])[-1]
            is_handed_on = match[1] or re.search(r"Symbol|atomic|(\+\+|--)\s*$|&\s*\w+\s*=\s*$", before)
            reads += not is_handed_on and not written.match(text, match.end())
    return not program.is_complete or reads + 1 != program.mentions(name)  # the one more is its declaration


def is_used_elsewhere(program: Program, table: Table) -> bool:
    """Say whether a file that this build does not read may mean the same table."""
    is_private = "static" in table.words and not program.is_included_outside(table.name.path)
    return not is_private and program.is_named_outside(table.name.text)
