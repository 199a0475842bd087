"""Liveness for people: a pressure curve, the SASS beside its source lines, and the def-use graph as DOT."""

from diagnose.analysis import graphs, pressure
from diagnose.engine.views import FunctionView
from diagnose.report.page import CAUSE_LETTERS, CAUSE_STYLES, Page, Piece, visible
from diagnose.sass import registers

_COLUMNS, _ROWS = 96, 10
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_STRIP = 32  # cells that stand for the register file, however large
_SHADES = "·░▒▓█"
_INSTRUCTION_WIDTH = 52


def write_curve(page: Page, view: FunctionView) -> None:
    code, limit = view.code, view.limit
    counts, owners = pressure.curve(code)[: pressure.last_instruction(code)], view.owners()
    width = min(_COLUMNS, len(counts))
    spans = [range(i * len(counts) // width, (i + 1) * len(counts) // width) for i in range(width)]
    peaks, top = [max(counts[span.start : span.stop]) for span in spans], max(limit, *counts)
    page.line((f"{limit:>5} ┤", "dim"), ("╌" * width, "red"), (" registers allocated", "dim"))
    for row in reversed(range(_ROWS)):
        cells = "".join(_EIGHTHS[min(8, max(0, round(peak * _ROWS * 8 / top) - row * 8))] for peak in peaks)
        page.line((f"{round(top * row / _ROWS) if row % 2 == 0 else '':>5} ┤", "dim"), (cells, "cyan"))
    causes: list[Piece] = []
    for span in spans:
        found = [
            owners[address].cause for address in code.section.addresses[span.start : span.stop] if address in owners
        ]
        cause = max(found, key=found.count, default=None)
        causes.append((CAUSE_LETTERS[cause], CAUSE_STYLES[cause]) if cause else " ")
    page.line(("local  ", "dim"), *causes)
    page.line(("calls  ", "dim"), "".join("c" if any(i in code.flow.calls for i in span) else " " for span in spans))
    page.line(("loops  ", "dim"), "".join("─" if code.flow.block_at(span.start).loop else " " for span in spans))
    last = f"{code.section.addresses[len(counts) - 1]:#06x}"
    page.line((f"       {code.section.addresses[0]:#06x}{last:>{max(7, width - 6)}}", "dim"))
    at = counts.index(max(counts))
    line = view.source.shown_line(at)
    page.line(
        f"peak: {counts[at]} of {limit} at {code.section.addresses[at]:#06x}"
        + (f", {line[0]}:{line[1]}" if line else "")
    )
    page.line(("local: S spill, A array, C call, T toolchain", "dim"))


def _strip(live: int, limit: int) -> str:
    """One cell a register for small kernels, and a shade for each group of registers in large ones."""
    each = -(-limit // _STRIP)
    counts = ((live >> first & (1 << each) - 1).bit_count() for first in range(0, limit, each))
    return "".join([_SHADES[-(-count * 4 // each)] for count in counts])


def write_code(page: Page, view: FunctionView, indices: range, *, in_full: bool) -> None:
    """Show what each instruction starts (+) and ends (-); the whole set is spelled out where a block starts."""
    code, owners, files, limit = view.code, view.owners(), view.files(), view.limit
    page.gap()
    page.line(
        (f"{'address':<8}{'live':>4}  {f'R0..R{limit - 1}':<{-(-limit // -(-limit // _STRIP))}}  instruction", "bold")
    )
    shown_line, strips = None, dict[int, str]()
    for index in indices:
        block, live, operation = code.flow.block_at(index), code.liveness.before(index), code.operations[index]
        if index in (block.start, indices.start):
            loop = f", loop depth {block.loop.depth}" if block.loop else ""
            page.line((f"── block{loop}; live: {registers.describe(live) or 'nothing'}", "dim"), hang=3)
        if (line := view.source.shown_line(index)) != shown_line and line:
            source, shown_line = files.get(line[0]), line
            page.line(
                (f"{line[0].rpartition('/')[2]}:{line[1]}  ", "bold blue"),
                (source.line(line[1]).strip()[:160] if source else "", "blue"),
            )
        after = code.liveness.before(index + 1) if index + 1 < block.end else block.live_out & (live | operation.writes)
        started, ended = registers.describe(after & operation.writes), registers.describe(live & ~after)
        change = (
            registers.describe(live)
            if in_full
            else " ".join(filter(None, (started and f"+{started}", ended and f"-{ended}")))
        )
        general, address = live & registers.GENERAL, code.section.addresses[index]
        owner = owners.get(address)
        style = CAUSE_STYLES[owner.cause] if owner else "bold" if index in code.flow.calls else ""
        page.line(
            (f"{address:06x}  ", "dim"),
            f"{general.bit_count():>4}  ",
            (strips.get(general) or strips.setdefault(general, _strip(general, limit)), "cyan"),
            (f"  {operation.compact_text:<{_INSTRUCTION_WIDTH}}", style),
            (f" {owner.cause}:" if owner else "", style),
            (f" {change}", "dim"),
        )


def _quoted(text: str) -> str:
    return '"' + visible(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def dot(view: FunctionView, indices: range) -> str:
    code, owners, counts = view.code, view.owners(), pressure.curve(view.code)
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
