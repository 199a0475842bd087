"""Compiles the user's source with edits. Each variant is built once, however many findings ask for it."""

import contextlib
import functools
import re
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar, cast

from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.fixes import mirror, patches
from diagnose.fixes.assembler import Deadline
from diagnose.model import keys, names
from diagnose.model.errors import DiagnoseError, ToolError
from diagnose.model.report import Function
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Edit
from diagnose.source.ownership import Ownership
from diagnose.toolchain import compilers
from diagnose.toolchain.build import Build

# Diagnoses one function of a cubin. The stages that do so are put together in engine/.
Diagnoser = Callable[[bytes, str], Function]
Result = TypeVar("Result")


class Compiled:
    def __init__(self, data: bytes, edits: Sequence[Edit] = (), mirror: Path = Path("/")) -> None:
        self.data = data
        self._edits = edits
        self._mirror = mirror
        self.cubin = Cubin(data)
        # A symbol can hold a hash of the file's path, which differs in a trial.
        self.facts = {keys.of_function(Function("", names.demangle(f.symbol))): f for f in self.cubin.functions}

    @functools.cached_property
    def ptx(self) -> str:
        return "\n".join(self.cubin.embedded_ptx())

    def beside(self, other: "Compiled") -> list[tuple[FunctionFacts, FunctionFacts]]:
        """Pair each function with its like in another build."""
        return [(facts, other.facts[key]) for key, facts in self.facts.items() if key in other.facts]

    def has_code_of(self, other: "Compiled") -> bool:
        return self._code() == other._code()

    def differing_from(self, other: "Compiled") -> list[FunctionFacts]:
        theirs = other._code()
        return [self.facts[key] for key, code in self._code().items() if theirs.get(key) != code]

    def original(self, file: str, line: int) -> tuple[Path, int] | None:
        """Return a line of the edited source as it stands in the user's, unless an edit added it."""
        path = Path(file).resolve()
        if path.is_relative_to(self._mirror):
            path = "/" / path.relative_to(self._mirror)
        before = patches.line_before([edit for edit in self._edits if edit.path == path], line)
        return (path, before) if before else None

    def _code(self) -> dict[str, memoryview]:
        return {key: self.cubin.section(f".text.{facts.symbol}") for key, facts in self.facts.items()}


class Builder(contextlib.ExitStack):
    """Its mirrors last until it is closed, since a diagnosis reads the edited source."""

    def __init__(
        self, deadline: Deadline, diagnoser: Diagnoser, known_files: Iterable[Path], libraries: Sequence[str]
    ) -> None:
        super().__init__()
        self.deadline = deadline
        self._diagnoser = diagnoser
        self._known_files = list(known_files)
        self._libraries = libraries
        self._results: dict[Hashable, object] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def _once(self, key: Hashable, make: Callable[[], Result]) -> Result:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                try:
                    self._results[key] = make()
                except (DiagnoseError, OSError) as error:
                    self.deadline.left()  # what only ran out of time may yet be built for the patch
                    self._results[key] = ToolError(str(error))
        result = self._results[key]
        if isinstance(result, ToolError):
            raise result
        return cast(Result, result)

    def adopt(self, build: Build, cubin: bytes, functions: Iterable[Function]) -> None:
        """Take the unchanged build, and what is known of its functions, from the diagnosis."""
        compiled = self._results[build, (), ()] = Compiled(cubin)
        for function in functions:
            if function.frames:  # which `--cause` drops, along with some findings
                self._results[compiled, function.symbol] = function

    def program(self, build: Build) -> Program:
        ownership = Ownership(build.source, self._libraries, build.system_folders)

        def is_users(path: Path) -> bool:
            return not ownership.is_library(str(path))

        return self._once(build, lambda: Program.of(build, self._known_files, is_users, self.deadline.left()))

    def compiled(self, build: Build, edits: Iterable[Edit] = (), flags: Sequence[str] = ()) -> Compiled:
        ordered = tuple(sorted(set(edits)))

        def make() -> Compiled:
            changed = build._replace(flags=(*build.flags, *flags))
            if not ordered:
                return Compiled(compilers.compile_source(changed, self.deadline.left()))
            folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="why-local-"))).resolve()
            changed = mirror.mirrored(changed, self.program(build).routes, patches.applied(ordered), folder)
            try:
                compiled = Compiled(compilers.compile_source(changed, self.deadline.left()), ordered, folder)
            except ToolError as error:  # the mirror is gone by the time that this is read, and its lines with it
                said = re.sub(r"\(\d+\)(?=: )", "", str(error).replace(str(folder), ""))
                raise ToolError(f"on the edited copy, {said}") from error
            _check_copies_were_read(compiled, ordered)
            return compiled

        return self._once((build, ordered, tuple(flags)), make)

    def function(self, compiled: Compiled, facts: FunctionFacts) -> Function:
        return self._once((compiled, facts.symbol), lambda: self._diagnoser(compiled.data, facts.symbol))


def _check_copies_were_read(compiled: Compiled, edits: Iterable[Edit]) -> None:
    """An `#include` by an absolute path leads out of the mirror."""
    line_table = compiled.cubin.section(".debug_line").tobytes()
    for path in {edit.path for edit in edits}:
        if b"\0" + bytes(path.parent) + b"\0" in line_table:
            raise ToolError(f"{path.name} is included by an absolute path, so a copy cannot stand in for it")
