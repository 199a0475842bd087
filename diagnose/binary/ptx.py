"""Find a function in PTX text, and read its directives and its objects in local memory."""

import functools
import itertools
import re
from typing import NamedTuple

_DEPOT = re.compile(r"\.align (\d+)\s+\.b8\s+__local_depot\d+\[(\d+)\]")
_OBJECT_ADDRESS = re.compile(r"%SPL?, (\d+);")
_CALL_PARAMETER = re.compile(r"\.b(\d+)\s+(?:param(\d+)|retval0)(?:\[(\d+)\])?;")
_HEADING = re.compile(r"\.(entry|func)\b\s*(?:\([^)]*\))?\s*([\w$]+)[^{;]*\{")
_CALLEE = re.compile(r"call(?:\.uni)?\s+(?:\(\w+\),\s*)?([\w$]+)")
_BRACE = re.compile(r"[{}]")


class Depot(NamedTuple):
    """The block that holds every source-level object that the front end left in local memory."""

    size: int
    alignment: int
    starts: list[int]  # objects whose lives do not overlap can have the same
    base: int = 0  # where it lies in a frame

    def spans(self) -> list[range]:
        """Return the bytes of the frame from each object to the next."""
        edges = [self.base + offset for offset in (*self.starts, self.size)]
        return [range(start, end) for start, end in itertools.pairwise(edges)]


class PtxFunction(NamedTuple):
    text: str  # the whole PTX module
    start: int  # of `.entry` or `.func`
    body: int  # of the opening brace
    end: int
    is_kernel: bool

    @property
    def uses_dynamic_shared(self) -> bool:
        """A function that it calls is taken to use whatever the module declares."""
        body = self.text[self.body : self.end]
        calls = re.findall(r"\bcall[.\s][^;]*", body)
        calls_own_code = any("__assertfail" not in call and "vprintf" not in call for call in calls)
        return any(calls_own_code or name in body for name in _dynamic_shared_arrays(self.text))

    def directive(self, name: str) -> int | None:
        match = re.search(rf"\.{name}\s+(\d+)", self.text[self.start : self.body])
        return int(match[1]) if match else None

    def depot(self) -> Depot | None:
        """The address of each object is taken once, as a constant added to the depot's."""
        declared = _DEPOT.search(self.text, self.body, self.end)
        if declared is None:
            return None
        size = int(declared[2])
        taken = {int(offset) for offset in _OBJECT_ADDRESS.findall(self.text, self.body, self.end)}
        return Depot(size, int(declared[1]), sorted({0} | {offset for offset in taken if offset < size}))

    def largest_call(self) -> int:
        """Return the most bytes of arguments, or of a result, that one of its calls has."""
        largest = total = 0
        for bits, number, count in _CALL_PARAMETER.findall(self.text, self.body, self.end):
            if number in ("0", ""):  # the first argument, or the result
                total = 0
            total += max(4, int(bits) // 8 * int(count or 1))
            largest = max(largest, total)
        return largest


@functools.lru_cache(maxsize=4)
def _dynamic_shared_arrays(module: str) -> list[str]:
    return re.findall(r"\.extern\s+\.shared[^;]*?([\w$]+)\s*\[\s*\]", module)


@functools.lru_cache(maxsize=4)
def _headings(text: str) -> dict[str, re.Match[str]]:
    return {heading[2]: heading for heading in _HEADING.finditer(text)}


def function_symbols(text: str) -> list[str]:
    return list(_headings(text))


def find_function(modules: list[str], symbol: str) -> PtxFunction | None:
    for text in modules:
        heading = _headings(text).get(symbol)
        if heading and (end := end_of_block(text, heading.end() - 1)):
            return PtxFunction(text, heading.start(), heading.end() - 1, end, heading[1] == "entry")
    return None


def called_by(function: PtxFunction) -> list[PtxFunction]:
    """Return the functions of its module that it calls by name, itself or through them."""
    found = [function]
    for caller in found:
        for symbol in dict.fromkeys(_CALLEE.findall(caller.text, caller.body, caller.end)):
            if (callee := find_function([caller.text], symbol)) and all(callee.start != one.start for one in found):
                found.append(callee)
    return found[1:]


def end_of_block(text: str, opening: int) -> int | None:
    depth = 0
    for brace in _BRACE.finditer(text, opening):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return None
