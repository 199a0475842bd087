"""From inputs to a report: choose the functions that need a disassembler, and spread them over the cores."""

import contextlib
import functools
import hashlib
import itertools
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from diagnose.analysis.subject import Subject
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.engine import scheduler, worker
from diagnose.engine.scheduler import Task
from diagnose.engine.worker import Batch, Result
from diagnose.inputs.discover import Discovery, Unit
from diagnose.model import Function, Module, Report, names
from diagnose.model.errors import DiagnoseError, InputError
from diagnose.model.options import Options
from diagnose.toolchain import architectures, disassembler
from diagnose.toolchain.compilers import Build

Input = str | tuple[str, bytes]  # a path as typed, or a name and its contents
Progress = Callable[[float, int], None]  # cubins done, and in all

# Each batch starts nvdisasm and loads the whole cubin; larger batches take more memory.
_SMALLEST_BATCH, _LARGEST_BATCH = 8_000, 150_000
_CUBIN_BYTES_PER_INSTRUCTION = 250
_MOST_FUNCTIONS = 5_000  # whose indices fit one argument
_MOST_KEPT = 300_000  # instructions that stay in memory for later views
_JIT_NOTE = "PTX was assembled here by ptxas; the JIT compiler of a driver may allocate registers differently"


def diagnose(inputs: Sequence[Input], options: Options, progress: Progress | None = None) -> Report:
    for arch in options.archs:
        architectures.number(arch)
    with tempfile.TemporaryDirectory(prefix="why-local-") as scratch:
        run = _Run(options, Path(scratch), progress)
        scheduler.run(run.tasks(inputs), options.jobs)
    return run.report()


def verify(report: Report, options: Options) -> str:
    """Try the fixes of a report's findings, and return a patch of the source changes that worked."""
    from diagnose.fixes.verify import Verifier
    from diagnose.report import wording

    def rediagnose(cubin: bytes, build: Build) -> list[Function]:
        rebuilt = diagnose([(build.source.name, cubin)], Options(nvdisasm=options.nvdisasm, timeout=options.timeout))
        if rebuilt.problems:
            raise InputError(rebuilt.problems[0])
        return rebuilt.functions

    patch = Verifier(options, rediagnose).verify(report)
    for function in report.functions:
        wording.describe(function)
    return patch


def batches(functions: list[FunctionFacts], cubin_bytes: int, parts: int) -> list[list[FunctionFacts]]:
    """Split functions into batches of about equal size: at least `parts`, if they are large enough to be worth it."""
    total = sum(facts.instructions for facts in functions)
    largest = max(_LARGEST_BATCH, cubin_bytes // _CUBIN_BYTES_PER_INSTRUCTION)
    count = max(min(parts, total // _SMALLEST_BATCH), -(-total // largest), -(-len(functions) // _MOST_FUNCTIONS), 1)
    groups: list[list[FunctionFacts]] = [[] for _ in range(count)]
    sizes = [0] * count
    for facts in sorted(functions, key=lambda facts: -facts.instructions):
        lightest = sizes.index(min(sizes))
        groups[lightest].append(facts)
        sizes[lightest] += facts.instructions
    return [group for group in groups if group]


class _Run:
    def __init__(self, options: Options, scratch: Path, progress: Progress | None) -> None:
        self._options, self._scratch, self._progress = options, scratch, progress
        self._modules: list[Module] = []
        self._order: dict[int, dict[str, int]] = {}
        self._first_with: dict[bytes, Module] = {}
        self._copies: list[tuple[Module, Module]] = []
        self._other_archs: set[str] = set()
        self._other_functions = self._kept = self._total = 0
        self._done = 0.0

    def tasks(self, inputs: Sequence[Input]) -> Iterator[Task]:
        units = [
            (given if isinstance(given, str) else given[0], unit) for given in inputs for unit in self._units(given)
        ]
        self._total = len(units)
        self._compile([unit for _, unit in units if unit.build or unit.ptx])
        for typed, unit in units:
            module = Module(typed, unit.name, unit.arch)
            try:
                data = unit.load()
                if isinstance(data, str):
                    self._listing(module, unit, data)
                else:
                    yield from self._cubin(module, unit, Cubin(data))
            except (DiagnoseError, OSError) as error:
                module.skipped = str(error)
                self._modules += [module] * all(module is not other for other in self._modules[-1:])
                self._advance(1)

    def _compile(self, units: list[Unit]) -> None:
        """Sources and PTX go through their compilers side by side, before any worker is forked."""
        if len(units) > 1:
            from diagnose.toolchain import parallel

            def compile_one(unit: Unit) -> None:
                with contextlib.suppress(DiagnoseError, OSError):  # loading it again reports the same error
                    unit.load()

            self._total += len(units)
            parallel.each(compile_one, units, self._options.jobs, lambda: self._advance(1))

    def _units(self, given: Input) -> list[Unit]:
        discovery = Discovery(self._options)
        units = list(discovery.of_path(given) if isinstance(given, str) else discovery.of_bytes(*given))
        if not units:
            typed = given if isinstance(given, str) else given[0]
            self._modules.append(Module(typed, Path(typed).name or typed, None, "holds no CUDA code"))
        return [unit for unit in units if self._takes(unit.arch)]

    def _takes(self, arch: str | None) -> bool:
        if arch is None or architectures.selects(self._options.archs, arch):
            return True
        self._other_archs.add(arch)
        return False

    def _is_selected(self, symbol: str) -> bool:
        selected = names.matches(self._options.kernels, symbol)
        self._other_functions += not selected
        return selected

    def _advance(self, cubins: float) -> None:
        self._done += cubins
        if self._progress:
            self._progress(self._done, self._total)

    def _cubin(self, module: Module, unit: Unit, cubin: Cubin) -> Iterator[Task]:
        module.arch = unit.arch or cubin.arch
        if not self._takes(module.arch):
            return
        self._modules.append(module)
        module.notes += [_JIT_NOTE] * bool(unit.ptx)
        subject = Subject(unit, self._options)
        subject.has_line_info = cubin.has_line_info
        selected = [facts for facts in cubin.functions if self._is_selected(facts.symbol)]
        module.functions = [worker.entry_for(facts) for facts in selected if not facts.uses_local_memory]
        for function in module.functions:
            function.subject = subject
        wanted = [facts for facts in selected if facts.uses_local_memory]
        if not wanted:
            self._advance(1)
            return
        if (
            self._total > 1
            and (first := self._first_with.setdefault(hashlib.sha256(cubin.data).digest(), module)) is not module
        ):
            self._copies.append((module, first))
            self._advance(1)
            return
        disassembler.program_for(cubin.arch, self._options)
        self._order[id(module)] = {facts.symbol: position for position, facts in enumerate(selected)}
        path = self._scratch / f"{len(self._modules)}.cubin"
        path.write_bytes(cubin.data)
        groups = batches(wanted, len(cubin.data), self._options.jobs // self._total)
        built_at = os.path.getmtime(module.input) if os.path.isfile(module.input) and not unit.build else None
        done = functools.partial(self._finish, module, subject, path, itertools.count(1), len(groups))
        for group in groups:
            self._kept += sum(facts.instructions for facts in group)
            keeps_code = self._options.shows_code and self._kept <= _MOST_KEPT
            yield Task(Batch(path, group, self._options, unit.source, built_at, keeps_code), done)

    def _finish(
        self, module: Module, subject: Subject, path: Path, finished: Iterator[int], parts: int, result: Result
    ) -> None:
        _add(module, subject, result)
        if next(finished) == parts:
            path.unlink()
            order = self._order.pop(id(module))
            module.functions.sort(key=lambda function: order[function.symbol])
        self._advance(1 / parts)

    def _listing(self, whole: Module, unit: Unit, text: str) -> None:
        from diagnose.analysis import loading
        from diagnose.engine.diagnosis import Diagnosis
        from diagnose.sass import listing
        from diagnose.sass.operation import SPILL_MARK

        parts = [list(sections) for _, sections in itertools.groupby(listing.read(text), lambda s: (s.module, s.arch))]
        if not any(section.operations or section.unparsed for part in parts for section in part):
            raise InputError("the listing holds no instructions")
        for sections in parts:
            module, subject = Module(whole.input, whole.name, sections[0].arch or None), Subject(unit, self._options)
            if not self._takes(module.arch):
                continue
            self._modules.append(module)
            if module.arch and (problem := architectures.too_old(module.arch)):
                module.skipped = problem
                continue
            codes, has_marks = [], any(op.annotation == SPILL_MARK for part in sections for op in part.operations)
            for section in (section for section in sections if self._is_selected(section.symbol)):
                facts = loading.facts_in_listing(section, marks_are_kept=has_marks)
                loaded = loading.from_section(section, facts)
                if section.operations:
                    subject.loaded[section.symbol] = loaded
                    subject.has_line_info = subject.has_line_info or bool(section.positions[0])
                if section.is_cut_short:
                    module.skipped = (
                        f"truncated: the listing ends inside {names.shorten(names.demangle(section.symbol))}"
                    )
                if facts.uses_local_memory:
                    codes.append(loaded)
                else:
                    _add(module, subject, Result([worker.entry_for(facts)], [], section.unparsed))
            _add(module, subject, Diagnosis(self._options).of_each(codes))
        self._advance(1)

    def report(self) -> Report:
        for copy, first in self._copies:
            copy.functions, copy.notes, copy.unparsed, copy.skipped = (
                first.functions,
                first.notes,
                first.unparsed,
                first.skipped,
            )
        report, options = Report(modules=self._modules), self._options
        if not report.modules and self._other_archs:
            there = ", ".join(sorted(self._other_archs, key=architectures.number))
            raise InputError(f"there is no code for {', '.join(options.archs)}; the input has {there}")
        if options.kernels and not report.functions and not report.problems:
            raise InputError(
                f"none of {self._other_functions} function(s) matches --kernel {' or '.join(options.kernels)}"
            )
        if options.kernels:
            report.modules = [module for module in report.modules if module.functions or module.skipped]
        return report


def _add(module: Module, subject: Subject, result: Result) -> None:
    for function in result.functions:
        function.subject = subject
    subject.loaded |= {loaded.facts.symbol: loaded for loaded in result.code}
    module.functions += result.functions
    module.notes += [note for note in result.notes if note not in module.notes]
    module.unparsed += result.unparsed
    module.skipped = module.skipped or result.problem
