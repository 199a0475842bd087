"""Each kernel's figures, at the line that defines it."""

import contextlib
import math
from collections.abc import Iterator

from diagnose.binary.cubin import Cubin
from diagnose.binary.line_table import LineTable
from diagnose.editor.messages import KernelFigures, with_real_path
from diagnose.engine import views
from diagnose.engine.pipeline import Run
from diagnose.model.errors import DiagnoseError
from diagnose.model.report import Function, Module
from diagnose.report import diagnostic
from diagnose.report.page import visible

Kernels = dict[tuple[int, str], KernelFigures]  # by the module's number and the symbol


def of(run: Run) -> Kernels:
    kernels: Kernels = {}
    for module in run.report.modules:
        with contextlib.suppress(DiagnoseError, OSError):  # the report says what is wrong with this module
            kernels |= {(module.number, symbol): figures for symbol, figures in _in_module(run, module)}
    return kernels


def _in_module(run: Run, module: Module) -> Iterator[tuple[str, KernelFigures]]:
    """A kernel without local memory is never disassembled, so its line comes straight from the line table."""
    held = run.code_of(module)
    data = held.unit.load() if held.has_line_info and module.functions else None
    if not isinstance(data, bytes):
        return
    cubin = Cubin(data)
    table = LineTable(cubin)
    sources = views.sources_of(held)
    functions = {function.symbol: function for function in module.functions if function.is_kernel}
    for facts in (facts for facts in cubin.functions if facts.symbol in functions):
        (opening,) = table.positions(facts, [0])
        source = sources.file(opening[-1][0]) if opening else None
        if source and source.modified <= (sources.built_at or math.inf):  # in a newer file the line may have moved
            function = functions[facts.symbol]
            figures = KernelFigures(
                location=with_real_path(sources.location(*opening[-1])),
                name=visible(diagnostic.heading(module, function)),
                weight=(function.frame_bytes, function.registers or 0),
                figures=_figures(module, function),
            )
            yield facts.symbol, figures


def _figures(module: Module, function: Function) -> str:
    spills = f"{function.spill_store_bytes} B spill stores, {function.spill_load_bytes} B spill loads"
    if not function.spill_store_bytes and not function.spill_load_bytes:
        spills = "no spills"
    return f"{module.arch}: {function.registers} registers, {function.frame_bytes} B frame, {spills}"
