"""Macros: what the preprocessor kept and defined, and which words a piece of text can turn into."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from diagnose.toolchain.build import Build
from diagnose.toolchain.preprocessed import marked_path

WORD = re.compile(r"\b[A-Za-z_]\w*")
_MARKER = re.compile(r'# (\d+) "((?:[^"\\]|\\.)*)"')
_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(\([^)]*\))?((?:.*\\\r?\n)*.*)", re.MULTILINE)
_PASTING = re.compile(r"\b\w+(?:\s*##\s*\w+)+")
_DEEPEST = 8


class Macro(NamedTuple):
    name: str
    takes_arguments: bool
    body: str
    place: tuple[int, int]  # of the body, in the text that it was read from
    pasted: tuple[str, ...] = ()  # patterns for the names that it makes with `##`


def definitions_in(text: str) -> Iterator[Macro]:
    for match in _DEFINITION.finditer(text):
        start = match.start(3) + len(match[3]) - len(match[3].lstrip())
        body = " ".join(re.sub(r"\\\r?\n", " ", match[3]).split())
        parameters = WORD.findall(match[2] or "")
        pasted = tuple(_pasted(body, parameters)) if "##" in body else ()
        if parameters:  # which name nothing at the place of use
            body = re.sub(rf"\b({'|'.join(parameters)})\b", r"_\1", body)
        yield Macro(match[1], bool(match[2]), body, (start, start + len(match[3].strip())), pasted)


def _pasted(body: str, parameters: list[str]) -> Iterator[str]:
    """A macro that only joins its arguments could make any name, so it says nothing."""
    for chain in _PASTING.findall(body):
        parts = [part.strip() for part in chain.split("##")]
        if not set(parts).issubset(parameters):
            yield "".join(r"\w*" if part in parameters else part for part in parts)


def lines_with_output(preprocessed: str, build: Build) -> dict[Path, set[int]]:
    """Return each file that the preprocessor read, by the path that it took, with its lines that left something."""
    by_name: dict[str, set[int]] = {}
    current: set[int] = set()
    number = 0
    for line in preprocessed.split("\n"):
        if marker := _MARKER.match(line):
            if int(marker[1]) == 1 and marker[2] not in by_name:
                current.add(number)  # an `#include` leaves nothing but the marker
            number = int(marker[1])
            current = by_name.setdefault(marker[2], set())
            continue
        if line.strip():
            current.add(number)
        number += 1
    files = {marked_path(build, name.encode()): lines for name, lines in by_name.items()}
    return {path: lines for path, lines in files.items() if path.is_file()}


class Macros:
    def __init__(self, active: Iterable[Macro], others: Iterable[Macro] = ()) -> None:
        """`others` are those of branches that this build skips. Another build of the same code may take them."""
        self.active = {macro.name: macro for macro in active if not macro.name.startswith("__")}
        self._bodies: dict[str, set[str]] = defaultdict(set)
        for macro in (*self.active.values(), *others):
            if not macro.name.startswith("__"):  # the toolkit's own, such as `__device__`, are keywords to us
                self._bodies[macro.name].add(macro.body)

    def __contains__(self, name: str) -> bool:
        return name in self._bodies

    def varies(self, text: str) -> bool:
        """Say whether the text uses a macro that another build may define otherwise."""
        words = WORD.findall(" ".join([text, *self.bodies_behind(text)]))
        return any(len(self._bodies[word]) > 1 for word in words if word in self._bodies)

    def bodies_behind(self, text: str) -> list[str]:
        """Return the body of every macro that the text can come to use, in any build."""
        seen: set[str] = set()
        bodies: list[str] = []
        pending = [text]
        while pending:
            for name in WORD.findall(pending.pop()):
                if name in self._bodies and name not in seen:
                    seen.add(name)
                    bodies += self._bodies[name]
                    pending += self._bodies[name]
        return bodies

    def expanded(self, text: str, depth: int = _DEEPEST) -> str:
        """Put each macro's body for its name, as in this build. Arguments stay where they are."""

        def body(word: re.Match[str]) -> str:
            macro = self.active.get(word[0])
            if macro is None or not depth or macro.body == macro.name:
                return word[0]
            return self.expanded(macro.body, depth - 1)

        return WORD.sub(body, text)
