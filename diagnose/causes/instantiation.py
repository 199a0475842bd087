"""A kernel wholly in a library's headers has no line of the user's; the line that configures it is next best."""

import os
import re

from diagnose.analysis.code import AnalysedCode
from diagnose.model import names
from diagnose.model.evidence import Location
from diagnose.source.source_map import SourceMap

_CONFIGURING = re.compile(r"(?:\w+::)*(\w+)\s*<\s*(\d+(?:\s*,\s*\d+)+)\s*>")
_QUALIFIED = re.compile(r"\b(\w+)((?:::\w+)+)")
_PARTS = re.compile(r"[A-Z][a-z\d]+|[a-z\d]+")


def configuring_line(code: AnalysedCode, source: SourceMap, blamed: Location | None) -> Location | None:
    main = source.sources.main
    if not (main and blamed and source.is_library(os.path.abspath(blamed.file))):
        return None
    file = source.sources.file(str(main))
    kernel = names.demangle(code.section.symbol)
    compact, words = kernel.replace(" ", ""), {word.lower() for word in _PARTS.findall(names.family(kernel))}
    best, best_score = 0, (0, 0)
    for number, text in enumerate(file.lines if file else [], 1):
        statement = "" if text.lstrip().startswith("#") else text.partition("//")[0]
        # Sizes that the kernel's name repeats, such as a tile shape, are what its author would change.
        sizes = sum(f"{name}<{values.replace(' ', '')}>" in compact for name, values in _CONFIGURING.findall(statement))
        used = [path for namespace, path in _QUALIFIED.findall(statement) if f"{namespace}::" in kernel]
        shared = max(
            (len(words.intersection(word.lower() for word in _PARTS.findall(path))) for path in used), default=0
        )
        if (score := (min(sizes, 1), shared)) > best_score:
            best, best_score = number, score
    return source.sources.location(str(main), best) if best else None
