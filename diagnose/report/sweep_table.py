"""What `why-local sweep` prints: a table with a plot beside it."""

import itertools

from diagnose.model.phrases import listed
from diagnose.model.report import Function, Module
from diagnose.report import diagnostic
from diagnose.report.page import Page, Piece

_SPILL_BAR, _BLOCK_BAR = 24, 12


def _bar(value: int, most: int, width: int, style: str) -> Piece:
    return "█" * -(-value * width // max(most, 1)), style


def write(page: Page, module: Module, function: Function) -> None:
    page.gap()
    page.line(
        (diagnostic.heading(module, function), "bold"),
        f": blocks of {function.sweep_threads} threads; built with {function.registers} registers",
    )
    most_spilled = max(point.spill_store_bytes + point.spill_load_bytes for point in function.sweep)
    most_blocks = max(point.blocks_per_sm for point in function.sweep)
    rows: list[list[Piece]] = []
    for _, same in itertools.groupby(function.sweep, lambda p: (p.registers, p.spill_store_bytes, p.spill_load_bytes)):
        first, *rest = same
        rows.append(
            [
                ("*" if first.worth_timing else "", "bold green"),
                f"{first.cap}-{rest[-1].cap}" if rest else str(first.cap),
                str(first.registers),
                f"{first.spill_store_bytes} B",
                f"{first.spill_load_bytes} B",
                _bar(first.spill_store_bytes + first.spill_load_bytes, most_spilled, _SPILL_BAR, "red"),
                str(first.blocks_per_sm),
                _bar(first.blocks_per_sm, most_blocks, _BLOCK_BAR, "cyan"),
            ]
        )
    page.gap()
    page.table(["", "cap", "registers", "spill stores", "spill loads", "", "blocks/SM", ""], rows, left=(5, 7))
    page.gap()
    worth = listed([str(point.cap) for point in function.sweep if point.worth_timing])
    verdict = f"{worth or 'none, since no block fits'}."
    if sum(point.worth_timing for point in function.sweep) > 1:
        verdict += " Only timing picks among them: more blocks hide latency, and spills add to it."
    page.line(("* ", "bold green"), f"worth timing: {verdict}", hang=2)
    notes = list(function.notes)
    if function.max_threads:
        notes.append(function.terms.apply_cap)
    for note in notes:
        page.line(("note: ", "bold"), note, hang=6)
