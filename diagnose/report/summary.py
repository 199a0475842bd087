"""The overview of a whole library."""

from collections import Counter
from typing import NamedTuple

from diagnose.model import names, phrases, reasons
from diagnose.model.phrases import count
from diagnose.model.report import Function, Module, Report
from diagnose.report import groups
from diagnose.report.page import CAUSE_STYLES, Page, Piece
from diagnose.toolchain import architectures


class Total(NamedTuple):
    cause: str
    reason: str
    functions: int
    accesses: int
    largest: int


def totals(report: Report) -> list[Total]:
    functions: dict[str, set[int]] = {}
    accesses = Counter[str]()
    largest = Counter[str]()
    for _, function, finding in report.located():
        if not groups.is_shown(finding):
            continue
        functions.setdefault(finding.reason, set()).add(id(function))
        accesses[finding.reason] += len(finding.accesses)
        largest[finding.reason] = max(largest[finding.reason], finding.bytes)
    return [
        Total(reason.cause, name, len(functions[name]), accesses[name], largest[name])
        for name, reason in reasons.BY_NAME.items()
        if name in functions
    ]


def overview(report: Report) -> str:
    functions = report.functions
    using = sum(bool(function.findings) for function in functions)
    cubins = count(sum(bool(module.functions) for module in report.modules), "cubin")
    return (
        f"{using:,} of {count(len(functions), 'function')} in {cubins} {'uses' if using == 1 else 'use'} local memory"
    )


def reserved_memory(module: Module, function: Function) -> str:
    """The driver backs the stack of every thread that the GPU can hold, whatever the launch size."""
    gpu = architectures.lookup(module.arch or architectures.DEFAULT)
    stack = function.stack_bytes or function.frame_bytes
    each = f"{stack:,} B of stack for each of {gpu.max_threads:,} resident threads makes the driver reserve"
    whole = (
        f", {phrases.size(stack * gpu.max_threads * gpu.example_sms)} on the {gpu.example_sms} SMs of {gpu.example_gpu}"
    )
    return f"{each} {phrases.size(stack * gpu.max_threads)} an SM{whole if gpu.example_sms else ''}"


def largest_stack(report: Report) -> str:
    pairs = [(module, function) for module in report.modules for function in module.functions if function.findings]
    if not pairs:
        return ""

    def size(pair: tuple[Module, Function]) -> tuple[int, int]:
        gpu = architectures.lookup(pair[0].arch or architectures.DEFAULT)
        return pair[1].stack_bytes or pair[1].frame_bytes, gpu.max_threads * gpu.example_sms

    module, function = max(pairs, key=size)
    unbounded = sum(function.unbounded_stack for _, function in pairs)
    others = f"; {count(unbounded, 'function has', 'functions have')} no bound" if unbounded else ""
    return f"{groups.short_name(module, function)} ({module.arch}): {reserved_memory(module, function)}{others}"


def write(page: Page, report: Report, top: int) -> None:
    page.line((overview(report), "bold"))
    page.gap()
    rows: list[list[Piece]] = [
        [(t.cause, CAUSE_STYLES[t.cause]), t.reason, f"{t.functions:,}", f"{t.accesses:,}", f"{t.largest:,} B"]
        for t in totals(report)
    ]
    page.table(["cause", "reason", "functions", "accesses", "largest"], rows, left=(0, 1))
    page.gap()
    page.line(("worst kernels", "bold"), (" (the worst instance of each; cost is estimated stores a thread)", "dim"))
    worst: dict[str, tuple[float, Module, Function]] = {}
    costs = [
        (sum(f.cost for f in function.findings), module, function)
        for module in report.modules
        for function in module.functions
        if any(map(groups.is_shown, function.findings))
    ]
    for entry in sorted(costs, key=lambda entry: (entry[2].findings[0].weight[:2], entry[0]), reverse=True):
        worst.setdefault(names.family(entry[2].name), entry)
    rows = [
        [
            f"{cost:,.0f}",
            f"{f.frame_bytes:,} B",
            module.arch or "",
            ",".join(dict.fromkeys(x.cause for x in f.findings)),
            groups.short_name(module, f),
        ]
        for cost, module, f in list(worst.values())[: top or None]
    ]
    page.table(["cost", "frame", "arch", "causes", "kernel"], rows, left=(2, 3, 4))
    page.gap()
    page.line(("largest stack: ", "bold"), largest_stack(report), hang=2)
