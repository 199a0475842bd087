"""One job, as a worker process takes it. The analysis loads while nvdisasm starts up."""

from typing import TYPE_CHECKING

from diagnose.binary.cubin import Cubin
from diagnose.engine import module_code
from diagnose.engine.jobs import Job, Part
from diagnose.inputs import discover
from diagnose.model.errors import DiagnoseError
from diagnose.model.lazy import LazyModule

if TYPE_CHECKING:
    from diagnose.engine import module_diagnosis
else:
    module_diagnosis = LazyModule("diagnose.engine.module_diagnosis")


def run(job: Job) -> list[Part]:
    if job.functions is None:
        return module_diagnosis.of_listing(job)
    with job.path.open("rb") as file:
        cubin = Cubin(discover.mapped(file))
    try:
        started = module_code.start_disassembly(cubin, job.path, job.functions, job.options)
    except DiagnoseError as error:
        return [Part(problem=str(error))]
    return [module_diagnosis.of_cubin(job, cubin, job.functions, started)]
