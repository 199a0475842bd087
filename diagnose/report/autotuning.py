"""One table for a kernel that was compiled in several configurations."""

from collections import Counter
from pathlib import PurePosixPath
from typing import NamedTuple

from diagnose.model.report import Function, Module, Report
from diagnose.report.page import CAUSE_STYLES, Page, Piece

_KEY_LENGTH = 8  # of a cache folder's name


class Table(NamedTuple):
    title: str
    heading: list[str]
    rows: list[list[Piece]]
    functions: list[Function]


def described(function: Function) -> str:
    return ", ".join(f"{name}={value}" for name, value in function.configuration.items())


def tables(report: Report) -> list[Table]:
    kernels: dict[tuple[str, str, str | None], list[tuple[Module, Function]]] = {}
    for module, function in report.placed_functions():
        if function.configuration:
            kernels.setdefault((module.input, function.symbol, module.arch), []).append((module, function))
    return [_table(builds) for builds in kernels.values() if len(builds) > 1]


def write(page: Page, table: Table) -> None:
    page.gap()
    page.line((table.title, "bold"), f": {len(table.rows)} configurations")
    page.table(table.heading, table.rows, left=())


def _table(builds: list[tuple[Module, Function]]) -> Table:
    functions = [function for _, function in builds]
    names = dict.fromkeys(name for function in functions for name in function.configuration)
    varying = [name for name in names if len({function.configuration.get(name) for function in functions}) > 1]

    def values(function: Function) -> tuple[str, ...]:
        return tuple(function.configuration.get(name, "-") for name in varying)

    # Builds also differ in the types and alignment of their arguments, which only the cache's key tells apart.
    needs_key = max(Counter(map(values, functions)).values()) > 1 and all("/" in module.name for module, _ in builds)
    rows = []
    for module, function in sorted(builds, key=lambda pair: [(len(value), value) for value in values(pair[1])]):
        row: list[Piece] = [*values(function), *_figures(function)]
        if needs_key:
            row.append(PurePosixPath(module.name).parent.name[:_KEY_LENGTH])
        rows.append(row)
    heading = [*varying, "registers", "spills", "other local", "shared"]
    if needs_key:
        heading.append("cache key")
    module, function = builds[0]
    return Table(f"{function.name} ({module.arch})", heading, rows, functions)


def _figures(function: Function) -> list[Piece]:
    other = sum(finding.bytes for finding in function.findings) - function.spill_bytes
    return [
        str(function.registers),
        (f"{function.spill_bytes:,} B", CAUSE_STYLES["spill"] if function.spill_bytes else ""),
        f"{other:,} B",
        f"{function.dynamic_shared_bytes:,} B",
    ]
