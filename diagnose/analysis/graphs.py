"""A function's control flow and live registers as networkx graphs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from diagnose.analysis.code import AnalysedCode
from diagnose.model.lazy import LazyModule
from diagnose.sass import registers

if TYPE_CHECKING:
    import networkx as nx
else:
    nx = LazyModule("networkx")


def _names(mask: int) -> list[str]:
    return [registers.name(register) for register in registers.members(mask)]


def control_flow(code: AnalysedCode) -> "nx.DiGraph[int]":
    graph: nx.DiGraph[int] = nx.DiGraph(name=code.section.symbol)
    addresses = code.section.addresses
    for block in code.flow.blocks:
        graph.add_node(
            addresses[block.start],
            last=addresses[block.end - 1],
            function=block.routine.symbol,
            loop_depth=block.loop.depth if block.loop else 0,
            loop_header=addresses[block.loop.header.start] if block.loop else None,
            live_in=_names(code.liveness.before(block.start)),
            peak=max(code.liveness.pressure(block)),
        )
    for block in code.flow.blocks:
        graph.add_edges_from(((addresses[block.start], addresses[s.start]) for s in block.successors), kind="flow")
    for call in code.flow.calls.values():
        if call.callee:
            graph.add_edge(addresses[code.flow.block_at(call.at).start], addresses[call.callee.start], kind="call")
    return graph


def chains(code: AnalysedCode, indices: range) -> Iterator[tuple[int, int, int]]:
    """Yield the def-use edges among some instructions: the maker, the reader, and the registers between them."""
    for index in indices:
        # The stack pointer would tie every access to the prologue.
        if reads := code.operations[index].reads & ~(1 << registers.STACK_POINTER):
            yield from ((at, index, mask) for at, mask in code.definitions(index, reads).items() if at in indices)


def live_registers(code: AnalysedCode) -> "nx.DiGraph[int]":
    graph: nx.DiGraph[int] = nx.DiGraph(name=code.section.symbol)
    addresses = code.section.addresses
    for index, operation in enumerate(code.operations):
        live = code.liveness.before(index)
        position = code.section.positions[index]
        graph.add_node(
            addresses[index],
            instruction=operation.compact_text,
            live=registers.describe(live),
            pressure=(live & registers.GENERAL).bit_count(),
            line=position[-1][1] if position else None,
        )
    edges = chains(code, range(len(addresses)))
    graph.add_edges_from((addresses[a], addresses[b], {"registers": _names(mask)}) for a, b, mask in edges)
    return graph
