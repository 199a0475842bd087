"""One batch of functions, as a worker process takes it. Nothing heavy is imported until nvdisasm has started."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from diagnose.analysis import subject
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.inputs import discover
from diagnose.model import Function, names
from diagnose.model.errors import DiagnoseError
from diagnose.model.options import Options

if TYPE_CHECKING:
    from diagnose.analysis.loading import Loaded


class Batch(NamedTuple):
    cubin: Path
    functions: list[FunctionFacts]
    options: Options
    main_source: Path | None
    built_at: float | None  # when the input was written, if that is known
    keeps_code: bool


class Result(NamedTuple):
    functions: list[Function]
    notes: list[str]
    unparsed: list[str]
    problem: str | None = None
    code: "Sequence[Loaded]" = ()


def entry_for(facts: FunctionFacts) -> Function:
    return Function(
        facts.symbol,
        names.demangle(facts.symbol),
        facts.is_kernel,
        facts.registers,
        facts.frame_bytes,
        facts.stack_bytes,
        facts.unbounded_stack,
        facts.max_threads,
        facts.register_cap,
        facts.instructions,
    )


def run(batch: Batch) -> Result:
    with batch.cubin.open("rb") as file:
        cubin = Cubin(discover.mapped(file))
    try:
        started = subject.start_disassembly(cubin, batch.cubin, batch.functions, batch.options)
    except DiagnoseError as error:
        return Result([], [], [], str(error))
    # The analysis is imported while nvdisasm starts up.
    from diagnose.analysis import loading
    from diagnose.engine import diagnosis

    loaded = loading.from_cubin(cubin, batch.cubin, batch.functions, started, batch.options)
    work = diagnosis.Diagnosis(batch.options, cubin, batch.main_source, batch.built_at)
    work.prepare(batch.functions)
    return work.of_each(loaded, keeps_code=batch.keeps_code)
