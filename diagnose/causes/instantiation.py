"""A kernel wholly in a library's headers has no line of the user's; the line that configures it is next best."""

import re

from diagnose.analysis.code import AnalysedCode
from diagnose.model import names
from diagnose.model.evidence import Location
from diagnose.source.source_map import SourceMap

_CONFIGURING = re.compile(r"(?:\w+::)*(\w+)\s*<\s*(\d+(?:\s*,\s*\d+)+)\s*>")
_QUALIFIED = re.compile(r"\b(\w+)((?:::\w+)+)")
_PARTS = re.compile(r"[A-Z][a-z\d]+|[a-z\d]+")
_IN_EVERY_NAME = frozenset({"device", "kernel", "detail"})
_RUNS_ON = {"thrust": "cub"}  # a library that launches the kernels of another


def configuring_line(code: AnalysedCode, source: SourceMap, blamed: Location | None) -> Location | None:
    main = source.sources.main
    if not (main and blamed and source.is_library(blamed.file)):
        return None
    file = source.sources.file(str(main))
    kernel = names.demangle(code.section.symbol)
    scores = {number: _likeness(text, kernel) for number, text in enumerate(file.lines if file else [], 1)}
    best = max(scores, key=scores.__getitem__, default=0)
    return source.sources.location(str(main), best) if best and any(scores[best]) else None


def _likeness(text: str, kernel: str) -> tuple[bool, int]:
    """Return whether a line has sizes that the kernel's name repeats, such as a tile shape, and how many words."""
    statement = "" if text.lstrip().startswith("#") else text.partition("//")[0]
    sizes = [f"{name}<{values}>".replace(" ", "") for name, values in _CONFIGURING.findall(statement)]
    shared = [
        len(_words(path) & _words(names.family(kernel)))
        for namespace, path in _QUALIFIED.findall(statement)
        if f"{namespace}::" in kernel or f"{_RUNS_ON.get(namespace)}::" in kernel
    ]
    return any(size in kernel.replace(" ", "") for size in sizes), max(shared, default=0)


def _words(name: str) -> set[str]:
    return {word.lower() for word in _PARTS.findall(name)} - _IN_EVERY_NAME
