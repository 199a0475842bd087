"""From units to jobs: only the functions that use local memory go to a disassembler, and each cubin only once."""

from collections.abc import Callable, Iterator
from pathlib import Path

from diagnose.binary import decoding
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.cache import keys, witness
from diagnose.engine import jobs
from diagnose.engine.batches import Task
from diagnose.engine.drafts import ModuleDraft
from diagnose.engine.jobs import Job, Part
from diagnose.engine.module_code import ModuleCode
from diagnose.engine.results import Results
from diagnose.engine.selection import Selection
from diagnose.inputs.unit import Unit
from diagnose.model.errors import DiagnoseError
from diagnose.model.options import Options
from diagnose.toolchain import disassembler

_MOST_KEPT = 300_000  # instructions that stay in memory for later views
_JIT_NOTE = "PTX was assembled here by ptxas; the JIT compiler of a driver may allocate registers differently"


class Planner:
    def __init__(
        self, options: Options, selection: Selection, results: Results, scratch: Path, advance: Callable[[float], None]
    ) -> None:
        self._options = options
        self._selection = selection
        self._results = results
        self._scratch = scratch
        self._advance = advance
        self._by_unit: list[list[ModuleDraft]] = []  # a listing can hold several modules
        self._parts_by_cubin: dict[str, list[Part]] = {}
        self._accepted = frozenset(options.accepted_code)
        self._kept = 0

    @property
    def drafts(self) -> list[ModuleDraft]:
        return [draft for drafts in self._by_unit for draft in drafts]

    def tasks(self, units: list[tuple[str, Unit]]) -> Iterator[Task]:
        for typed, unit in units:
            draft = ModuleDraft(typed, unit.arch, ModuleCode(unit, self._options))
            self._by_unit.append([draft])
            try:
                task = self._for_unit(draft, is_alone=len(units) == 1)
            except (DiagnoseError, OSError) as error:
                draft.parts.append(Part(problem=str(error)))
                task = None
            if task:
                yield task
            else:
                self._advance(1)

    def _for_unit(self, draft: ModuleDraft, *, is_alone: bool) -> Task | None:
        unit = draft.code.unit
        among = self._results.keys_of(unit)
        if among and (parts := self._results.load(among, unit.built_at)):
            if self._takes(draft, parts[0].arch):
                self._begin(draft, parts)
            return None
        data = unit.load()
        if isinstance(data, str):
            witness.doubt()  # nothing watches which sources its worker reads
            return self._for_listing(draft, data)
        cubin = Cubin(data)
        if not self._takes(draft, cubin.arch):
            return None
        draft.keys = among
        selected = self._selection.among(cubin.functions)
        self._begin(draft, [self._first_part(unit, cubin, selected)])
        wanted = list(filter(self._needs_diagnosis, selected))
        if not wanted:
            return None
        if not is_alone:
            first = self._parts_by_cubin.setdefault(keys.of(unit.origin, cubin.data), draft.parts)
            if first is not draft.parts:
                draft.parts = first
                return None
        return self._for_cubin(draft, cubin, wanted)

    def _needs_diagnosis(self, facts: FunctionFacts) -> bool:
        return facts.uses_local_memory and facts.code_hash not in self._accepted

    def _first_part(self, unit: Unit, cubin: Cubin, selected: list[FunctionFacts]) -> Part:
        """Return what is known of a cubin without a worker."""
        entries = [jobs.entry_for(facts) for facts in selected if not self._needs_diagnosis(facts)]
        return Part(
            functions=entries,
            notes=[_JIT_NOTE] if unit.ptx else [],
            arch=cubin.arch,
            has_line_info=cubin.has_line_info,
            unselected=len(cubin.functions) - len(selected),
            order=[facts.symbol for facts in selected] if len(entries) < len(selected) else (),
        )

    def _takes(self, draft: ModuleDraft, arch: str | None) -> bool:
        draft.arch = draft.arch or arch
        if self._selection.takes(draft.arch):
            return True
        self._by_unit.pop()
        return False

    def _begin(self, draft: ModuleDraft, parts: list[Part]) -> None:
        draft.parts = parts
        draft.code.has_line_info = parts[0].has_line_info
        self._selection.other_functions += parts[0].unselected

    def _for_cubin(self, draft: ModuleDraft, cubin: Cubin, wanted: list[FunctionFacts]) -> Task:
        unit = draft.code.unit
        disassembler.program_for(cubin.arch, self._options)
        path = self._scratch / f"{len(self._by_unit)}.cubin"
        path.write_bytes(cubin.data)
        self._kept += sum(facts.instructions for facts in wanted)
        job = Job(
            path,
            wanted,
            self._options,
            main_source=unit.source,
            built_at=unit.built_at,
            keeps_code=self._options.shows_code and self._kept <= _MOST_KEPT,
            source_text=unit.record.source_text,
            step=1 / len(wanted),
            arch=cubin.arch,
            needs_listing=decoding.needs_listing(cubin, wanted),
            build=unit.build,
            input_file=unit.file,
            ptx_beside=None if cubin.has_line_info else _ptx_beside(unit, path.with_suffix(".ptx")),
        )
        waiting = len(wanted)

        def done(piece: Job, parts: list[Part]) -> None:
            nonlocal waiting
            draft.parts += parts
            waiting -= len(piece.functions or ())
            if not waiting:
                for kept in self._scratch.glob(f"{path.stem}.*"):
                    kept.unlink()

        return Task(job, done)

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


def _ptx_beside(unit: Unit, path: Path) -> Path | None:
    if unit.ptx_beside is None:
        return None
    try:
        path.write_text(unit.ptx_beside(), encoding="utf-8")
    except DiagnoseError:
        return None  # the cubin can still be read without it
    return path
