"""Pair functions that go by one name: overloads, lambdas, static kernels of several files, and copies of one kernel.

An old function answers for only one new one, so none hides another. Only a mere copy, such as that of an object in
its library, needs no old function of its own.
"""

import functools
import os
from collections.abc import Callable, Hashable
from typing import NamedTuple

from diagnose.compare.findings import size_of, take_pairs
from diagnose.model import keys
from diagnose.model.report import Function, Module


class Copy:
    """A function in one module."""

    def __init__(self, module: Module, function: Function) -> None:
        self.module = module
        self.function = function

    @functools.cached_property
    def signature(self) -> str:
        return keys.signature_of(self.function)

    @functools.cached_property
    def files(self) -> frozenset[str]:
        return frozenset(finding.location.file for finding in self.function.findings if finding.location)

    @functools.cached_property
    def home(self) -> frozenset[str]:
        """The names of its files, which hold in another checkout too."""
        return frozenset(map(os.path.basename, self.files))

    @functools.cached_property
    def subjects(self) -> frozenset[keys.FindingKey]:
        return frozenset(map(keys.of_finding, self.function.findings))

    @functools.cached_property
    def figures(self) -> tuple[str, ...]:
        return tuple(sorted(str((keys.of_finding(finding), size_of(finding))) for finding in self.function.findings))

    @functools.cached_property
    def accesses(self) -> Hashable:
        """What tells the code where there is no hash. No later analysis changes it, as it may names and sizes."""
        function = self.function
        if not function.instructions:  # a baseline keeps no instructions
            return None
        found = (access for finding in function.findings for access in finding.accesses)
        local = frozenset((access.address, access.opcode) for access in found if access.opcode[:3] in ("STL", "LDL"))
        return function.instructions, function.frame_bytes, local

    @functools.cached_property
    def identity(self) -> Hashable:
        """What its mere copies share."""
        return keys.of_function(self.function), self.files, self.figures


class Match(NamedTuple):
    old: Copy | None
    new: Copy
    is_same_code: bool = False


def matched(before: list[Copy], after: list[Copy]) -> list[Match]:
    """Return a match for each of `after` that has findings. The lists also hold the clean functions of the name."""
    olds = sorted((old for old in before if old.function.findings or old.function.frame_bytes), key=_largest_first)
    news = _originals_first(sorted((new for new in after if new.function.findings), key=_largest_first))
    matches = [Match(old, new, is_same_code=True) for old, new in _by_code(olds, news)]
    olds = [old for old in olds if old.function.findings]
    for key in (lambda copy: (copy.signature, copy.home, copy.figures), lambda copy: (copy.signature, copy.figures)):
        matches += [Match(old, new) for old, new in take_pairs(olds, news, key)]

    answered = {match.new.identity for match in matches}
    for some in _originals_and_copies(news, answered):
        matches += [Match(old, new) for old, new in _by_likeness(olds, some, after)]

    by_identity = {match.new.identity: match for match in reversed(matches)}
    done = {id(match.new) for match in matches}
    for new in news:
        if id(new) not in done:
            matches.append(by_identity.get(new.identity, Match(None, new))._replace(new=new))
    return matches


def _by_code(olds: list[Copy], news: list[Copy]) -> list[tuple[Copy, Copy]]:
    has_hashes = all(copy.function.code_hash for copy in (*olds, *news))

    def code(copy: Copy) -> Hashable:
        found = copy.function.code_hash if has_hashes else copy.accesses
        return (copy.signature, found) if found else None

    at_home = take_pairs(olds, news, lambda copy: (code(copy), copy.home) if code(copy) else None)
    return at_home + take_pairs(olds, news, code)


def _by_likeness(olds: list[Copy], news: list[Copy], everything_new: list[Copy]) -> list[tuple[Copy, Copy]]:
    """A function may have moved to another file or changed its parameters, but only if it is not still there."""
    signatures = {copy.signature for copy in everything_new}
    places = {(copy.signature, copy.home) for copy in everything_new}

    def take(free: list[Copy], key: Callable[[Copy], Hashable]) -> list[tuple[Copy, Copy]]:
        taken = take_pairs(free, news, lambda copy: (key(copy), copy.subjects)) + take_pairs(free, news, key)
        used = {id(old) for old, _ in taken}
        olds[:] = [old for old in olds if id(old) not in used]
        return taken

    in_place = take(list(olds), lambda copy: (copy.signature, copy.home))
    moved = take([old for old in olds if (old.signature, old.home) not in places], lambda copy: copy.signature)
    with_other_parameters = take([old for old in olds if old.signature not in signatures], lambda _: "any")
    return in_place + moved + with_other_parameters


def _originals_and_copies(news: list[Copy], answered: set[Hashable]) -> tuple[list[Copy], list[Copy]]:
    originals: list[Copy] = []
    copies: list[Copy] = []
    seen = set(answered)
    for new in news:
        if new.identity in seen:
            copies.append(new)
        else:
            originals.append(new)
        seen.add(new.identity)
    return originals, copies


def _originals_first(news: list[Copy]) -> list[Copy]:
    originals, copies = _originals_and_copies(news, set())
    return originals + copies


def _largest_first(copy: Copy) -> tuple[int, float]:
    findings = copy.function.findings
    return -sum(finding.bytes for finding in findings), -sum(finding.cost for finding in findings)
