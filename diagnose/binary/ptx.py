"""Find a function in PTX text, and read its directives."""

import re
from typing import NamedTuple

_DEPOT = re.compile(r"__local_depot\d+\[(\d+)\]")
_BRACE = re.compile(r"[{}]")


class PtxFunction(NamedTuple):
    text: str  # the whole PTX module
    start: int  # of `.entry` or `.func`
    body: int  # of the opening brace
    end: int
    is_kernel: bool

    def directive(self, name: str) -> int | None:
        match = re.search(rf"\.{name}\s+(\d+)", self.text[self.start : self.body])
        return int(match[1]) if match else None

    @property
    def local_bytes(self) -> int:
        """Return the size of the source-level objects that the front end left in local memory."""
        match = _DEPOT.search(self.text, self.body, self.end)
        return int(match[1]) if match else 0


def find_function(modules: list[str], symbol: str) -> PtxFunction | None:
    head = re.compile(rf"\.(entry|func)\s*(?:\([^)]*\))?\s*{re.escape(symbol)}(?![\w$])[^{{;]*\{{")
    for text in modules:
        if match := head.search(text):
            depth = 0
            for brace in _BRACE.finditer(text, match.end() - 1):
                depth += 1 if brace[0] == "{" else -1
                if not depth:
                    return PtxFunction(text, match.start(), match.end() - 1, brace.end(), match[1] == "entry")
    return None
