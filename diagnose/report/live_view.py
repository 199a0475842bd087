"""Liveness for people: a pressure curve, the SASS beside its source lines, and the def-use graph as DOT."""

import functools
import math

from diagnose.analysis import graphs, pressure
from diagnose.analysis.code import AnalysedCode
from diagnose.engine.views import FunctionView
from diagnose.report.page import CAUSE_LETTERS, CAUSE_STYLES, Page, Piece, visible
from diagnose.report.pressure_curve import Curve
from diagnose.sass import registers

_COLUMNS, _ROWS = 96, 10
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_STRIP = 32  # cells that stand for the register file, however large
_SHADES = "·░▒▓█"
_INSTRUCTION_WIDTH = 52


def write_curve(page: Page, view: FunctionView, curve: Curve) -> None:
    flow, addresses = view.code.flow, view.code.section.addresses
    length = len(curve.live)
    width = min(_COLUMNS, length)
    columns = [range(i * length // width, (i + 1) * length // width) for i in range(width)]
    _write_bars(page, curve, columns)
    owners = view.owners()
    causes: list[Piece] = []
    for column in columns:
        found = [owners[addresses[index]].cause for index in column if addresses[index] in owners]
        cause = max(found, key=found.count, default=None)
        causes.append((CAUSE_LETTERS[cause], CAUSE_STYLES[cause]) if cause else " ")
    page.line(("local  ", "dim"), *causes)
    page.line(("calls  ", "dim"), *("c" if any(i in flow.calls for i in column) else " " for column in columns))
    page.line(("loops  ", "dim"), *("─" if flow.block_at(column.start).loop else " " for column in columns))
    last = f"{addresses[length - 1]:#06x}"
    page.line((f"       {addresses[0]:#06x}{last:>{max(7, width - 6)}}", "dim"))
    for peak in curve.peaks:
        page.line(peak.summary, (peak.details, "dim"), hang=6)
    page.line(("╌ registers allocated, or left by setmaxnreg; local: S spill, A array, C call, T toolchain", "dim"))


def _write_bars(page: Page, curve: Curve, columns: list[range]) -> None:
    """Each column shows its busiest instruction, and above that the cap which holds there."""
    top = max(curve.highest_cap, *curve.live, 1)
    busiest = [max(column, key=curve.live.__getitem__) for column in columns]
    eighths = [round(curve.live[index] * _ROWS * 8 / top) for index in busiest]
    cap_rows = [math.ceil(curve.cap_at(index) * _ROWS / top) for index in busiest]
    caps = {math.ceil(cap.registers * _ROWS / top): cap.registers for cap in curve.caps}
    for row in reversed(range(_ROWS + 1)):
        cells: list[Piece] = []
        for height, cap_row in zip(eighths, cap_rows, strict=True):
            filled = min(8, max(0, height - row * 8))
            cells.append(("╌", "red") if row == cap_row and not filled else (_EIGHTHS[filled], "cyan"))
        if row in caps:
            page.line((f"{caps[row]:>5} ┤", "red"), *cells)
        else:
            page.line((f"{round(top * row / _ROWS) if row % 2 == 0 else '':>5} ┤", "dim"), *cells)


@functools.lru_cache(maxsize=4096)
def _strip(live: int, limit: int) -> str:
    """One cell a register for small kernels, and a shade for each group of registers in large ones."""
    each = math.ceil(limit / _STRIP)
    group = (1 << each) - 1
    counts = [(live >> first & group).bit_count() for first in range(0, limit, each)]
    return "".join([_SHADES[math.ceil(count * 4 / each)] for count in counts])


def write_code(page: Page, view: FunctionView, curve: Curve, indices: range, *, in_full: bool) -> None:
    """Show what each instruction starts (+) and ends (-); the whole set is spelled out where a block starts."""
    code = view.code
    owners = view.owners()
    files = view.files()
    limit = curve.highest_cap
    strip_heading = f"R0..R{limit - 1}".ljust(len(_strip(0, limit)))
    page.gap()
    page.line((f"{'address':<8}{'live':>4}  {strip_heading}  instruction", "bold"))
    shown_line = None
    for index in indices:
        block = code.flow.block_at(index)
        live = code.liveness.before(index)
        if index in (block.start, indices.start):
            loop = f", loop depth {block.loop.depth}" if block.loop else ""
            page.line((f"── block{loop}; live: {registers.describe(live) or 'nothing'}", "dim"), hang=3)
        line = view.source.shown_line(index)
        if line and line != shown_line:
            shown_line = line
            source = files.get(line[0])
            page.line(
                (f"{line[0].rpartition('/')[2]}:{line[1]}  ", "bold blue"),
                (source.line(line[1]).strip()[:160] if source else "", "blue"),
            )
        address = code.section.addresses[index]
        owner = owners.get(address)
        style = "bold" if index in code.flow.calls else ""
        if owner:
            style = CAUSE_STYLES[owner.cause]
        page.line(
            (f"{address:06x}  ", "dim"),
            f"{curve.live[index]:>4}  ",
            (_strip(live & registers.GENERAL, limit), "cyan"),
            (f"  {code.operations[index].compact_text:<{_INSTRUCTION_WIDTH}}", style),
            (f" {owner.cause}:" if owner else "", style),
            (f" {registers.describe(live) if in_full else _change(code, index, live)}", "dim"),
        )


def _change(code: AnalysedCode, index: int, live: int) -> str:
    block = code.flow.block_at(index)
    writes = code.operations[index].writes
    after = code.liveness.before(index + 1) if index + 1 < block.end else block.live_out & (live | writes)
    changes = {"+": after & writes, "-": live & ~after}
    return " ".join([sign + registers.describe(mask) for sign, mask in changes.items() if mask])


def _quoted(text: str) -> str:
    return '"' + visible(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def dot(view: FunctionView, indices: range) -> str:
    code = view.code
    owners = view.owners()
    counts = pressure.curve(view.code)
    addresses = code.section.addresses
    lines = [f"digraph {_quoted(view.function.symbol)} {{", '  node [shape=box, fontname="monospace"];']
    for index in indices:
        label = f"{addresses[index]:04x} {code.operations[index].compact_text}  [{counts[index]} live]"
        colour = (
            f", color={CAUSE_STYLES[owners[addresses[index]].cause]}, penwidth=2" if addresses[index] in owners else ""
        )
        lines.append(f"  n{addresses[index]:x} [label={_quoted(label)}{colour}];")
    for maker, reader, mask in graphs.chains(code, indices):
        lines.append(f"  n{addresses[maker]:x} -> n{addresses[reader]:x} [label={_quoted(registers.describe(mask))}];")
    return "\n".join([*lines, "}\n"])
