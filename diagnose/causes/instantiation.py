"""A kernel wholly in a library's headers has no line of the user's; the line that configures it is next best."""

import os
import re

from diagnose.causes.case import Case
from diagnose.model import Finding, names

_CONFIGURING = re.compile(r"(?:\w+::)*(\w+)\s*<\s*(\d+(?:\s*,\s*\d+)+)\s*>")
_QUALIFIED = re.compile(r"\b(\w+)((?:::\w+)+)")
_PARTS = re.compile(r"[A-Z][a-z\d]+|[a-z\d]+")


def move_blame_to_user(case: Case, finding: Finding) -> None:
    main, location = case.sources.main, finding.location
    if not (main and location and case.sources.is_library(os.path.abspath(location.file))):
        return
    source = case.sources.file(str(main))
    kernel = names.demangle(case.code.section.symbol)
    compact, words = kernel.replace(" ", ""), {word.lower() for word in _PARTS.findall(names.family(kernel))}
    best, best_score = 0, (0, 0)
    for number, text in enumerate(source.lines if source else [], 1):
        code = "" if text.lstrip().startswith("#") else text.partition("//")[0]
        # Sizes that the kernel's name repeats, such as a tile shape, are what its author would change.
        sizes = sum(f"{name}<{values.replace(' ', '')}>" in compact for name, values in _CONFIGURING.findall(code))
        used = [path for namespace, path in _QUALIFIED.findall(code) if f"{namespace}::" in kernel]
        shared = max(
            (len(words.intersection(word.lower() for word in _PARTS.findall(path))) for path in used), default=0
        )
        if (score := (min(sizes, 1), shared)) > best_score:
            best, best_score = number, score
    if best:
        finding.evidence.in_library = location
        finding.location = case.sources.location(str(main), best)
