"""One file as a build sees it. What would derail the parser is blanked, so every offset is still the file's own."""

import bisect
import functools
import re
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from diagnose.source.cuda.structure.macros import WORD, Macros
from diagnose.source.cuda.structure.spans import Span
from diagnose.source.cuda.syntax import Syntax

ARGUMENTS = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
_CALLED = re.compile(rf"\s*{ARGUMENTS}")
_TEXT_OR_COMMENT = re.compile(
    r"""R"(\w*)\(.*?\)\1"|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.){1,8}'|(?P<comment>//(?:\\\r?\n|[^\n])*|/\*.*?\*/)""",
    re.DOTALL,
)
_DIRECTIVE = re.compile(r"^[ \t]*(#[ \t]*(\w*)(?:.*\\\r?\n)*[^\r\n]*)", re.MULTILINE)
_ATTRIBUTES = {"__launch_bounds__", "__maxnreg__", "__cluster_dims__", "__align__", "__attribute__", "_Pragma"}
_QUALIFIERS = {
    *("__device__", "__host__", "__global__", "__shared__", "__constant__", "__managed__", "__grid_constant__"),
    *("__forceinline__", "__noinline__", "__inline__", "__restrict__", "__restrict"),
}
_SPECIFIERS = {*_QUALIFIERS, "static", "inline", "const", "constexpr", "volatile", "noexcept"}
_ATTRIBUTE = re.compile(rf"\b(?:{'|'.join(_ATTRIBUTES)})\s*{ARGUMENTS}|\[\[.*?\]\]|{ARGUMENTS}\s*$")
_DECLARED_NAME = re.compile(r"[*&]? \w+\s*[,)]")
_DIMENSIONS = re.compile(r"^[ \t]+(?:const +)?dim3 [^;{}]*;", re.MULTILINE)
_ONLY_NAMES = re.compile(r"((?:dim3|,)\s+\w+\s*)\((\s*\w+(?:\s*[,*]\s*\w+)*\s*)\)(?=\s*[,;])")
_NEARBY = 200  # characters


class Branch(NamedTuple):
    """The text between one of `#if`, `#elif` and `#else` and the next."""

    start: int
    end: int


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def _blanked(text: str, stretches: list[tuple[int, int]]) -> str:
    parts = []
    done = 0
    for start, end in sorted(stretches):
        if end > done:
            parts += [text[done:start], _blank(text[max(start, done) : end])]
            done = end
    return "".join([*parts, text[done:]])


def _with_braces(declaration: re.Match[str]) -> str:
    """`dim3 block(width, height);` would be read as the declaration of a function."""
    return _ONLY_NAMES.sub(r"\1{\2}", declaration[0])


def _is_parameter_type(text: str, start: int, arguments: re.Match[str]) -> bool:
    opens_parameter = text[max(0, start - _NEARBY) : start].rstrip().endswith(("(", ","))
    return opens_parameter and "\n" not in arguments[0] and bool(_DECLARED_NAME.match(text, arguments.end()))


class ParsedFile:
    def __init__(self, path: Path, content: bytes, lines_with_output: set[int] | None, macros: Macros) -> None:
        """With no `lines_with_output`, every branch counts as kept."""
        self.path, self.content = path, content
        self._lines_with_output, self._macros = lines_with_output, macros

    @functools.cached_property
    def uncommented(self) -> str:
        """The text of all branches, with its directives."""
        return without_comments(self.content)

    @functools.cached_property
    def branches(self) -> list[Branch]:
        found: list[Branch] = []
        opened: list[int] = []
        for directive in _DIRECTIVE.finditer(self.uncommented):
            if opened and directive[2].startswith(("el", "endif")):
                found.append(Branch(opened.pop(), directive.start()))
            if directive[2].startswith(("if", "el")):
                opened.append(directive.end() + 1)
        return found

    def branches_around(self, offset: int) -> list[Branch]:
        return [branch for branch in self.branches if branch.start <= offset < branch.end]

    def is_include_guard(self, branch: Branch) -> bool:
        """Say whether a branch spans all the code of its file, and has no other."""
        has_no_else = "endif" in self.uncommented[branch.end :].partition("\n")[0]
        is_alone = not (self.code[: branch.start] + self.code[branch.end :]).strip()
        # A header of nothing but defaults has no code either, but there a macro gets a value.
        guard = re.match(r"\s*#\s*define\s+\w+[ \t]*1?[ \t\r]*\n", self.uncommented[branch.start : branch.end])
        return has_no_else and is_alone and guard is not None

    @functools.cached_property
    def kept(self) -> str:
        """The text of the branches that this build takes, with their directives."""
        skipped = [(branch.start, branch.end) for branch in self.branches if self._is_skipped(branch)]
        return _blanked(self.uncommented, skipped)

    def _is_skipped(self, branch: Branch) -> bool:
        lines = range(self.line_at(branch.start), self.line_at(branch.end))
        return self._lines_with_output is not None and self._lines_with_output.isdisjoint(lines)

    @functools.cached_property
    def code(self) -> str:
        """The kept text without directives."""
        return _DIRECTIVE.sub(lambda directive: _blank(directive[0]), self.kept)

    @functools.cached_property
    def _parsed_text(self) -> str:
        text = self.code
        hidden: list[tuple[int, int]] = []
        stand_ins: list[tuple[int, str]] = []
        for word in WORD.finditer(text):
            macro = self._macros.active.get(word[0])
            takes_arguments = word[0] in _ATTRIBUTES or (macro is not None and macro.takes_arguments)
            call = _CALLED.match(text, word.end()) if takes_arguments else None
            if takes_arguments and not call:
                continue
            if word[0] in _ATTRIBUTES or word[0] in _QUALIFIERS or (macro and self._is_decoration(word[0])):
                hidden.append((word.start(), (call or word).end()))
            elif call and _is_parameter_type(text, word.start(), call):
                stand_ins.append((call.start(), "_" * len(call[0])))  # `f(IN(Buffers) b)` parses as one word
            elif macro and not call and self._is_whole_statement(word):
                stand_ins.append((word.end() - 1, ";"))  # or it would be the type of what follows
        for start, stand_in in stand_ins:
            text = text[:start] + stand_in + text[start + len(stand_in) :]
        return _blanked(_DIMENSIONS.sub(_with_braces, text), hidden)

    def _is_decoration(self, macro: str) -> bool:
        rest = _ATTRIBUTE.sub("", self._macros.expanded(macro))
        return _SPECIFIERS.issuperset(rest.split()) and not self._macros.active[macro].body.startswith("(")

    def _is_whole_statement(self, macro: re.Match[str]) -> bool:
        """Say whether a macro brings its own end, and is used without a semicolon."""
        before = self.code[max(0, macro.start() - _NEARBY) : macro.start()].rstrip()
        after = self.code[macro.end() : macro.end() + _NEARBY].lstrip()
        stands_alone = before.endswith((";", "{", "}")) and WORD.match(after) is not None
        return stands_alone and self._macros.expanded(macro[0]).endswith((";", "}"))

    @functools.cached_property
    def syntax(self) -> Syntax:
        return Syntax(self._parsed_text, is_masked=True)

    @functools.cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer(b"\n", self.content)]

    def line_at(self, offset: int) -> int:
        return bisect.bisect_left(self._line_ends, offset) + 1

    def between(self, start: int, end: int) -> Span:
        before = self.content[self.content.rfind(b"\n", 0, start) + 1 : start].decode(errors="replace")
        indent = before[: len(before) - len(before.lstrip(" \t"))]
        text = self.content[start:end].decode(errors="surrogateescape")
        return Span(self.path, start, end, self.line_at(start), text, indent, not before.strip())

    def span(self, node: Node) -> Span:
        return self.between(node.start_byte, node.end_byte)

    def node(self, span: Span) -> Node:
        return self.syntax.root.named_descendant_for_byte_range(span.start, span.end) or self.syntax.root

    def gap_before(self, node: Node) -> int:
        """Return where the directives, comments and hidden qualifiers before a node begin."""
        start = node.start_byte
        while start and self._parsed_text[start - 1].isspace():
            start -= 1
        return start

    def start_with_qualifiers(self, node: Node) -> int:
        gap = self.code[self.gap_before(node) : node.start_byte]
        return node.start_byte - len(gap.lstrip())

    def find(self, pattern: str | re.Pattern[str], within: Span) -> list[Span]:
        """Return the matches in the kept code of a span; of a pattern with a group, that group."""
        matches = re.compile(pattern).finditer(self.code, within.start, within.end)
        return [self.between(*match.span(match.lastindex or 0)) for match in matches]

    def expansions(self, start: int, end: int) -> str:
        """Return a stretch, followed by the body of each macro that it can use in any build."""
        text = self.uncommented[start:end]
        return " ".join([text, *self._macros.bodies_behind(text)])

    def words(self, start: int, end: int) -> frozenset[str]:
        return frozenset(WORD.findall(self.expansions(start, end)))


def without_comments(content: bytes) -> str:
    """Return a character for each byte, with blanks for comments and for all that is not ASCII."""
    text = re.sub(rb"[\x80-\xff]", b" ", content).decode("ascii")
    return _TEXT_OR_COMMENT.sub(lambda match: _blank(match[0]) if match["comment"] else match[0], text)
