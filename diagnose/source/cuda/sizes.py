"""The type of a declaration, and its size where one file's text is enough to work that out."""

import functools
import re
from typing import NamedTuple

from tree_sitter import Node

from diagnose.model.data_type import DataType
from diagnose.source.cuda import constants, syntax
from diagnose.source.cuda.syntax import Declaration, Syntax, text_of

_BUILT_IN = re.compile(
    r"(?:std::)?u?int(?P<bits>8|16|32|64)_t|(?:(?:un)?signed |long |u|__|__nv_|std::)*"
    r"(?P<word>longlong|long|char|bool|short|half|bfloat16|float|double|int|unsigned|size_t|ptrdiff_t)(?P<lanes>[1-4]?)"
)
_SIZES = {"char": 1, "bool": 1, "short": 2, "half": 2, "bfloat16": 2, "int": 4, "unsigned": 4, "float": 4}
_WIDE_BYTES = 8  # of the other built-in types, and of a pointer
_MOST_ALIGNMENT = 16
_MOST_NESTING = 8
_IF_UNDEFINED = re.compile(r"#\s*if(?:ndef\s+|\s*!\s*defined\W+)(\w+)")
_NOT_PLAIN = re.compile(r"\b(virtual|alignas|__align__|__attribute__|union)\b|:\s*\d+\s*[;,]|#\s*if")


class _Layout(NamedTuple):
    size: int
    alignment: int


class Types:
    def __init__(self, tree: Syntax, text: str) -> None:
        self._tree = tree
        self._text = text

    def of(self, declaration: Declaration) -> DataType:
        name = " ".join(text_of(declaration.statement.child_by_field_name("type")).split())
        if name == "auto" or "{" in name:
            name = "unnamed" if declaration.extents else ""
        elif declaration.holds_pointers:
            name += "*"
        extents = [str(self._evaluate(text_of(extent)) or text_of(extent)) for extent in declaration.extents]
        layout = self._layout(declaration, _MOST_NESTING)
        return DataType(
            name + "".join(f"[{extent}]" for extent in reversed(extents)),
            layout.size if layout else None,
            is_array=bool(extents),
            is_volatile="volatile" in declaration.specifiers,
        )

    def _layout(self, declaration: Declaration, depth: int) -> _Layout | None:
        if declaration.holds_pointers:
            element: _Layout | None = _Layout(_WIDE_BYTES, _WIDE_BYTES)
        else:
            element = self._named(text_of(declaration.statement.child_by_field_name("type")), depth)
        if element is None:
            return None
        size = element.size
        for extent in declaration.extents:
            size *= self._evaluate(text_of(extent)) or 0
        return _Layout(size, element.alignment) if size > 0 else None

    def _named(self, name: str, depth: int) -> _Layout | None:
        if built_in := _BUILT_IN.fullmatch(" ".join(name.split())):
            if built_in["bits"]:
                return _Layout(int(built_in["bits"]) // 8, int(built_in["bits"]) // 8)
            word = _WIDE_BYTES if "long" in name else _SIZES.get(built_in["word"], _WIDE_BYTES)
            lanes = int(built_in["lanes"] or 1)
            return _Layout(word * lanes, word if lanes == 3 else min(word * lanes, _MOST_ALIGNMENT))
        bodies = self._structs.get(name, [])
        return self._struct(bodies[0], depth - 1) if len(bodies) == 1 and depth else None

    def _struct(self, body: Node, depth: int) -> _Layout | None:
        size = 0
        alignment = 1
        for field in body.named_children:
            if field.type != "field_declaration" or "static" in text_of(field).split():
                continue
            for member in syntax.declarations_in(field):
                layout = self._layout(member, depth)
                if layout is None:
                    return None
                size += -size % layout.alignment + layout.size
                alignment = max(alignment, layout.alignment)
        return _Layout(size + -size % alignment, alignment) if size else None

    @functools.cached_property
    def _structs(self) -> dict[str, list[Node]]:
        """The bodies of the structs at the top of the file that have no base, template or layout of their own."""
        found: dict[str, list[Node]] = {}
        for node in self._tree.root.named_children:
            body = node.child_by_field_name("body") if node.type in ("struct_specifier", "class_specifier") else None
            if body is None or body.has_error or any(part.type == "base_class_clause" for part in node.children):
                continue
            written = self._text.encode()[node.start_byte : node.end_byte].decode(errors="replace")
            name = text_of(node.child_by_field_name("name"))
            # Which branch of an `#if` was built is not known, and another may give the name to another type.
            is_alias_too = re.search(rf"\busing\s+{re.escape(name)}\b|\btypedef\b.*\b{re.escape(name)}\s*;", self._text)
            if not _NOT_PLAIN.search(written) and not is_alias_too:
                found.setdefault(name, []).append(body)
        return found

    @functools.cached_property
    def _constants(self) -> dict[str, str]:
        """A macro's default says nothing of the value that the build gave it."""
        defaults = set(_IF_UNDEFINED.findall(self._text))
        macros = [(name, body) for name, body in self._tree.defines if name not in defaults]
        return constants.defined_in(self._text, macros)

    def _evaluate(self, expression: str) -> int | None:
        return constants.evaluate(expression, self._constants)
