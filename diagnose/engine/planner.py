"""From units to jobs: only the functions that use local memory go to a disassembler, and each cubin only once."""

import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from diagnose.binary import decoding
from diagnose.binary.cubin import Cubin
from diagnose.engine import jobs
from diagnose.engine.batches import Task
from diagnose.engine.drafts import ModuleDraft
from diagnose.engine.jobs import Job, Part
from diagnose.engine.module_code import ModuleCode
from diagnose.engine.selection import Selection
from diagnose.inputs.discover import Unit
from diagnose.model.errors import DiagnoseError
from diagnose.model.options import Options
from diagnose.toolchain import disassembler

_MOST_KEPT = 300_000  # instructions that stay in memory for later views
_JIT_NOTE = "PTX was assembled here by ptxas; the JIT compiler of a driver may allocate registers differently"


class Planner:
    def __init__(self, options: Options, selection: Selection, scratch: Path, advance: Callable[[float], None]) -> None:
        self._options = options
        self._selection = selection
        self._scratch = scratch
        self._advance = advance
        self._by_unit: list[list[ModuleDraft]] = []  # a listing can hold several modules
        self._parts_by_digest: dict[bytes, list[Part]] = {}
        self._kept = 0

    @property
    def drafts(self) -> list[ModuleDraft]:
        return [draft for drafts in self._by_unit for draft in drafts]

    def tasks(self, units: list[tuple[str, Unit]]) -> Iterator[Task]:
        for typed, unit in units:
            draft = ModuleDraft(typed, unit.arch, ModuleCode(unit, self._options))
            self._by_unit.append([draft])
            try:
                data = unit.load()
                if isinstance(data, str):
                    tasks = [self._for_listing(draft, data)]
                else:
                    tasks = self._for_cubin(draft, Cubin(data), len(units))
            except (DiagnoseError, OSError) as error:
                draft.parts.append(Part(problem=str(error)))
                tasks = []
            if not tasks:
                self._advance(1)
            yield from tasks

    def _for_cubin(self, draft: ModuleDraft, cubin: Cubin, units: int) -> list[Task]:
        unit = draft.code.unit
        draft.arch = unit.arch or cubin.arch
        if not self._selection.takes(draft.arch):
            self._by_unit.pop()
            return []
        draft.code.has_line_info = cubin.has_line_info
        selected = self._selection.among(cubin.functions)
        clean = [jobs.entry_for(facts) for facts in selected if not facts.uses_local_memory]
        draft.parts.append(Part(clean, [_JIT_NOTE] if unit.ptx else []))
        wanted = [facts for facts in selected if facts.uses_local_memory]
        if not wanted:
            return []
        draft.order = [facts.symbol for facts in selected]
        if units > 1:
            first = self._parts_by_digest.setdefault(hashlib.sha256(cubin.data).digest(), draft.parts)
            if first is not draft.parts:
                draft.parts = first
                return []
        disassembler.program_for(cubin.arch, self._options)
        path = self._scratch / f"{len(self._by_unit)}.cubin"
        path.write_bytes(cubin.data)
        built_at = os.path.getmtime(draft.input) if os.path.isfile(draft.input) and not unit.build else None
        job = Job(
            path, wanted, self._options, unit.source, built_at, source_text=unit.record.source_text, arch=cubin.arch
        )
        self._kept += job.instructions
        job = job._replace(
            keeps_code=self._options.shows_code and self._kept <= _MOST_KEPT,
            needs_listing=decoding.needs_listing(cubin, wanted),
        )
        waiting = len(wanted)

        def done(piece: Job, parts: list[Part]) -> None:
            nonlocal waiting
            draft.parts += parts
            waiting -= len(piece.functions or ())
            if not waiting:
                path.unlink()
            self._advance(len(piece.functions or ()) / len(wanted))

        return [Task(job, done)]

    def _for_listing(self, whole: ModuleDraft, text: str) -> Task:
        path = self._scratch / f"{len(self._by_unit)}.sass"
        path.write_text(text, encoding="utf-8")
        drafts = self._by_unit[-1]

        def done(_: Job, parts: list[Part]) -> None:
            drafts.clear()
            for part in parts:
                if self._selection.takes(part.arch):
                    code = ModuleCode(whole.code.unit, self._options, has_line_info=part.has_line_info)
                    drafts.append(ModuleDraft(whole.input, part.arch, code, [part]))
                    self._selection.other_functions += part.unselected
            self._advance(1)

        return Task(Job(path, None, self._options, keeps_code=True), done)
