"""The source changes that may cure a finding."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from diagnose.fixes.patches import Edit
from diagnose.model import Finding, Location
from diagnose.source import sources, syntax
from diagnose.source.sources import SourceFile

_NOT_INLINED = re.compile(r"__noinline__|__attribute__\s*\(\(\s*noinline\s*\)\)")
_UNROLL_PRAGMA = re.compile(r"\s*#\s*pragma\s+(no)?unroll\b.*")


class Candidate(NamedTuple):
    change: str
    edits: tuple[Edit, ...]


def candidates(finding: Finding) -> Iterator[Candidate]:
    reason, evidence = finding.reason, finding.evidence
    tried: list[tuple[str, list[Edit]]] = []
    if reason == "loop-not-unrolled" or (reason == "dynamic-index" and evidence.origins == ["loop-counter"]):
        tried += [("unroll", _unroll(finding, only_shown=only_shown)) for only_shown in (True, False)]
    if reason == "parameter-copy":
        tried.append(("grid-constant", _qualify(evidence.declaration, "__grid_constant__")))
    if reason == "constant-table":
        tried.append(("static", _qualify(evidence.declaration, "static")))
    if reason == "pinned-object":
        tried.append(("drop-volatile", _drop_volatile(evidence.declaration)))
    if reason != "recursion" and not evidence.through_pointer:
        tried.append(("inline", _inline(evidence.callee_definition)))
    return iter(dict.fromkeys(Candidate(change, tuple(edits)) for change, edits in tried if edits))


def _source_of(location: Location | None) -> SourceFile | None:
    return sources.read(Path(location.file).absolute()) if location and location.text is not None else None


def _at(source: SourceFile, node: Node) -> tuple[int, int]:
    """Return a node's line, and its column in characters."""
    row, column = node.start_point
    return row + 1, len(source.line(row + 1).encode()[:column].decode(errors="replace"))


def _unroll(finding: Finding, *, only_shown: bool) -> list[Edit]:
    """Unroll the loop that the code shows to index the variable, and unless `only_shown` every other that does."""
    loop = finding.evidence.loop
    edits = set()
    places = {(access.file, access.line) for access in finding.accesses if access.file and access.line}
    places |= {
        (at.file, at.line) for at in (*finding.evidence.inline_chain, finding.location, loop and loop.location) if at
    }
    for file, line in places:
        source = sources.read(Path(file).absolute())
        if source is None or sources.is_library_path(str(source.path)):
            continue
        nodes = source.syntax.on_line(line)
        subscripts = [node for node in nodes if node.type == "subscript_expression"]
        own = [node for node in subscripts if re.match(rf"{re.escape(finding.variable or '')}\b", syntax.text_of(node))]
        indices = {
            word for node in own or subscripts for word in re.findall(r"\w+", syntax.text_of(node).partition("[")[2])
        }
        for node in nodes:
            if node.type in ("for_statement", "while_statement"):
                is_shown = (
                    loop
                    and loop.location
                    and (loop.location.file, loop.location.line) == (file, node.start_point[0] + 1)
                )
                stepped = re.findall(r"\w+", syntax.text_of(node.child_by_field_name("update")))
                if is_shown or (not only_shown and indices.intersection(stepped[:1])):
                    edits.add(_unroll_pragma(source, node))
    return sorted(filter(None, edits))


def _unroll_pragma(source: SourceFile, loop: Node) -> Edit | None:
    line, column = _at(source, loop)
    if source.line(line)[:column].strip():
        return Edit(source.path, line, column, column, '_Pragma("unroll") ')
    if not (pragma := _UNROLL_PRAGMA.fullmatch(above := source.line(line - 1))):
        return Edit(source.path, line, 0, 0, "#pragma unroll\n")
    is_full = not pragma[1] and above.partition("//")[0].strip().endswith("unroll")
    return None if is_full else Edit(source.path, line - 1, above.index("#"), len(above), "#pragma unroll")


def _declaration(location: Location | None) -> tuple[SourceFile, syntax.Declaration] | None:
    source = _source_of(location)
    for node in source.syntax.on_line(location.line) if source and location else ():
        if (
            source
            and location
            and node.type == "identifier"
            and _at(source, node) == (location.line, (location.column or 0) - 1)
        ):
            return (source, found) if (found := source.syntax.declaration_of(node)) else None
    return None


def _qualify(location: Location | None, qualifier: str) -> list[Edit]:
    """Both qualifiers are safe only on what is never written, so `const` comes with them and the compiler checks."""
    if not (found := _declaration(location)):
        return []
    source, declaration = found
    line, column = _at(source, declaration.statement)
    if line < declaration.name.start_point[0] and not source.line(line)[column:].startswith("const"):
        line, column = _at(source, declaration.statement.child_by_field_name("type") or declaration.name)
    is_const = re.search(r"\bconst(expr)?\b", declaration.specifiers)
    if qualifier == "static" and declaration.value is None:
        return []
    return [Edit(source.path, line, column, column, f"{qualifier} {'' if is_const else 'const '}")]


def _drop_volatile(location: Location | None) -> list[Edit]:
    source = _source_of(location)
    words = list(re.finditer(r"\bvolatile\b *", (location.text or "")[: location.column])) if location else []
    return [Edit(source.path, location.line, *words[-1].span(), "")] if source and location and words else []


def _inline(location: Location | None) -> list[Edit]:
    source = _source_of(location)
    if not source or not location or sources.is_library_path(str(source.path)):
        return []
    macros = {name: body for name, body in source.syntax.defines if _NOT_INLINED.search(body)}
    spelled = re.compile("|".join([_NOT_INLINED.pattern, *(rf"\b{name}\b" for name in macros)]))
    heading = [(location.line, source.line(location.line)[: (location.column or 1) - 1])]
    if not re.search(r"[;}]\s*$|^\s*(#|//)", above := source.line(location.line - 1)):
        heading.append((location.line - 1, above))
    for line, text in heading:
        if match := spelled.search(text):
            return [
                Edit(
                    source.path,
                    line,
                    *match.span(),
                    _NOT_INLINED.sub("__forceinline__", macros.get(match[0], match[0])),
                )
            ]
    for line, text in heading:
        if match := re.search(
            r"\binline\b|(?=__device__)", text if "inline" not in text else text.replace("__device__", " " * 10)
        ):
            return [Edit(source.path, line, *match.span(), "__forceinline__" + " " * (not match[0]))]
    return []
