"""One batch of jobs, as a worker process takes it. The analysis loads while nvdisasm starts up."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from diagnose.binary.cubin import Cubin
from diagnose.binary.decoding import Decoding, Wanted
from diagnose.engine.jobs import Job, Part
from diagnose.inputs.unit import mapped
from diagnose.model.errors import DiagnoseError
from diagnose.model.lazy import LazyModule

if TYPE_CHECKING:
    from diagnose.engine import module_diagnosis
else:
    module_diagnosis = LazyModule("diagnose.engine.module_diagnosis")


def run(batch: Sequence[Job], advance: Callable[[float], None]) -> list[list[Part]]:
    """Return the parts of each job. A listing comes alone, and cubins share one architecture."""
    if batch[0].functions is None:
        return [module_diagnosis.of_listing(batch[0])]
    try:
        decoding = Decoding([_wanted(job) for job in batch], batch[0].options)
    except DiagnoseError as error:
        return [[Part(problem=str(error))] for _ in batch]
    return [[part] for part in module_diagnosis.of_cubins(batch, decoding, advance)]


def _wanted(job: Job) -> Wanted:
    with job.path.open("rb") as file:
        return Wanted(Cubin(mapped(file)), job.path, job.functions or (), job.ptx_beside)
