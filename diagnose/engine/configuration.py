"""Add to a function what its front end recorded: its tuning parameters and its dynamic shared memory."""

from dataclasses import replace

from diagnose.inputs.records import Record, TritonBuild
from diagnose.model.options import Options
from diagnose.model.report import Function
from diagnose.source.python import triton_constants


def with_record(function: Function, record: Record, options: Options) -> Function:
    if not function.is_kernel or not (record.triton or record.dynamic_shared):
        return function
    return replace(
        function,
        configuration=_parameters(record.triton, options) if record.triton else {},
        dynamic_shared_bytes=record.dynamic_shared.get(function.symbol, 0),
    )


def _parameters(build: TritonBuild, options: Options) -> dict[str, str]:
    constants = build.constants
    if constants is None:
        ir = build.stage("source") or build.stage("ttir")
        constants = triton_constants.in_ir(ir, options.source_roots)
    settings = build.settings
    parameters = {}
    for name, value in constants.items():
        # A kernel's own `num_stages`, given by position, need not be that of its launch.
        shown = name if settings.get(name, value) == value else f"constexpr {name}"
        parameters[shown] = value or "''"
    return parameters | settings
