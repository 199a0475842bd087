"""One table for a kernel that was compiled in several configurations."""

from collections import Counter
from pathlib import PurePosixPath
from typing import NamedTuple

from diagnose.model.phrases import count
from diagnose.model.report import Function, Module, Report
from diagnose.report.page import CAUSE_STYLES, Page, Piece

_MOST_ROWS = 48
_KEY_LENGTH = 8  # of a cache folder's name


class Table(NamedTuple):
    title: str
    heading: list[str]
    rows: list[list[Piece]]
    functions: list[Function]  # one a row


def described(function: Function) -> str:
    return ", ".join(f"{name}={value}" for name, value in function.configuration.items())


def tables(report: Report) -> list[Table]:
    """Those with the largest spills come first."""
    kernels: dict[tuple[str, str, str | None], list[tuple[Module, Function]]] = {}
    for module, function in report.placed_functions():
        if function.configuration:
            kernels.setdefault((module.input, function.symbol, module.arch), []).append((module, function))
    found = [_table(builds) for builds in kernels.values() if len(builds) > 1]
    return sorted(found, key=lambda table: max(function.spill_bytes for function in table.functions), reverse=True)


def write_worst(page: Page, every: list[Table], top: int) -> list[Table]:
    """A cache that has grown for months holds hundreds of kernels. Return the tables that were written."""
    shown = every[: top or None]
    for table in shown:
        write(page, table, in_full=not top)
    if hidden := len(every) - len(shown):
        page.gap()
        page.line((f"and {count(hidden, 'more kernel')} with several configurations (--top 0 shows all)", "dim"))
    return shown


def write(page: Page, table: Table, *, in_full: bool = False) -> None:
    page.gap()
    page.line((table.title, "bold"), f": {len(table.rows)} configurations")
    by_frame = sorted(range(len(table.rows)), key=lambda row: table.functions[row].frame_bytes, reverse=True)
    kept = sorted(by_frame if in_full else by_frame[:_MOST_ROWS])
    page.table(table.heading, [table.rows[row] for row in kept], left=())
    if hidden := len(table.rows) - len(kept):
        page.line((f"  and {hidden} more, none with a larger frame (--top 0 shows all)", "dim"))


def _table(builds: list[tuple[Module, Function]]) -> Table:
    functions = [function for _, function in builds]
    names = dict.fromkeys(name for function in functions for name in function.configuration)
    varying = [name for name in names if len({function.configuration.get(name) for function in functions}) > 1]

    def values(function: Function) -> tuple[str, ...]:
        return tuple(function.configuration.get(name, "-") for name in varying)

    # Builds also differ in the types and alignment of their arguments, which only the cache's key tells apart.
    needs_key = max(Counter(map(values, functions)).values()) > 1 and all("/" in module.name for module, _ in builds)
    ordered = sorted(builds, key=lambda pair: [(len(value), value) for value in values(pair[1])])  # 64 before 128
    rows = []
    for module, function in ordered:
        row: list[Piece] = [*values(function), *_figures(function)]
        if needs_key:
            row.append(PurePosixPath(module.name).parent.name[:_KEY_LENGTH])
        rows.append(row)
    heading = [*varying, "registers", "spills", "other local", "shared"]
    if needs_key:
        heading.append("cache key")
    module, function = builds[0]
    return Table(f"{function.name} ({module.arch})", heading, rows, [function for _, function in ordered])


def _figures(function: Function) -> list[Piece]:
    other = sum(finding.bytes for finding in function.findings) - function.spill_bytes
    return [
        str(function.registers),
        (f"{function.spill_bytes:,} B", CAUSE_STYLES["spill"] if function.spill_bytes else ""),
        f"{other:,} B",
        f"{function.dynamic_shared_bytes:,} B",
    ]
