"""A translation unit: the user's files that one build reads, and the macros that it defines."""

import functools
import itertools
import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self

from tree_sitter import Node

from diagnose.inputs import limits
from diagnose.source.cuda import constants, syntax
from diagnose.source.cuda.structure import macros
from diagnose.source.cuda.structure.macros import Macros
from diagnose.source.cuda.structure.memory import remembered
from diagnose.source.cuda.structure.parsed_file import ParsedFile, without_comments
from diagnose.source.cuda.structure.spans import Span
from diagnose.source.files import SOURCE_SUFFIXES
from diagnose.toolchain import compilers
from diagnose.toolchain.build import Build

_MOST_FILES = 20_000
_MOST_OTHERS = 16
_INCLUDING = re.compile(r"^[ \t]*#[ \t]*include\b.*", re.MULTILINE)
_INCLUDE = re.compile(rb'([<"])([^<>"\n\0]+)[>"]')  # also in a macro that an `#include` expands


class Program:
    """Library headers are not among its files, so nothing that is found here can lead to an edit of one."""

    def __init__(self, main: Path, read: dict[Path, set[int]], preprocessed: str | None) -> None:
        self.main = main.resolve()
        self.is_complete = preprocessed is not None  # else there may be headers that we do not know of
        self.routes = list(read)  # the paths by which the compiler comes to the files, links and all
        lines: dict[Path, set[int]] = defaultdict(set)
        for route, some in read.items():
            if route.stat().st_size <= limits.SOURCE_BYTES:
                lines[route.resolve()] |= some
        contents = {path: path.read_bytes() for path in lines}
        written = [macro for text in contents.values() for macro in macros.definitions_in(without_comments(text))]
        self.macros = Macros(macros.definitions_in(preprocessed) if preprocessed else written, written)
        self._pasted = {pattern for macro in written for pattern in macro.pasted}
        self.files = {
            path: ParsedFile(path, content, lines[path] if self.is_complete else None, self.macros)
            for path, content in contents.items()
        }
        self.lock = threading.Lock()  # its files are parsed on first use, and a node belongs to one parse

    @classmethod
    def of(cls, build: Build, known: Iterable[Path], is_users: Callable[[Path], bool], seconds: float) -> Self:
        """Ask the preprocessor. NVRTC has none to ask, so there the files are those that are `known`."""
        text = None
        read: dict[Path, set[int]] = {path: set() for path in (build.source, *known) if path.is_file()}
        if build.clang or compilers.uses_nvcc(build):
            keep_definitions = "-dD" if build.clang else "-Xcompiler=-dD"
            text = compilers.preprocess(build._replace(flags=(*build.flags, keep_definitions)), seconds)
            read = macros.lines_with_output(text, build)
        return cls(build.source, {path: lines for path, lines in read.items() if is_users(path)}, text)

    @remembered
    def file(self, path: str | Path) -> ParsedFile | None:
        return self.files.get(Path(path).resolve())

    def is_header(self, span: Span) -> bool:
        """Say whether code that we have not seen may include this."""
        return span.path != self.main

    @remembered
    def named(self, name: str) -> list[tuple[ParsedFile, Node]]:
        """Return each place in the kept code that spells a name."""
        return list(self._spellings(name))

    def _spellings(self, name: str) -> Iterator[tuple[ParsedFile, Node]]:
        word = re.compile(rf"\b{re.escape(name)}(?!\w)")
        for file in self.files.values():
            for match in word.finditer(file.code) if name.encode() in file.content else ():
                node = file.syntax.root.named_descendant_for_byte_range(*match.span())
                if node and syntax.text_of(node) == name:
                    yield file, node

    @remembered
    def mentions(self, name: str) -> int:
        """Count a name in all branches and macros. More than `named` gives means that some uses are hidden."""
        word = re.compile(rf"\b{re.escape(name)}(?!\w)")
        files = (file for file in self.files.values() if name.encode() in file.content)
        return sum(len(word.findall(_INCLUDING.sub("", file.uncommented))) for file in files)

    def accounts_for(self, name: str, seen: int) -> bool:
        """Say whether so many uses of a name are all that the translation unit can have, in any branch or macro."""
        return self.is_complete and seen == self.mentions(name) and not self.may_be_pasted(name)

    def may_be_pasted(self, name: str) -> bool:
        """Say whether one of the user's macros can make a name with `##`, so that no search finds that use."""
        return any(re.fullmatch(pattern, name) for pattern in self._pasted)

    def is_named_outside(self, name: str) -> bool:
        """Say whether another source file of the project spells a name. One too large to search is taken to."""
        return self._spelling_outside(name) != []

    def others_naming(self, name: str) -> "list[Program] | None":
        """Return the other files that spell a name, each with those of our headers that it includes; None if too many.

        No preprocessor is asked about them, so all their branches count.
        """
        paths = self._spelling_outside(name)
        if paths is None or len(paths) > _MOST_OTHERS:
            return None
        others = []
        for path in paths:
            headers = [header for header in self.files if _includes(path, path.read_bytes(), header)]
            others.append(Program(path, {route: set() for route in (path, *headers)}, None))
        return others

    @remembered
    def _spelling_outside(self, name: str) -> list[Path] | None:
        if len(self._rest_of_project) == _MOST_FILES:
            return None
        word = re.compile(rb"\b" + re.escape(name.encode()) + rb"\b")
        return [path for path, text in self._texts_outside() if name.encode() in text and word.search(text)]

    def _texts_outside(self) -> Iterator[tuple[Path, bytes]]:
        return ((path, path.read_bytes()) for path in self._rest_of_project if os.access(path, os.R_OK))

    @remembered
    def is_included_outside(self, path: Path) -> bool:
        """Say whether another file of the project includes a file, itself or by way of one of ours."""
        reaching = [path]
        for header in reaching:
            reaching += [
                own for own, file in self.files.items() if own not in reaching and _includes(own, file.content, header)
            ]
        is_included = (_includes(other, text, header) for other, text in self._texts_outside() for header in reaching)
        return (path != self.main and len(self._rest_of_project) == _MOST_FILES) or any(is_included)

    @functools.cached_property
    def _rest_of_project(self) -> list[Path]:
        others = (path for path in _project_files(self.main) if path.resolve() not in self.files)
        return list(itertools.islice(others, _MOST_FILES))

    @functools.cached_property
    def _constants(self) -> dict[str, str]:
        values = constants.defined_in("\n".join(file.code for file in self.files.values()))
        return values | {name: macro.body for name, macro in self.macros.active.items() if not macro.takes_arguments}

    def is_global_constant(self, expression: str) -> bool:
        """Say whether an expression is made of numbers, macros and constants that no template parameter hides."""
        for name in macros.WORD.findall(self.macros.expanded(expression)):
            declared = [
                node
                for _, node in self.named(name)
                if node.parent and node.parent.child_by_field_name("declarator") == node
            ]
            if len(declared) != 1 or any(
                n.type.endswith(("statement", "_list")) for n in syntax.ancestors(declared[0])
            ):
                return False
        return self.evaluate(expression) is not None

    def evaluate(self, expression: str) -> int | None:
        return constants.evaluate(expression, self._constants)


def _includes(path: Path, text: bytes, header: Path) -> bool:
    """A name in quotes means the file beside the includer, if there is one. Else any file of that name may be meant."""
    if os.fsencode(header.name) not in text:
        return False
    for quote, written in _INCLUDE.findall(text):
        beside = path.parent / os.fsdecode(written)
        if beside.name == header.name and (quote == b"<" or not beside.is_file() or beside.resolve() == header):
            return True
    return False


def _project_files(source: Path) -> Iterator[Path]:
    """Yield the sources of the repository; where there is none, those of the file's own folder."""
    repository = next((folder for folder in source.parents if (folder / ".git").exists()), None)
    for folder, subfolders, names in os.walk(repository or source.parent):
        subfolders[:] = [name for name in subfolders if repository and not name.startswith(".")]
        paths = (Path(folder, name) for name in names)
        yield from (path for path in paths if path.suffix.lower() in SOURCE_SUFFIXES and path.is_file())
