"""Liveness, def-use chains and loops on seeded random programs, against slow and plain definitions."""

import random

import networkx as nx
import pytest
from support import KERNELS, cubin, sample

import diagnose
from diagnose.analysis.call_graph import CallGraph
from diagnose.analysis.definitions import ENTRY, definitions
from diagnose.analysis.flow import Flow
from diagnose.analysis.liveness import Liveness
from diagnose.sass import listing

SEEDS = range(60)
DATA = sum(1 << register for register in range(2, 10))


def section_of(lines):
    text = "".join(f".L_x_{i}:\n        /*{16 * i:04x}*/ {line} ;\n" for i, line in enumerate(lines))
    (section,) = listing.read(f'.section .text.k,"ax",@progbits\n{text}')
    assert not section.unparsed
    return section


def program(seed, guards):
    generator, length = random.Random(seed), 40

    def line():
        a, b, c = (f"R{generator.randrange(2, 10)}" for _ in range(3))
        guard = generator.choice(["", "@P0 ", "@!P0 ", "@P1 "]) if guards else ""
        jump = f"@P2 BRA `(.L_x_{generator.randrange(1, length)})"
        return generator.choice(
            [f"{guard}FADD {a}, {b}, {c}", f"{guard}MOV {a}, 0x1", f"FSETP.GT.AND P0, PT, {a}, {b}, PT", jump]
        )

    return [*(line() for _ in range(length)), "EXIT"]


def successors(flow, index):
    block = flow.block_at(index)
    return [index + 1] if index + 1 < block.end else [following.start for following in block.successors]


def is_read_later(flow, start, register):
    """Search every path, with each value of P0 and P1."""
    pending, seen = [(start, p0, p1) for p0 in (0, 1) for p1 in (0, 1)], set()
    while pending:
        if (state := pending.pop()) in seen:
            continue
        seen.add(state)
        index, p0, p1 = state
        operation = flow.operations[index]
        runs = {"@P0": p0, "@!P0": not p0, "@P1": p1}.get(operation.text.split()[0], True)
        if runs and operation.reads >> register & 1:
            return True
        if not (runs and operation.writes >> register & 1):
            values = (0, 1) if operation.name == "FSETP" else (p0,)
            pending += [(following, value, p1) for following in successors(flow, index) for value in values]
    return False


@pytest.mark.parametrize("guards", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_liveness_is_exact_without_predicates_and_safe_with_them(seed, guards):
    flow = Flow(section_of(program(seed, guards)))
    liveness = Liveness(flow, CallGraph(flow))
    for index in range(len(flow.operations)):
        needed = sum(1 << register for register in range(2, 10) if is_read_later(flow, index, register))
        live = liveness.before(index) & DATA
        assert live & needed == needed if guards else live == needed


def test_a_predicated_value_does_not_live_back_to_the_top():
    flow = Flow(
        section_of(["NOP", "@P0 MOV R2, 0x1", "@P0 FADD R3, R2, R2", "@!P0 MOV R3, 0x0", "STS [RZ], R3", "EXIT"])
    )
    assert Liveness(flow, CallGraph(flow)).before(0) & DATA == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_definitions_are_the_writes_that_reach(seed):
    flow = Flow(section_of(program(seed, guards=False)))
    Liveness(flow, CallGraph(flow))
    for register in range(2, 10):
        reaching = {index: set() for index in range(len(flow.operations))}
        writers = [index for index, operation in enumerate(flow.operations) if operation.writes >> register & 1]
        for writer, pending in [(ENTRY, [0]), *((writer, successors(flow, writer)) for writer in writers)]:
            while pending:
                if writer not in reaching[index := pending.pop()]:
                    reaching[index].add(writer)
                    pending += [] if index in writers else successors(flow, index)
        assert {index: set(definitions(flow, index, 1 << register)) for index in reaching} == reaching


@pytest.mark.parametrize("seed", SEEDS)
def test_blocks_are_in_loops_exactly_when_they_are_on_cycles(seed):
    flow = Flow(section_of(program(seed, guards=False)))
    graph = nx.DiGraph([(block, following) for block in flow.blocks for following in block.successors])
    cyclic = {
        b for part in nx.strongly_connected_components(graph) for b in part if len(part) > 1 or graph.has_edge(b, b)
    }
    assert {block for block in flow.blocks if block.loop} == cyclic


@pytest.mark.parametrize("seed", SEEDS)
def test_the_call_graph_reaches_what_a_plain_search_does(seed):
    generator = random.Random(seed)
    calls = {caller: generator.sample(range(1, 6), generator.randrange(3)) for caller in range(6)}
    lines = [line for callees in calls.values() for line in (*(f"CALL.REL.NOINC `(f{n})" for n in callees), "RET R20")]
    section = section_of(lines)
    section.functions = [f"f{n}" for n in calls]
    section.labels |= {f"f{n}": sum(len(calls[earlier]) + 1 for earlier in range(n)) for n in calls}
    flow = Flow(section)
    graph = CallGraph(flow)
    for routine in flow.routines:
        found = set(calls[routine.number])
        for _ in calls:
            found |= {callee for caller in found for callee in calls[caller]}
        assert {other.number for other in graph.reach(routine)} == found
        assert graph.is_recursive(routine) == (routine.number in found)


def diagnosis(*lines):
    opening = ["LDC R1, c[0x0][0x28]", "IADD3 R1, R1, -0x80, RZ", "S2R R0, SR_TID.X", "ULDC UR4, c[0x0][0x20]"]
    text = "".join(f"/*{16 * i:04x}*/ {line} ;\n" for i, line in enumerate([*opening, *lines, "EXIT"]))
    return sorted((f.reason, f.bytes) for f in diagnose.diagnose(text.encode()).findings)


INDEXED = ["LEA R2, R0, R1, 0x2", "STL [R2], R0", "LDL R3, [R2+0x4]"]


def test_the_stack_pointer_as_padding_is_not_an_escape():
    padding = [
        "PRMT R7, R0, 0x123, R1",
        "MOV R6, R1",
        "STG.E.128 desc[UR6][R8.64], R4",
        "STG.E.128 desc[UR6][R8.64], R0",
    ]
    assert diagnosis("STL [R1], R0", *padding, "LDL R3, [R1]") == [("pinned-object", 128)]


def test_members_before_an_indexed_one_belong_to_its_struct():
    lines = ["STL [R1], R0", "LDL R4, [R1]", "LEA R2, R0, R1, 0x2", "STL [R2+0x40], R0", "LDL R3, [R1+0x44]"]
    assert diagnosis(*lines) == [("dynamic-index", 128)]


def test_an_address_is_followed_through_a_spill_slot():
    lines = [
        "LEA R2, R0, R1, 0x2",
        "STL [R1+0x7c], R2",
        "MOV R2, RZ",
        "LDL.LU R5, [R1+0x7c]",
        "STL [R5], R0",
        "LDL R3, [R5]",
    ]
    assert diagnosis(*lines) == [("dynamic-index", 124), ("unstated-limit", 4)]


def test_the_allocator_never_spills_four_registers_at_once():
    tight = "USETMAXREG.DEALLOC.CTAPOOL 0x18"
    assert [reason for reason, _ in diagnosis(tight, "STL.64 [R1], R4", "LDL.64 R4, [R1]")] == ["warp-role-budget"]
    assert [reason for reason, _ in diagnosis(tight, "STL.128 [R1], R4", "LDL.128 R4, [R1]")] == ["pinned-object"]


def test_a_value_that_crosses_warp_roles_is_spilled_for_the_tightest():
    roles = ["STL [R1], R0", "@P0 BRA 0xa0", "USETMAXREG.DEALLOC.CTAPOOL 0x18", "STL [R1+0x4], R0"]
    roles += ["LDL.LU R2, [R1+0x4]", "EXIT", "USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0xf0", "LDL.LU R3, [R1]"]
    assert diagnosis(*roles) == [("warp-role-budget", 8)]


def test_an_argument_that_is_set_before_a_division_is_still_passed():
    kernel = ["LDC R1, c[0x0][0x28]", "IADD3 R1, R1, -0x8, RZ", "IADD3 R6, R1, c[0x0][0x20], RZ", "@P0 BRA 0x60"]
    kernel += [
        "MOV R22, 0x60",
        "CALL.REL.NOINC 0xa0",
        "STL [R1], R0",
        "MOV R4, 0x1",
        "CALL.ABS.NOINC `(vprintf)",
        "EXIT",
    ]
    helper = ["MUFU.RCP R0, R0", "RET.REL.NODEC R22 0x0"]
    text = "".join(f"/*{16 * i:04x}*/ {line} ;\n" for i, line in enumerate(kernel + helper))
    assert [finding.reason for finding in diagnose.diagnose(text.encode()).findings] == ["printf"]


def test_a_stale_address_in_an_argument_register_does_not_escape_to_assert():
    call = ["IADD3 R8, R1, UR4, RZ", "MOV R12, 0x1", "CALL.ABS.NOINC `(__assertfail)"]
    assert diagnosis(*INDEXED, *call) == [("dynamic-index", 128)]


def test_a_choice_among_constant_indices_is_an_index():
    assert diagnosis("SEL R0, RZ, 0x3, P0", "IMAD.IADD R2, R1, 0x1, R0", "STL.U8 [R2], R0", "LDL R3, [R1]") == [
        ("dynamic-index", 128)
    ]


def test_a_negative_constant_stays_in_its_array():
    second = ["IADD3 R4, R1, 0x60, RZ", "LEA R5, R0, R4, 0x2", "STL [R5+-0x3c], R0", "LDL R3, [R1+0x64]"]
    call = ["IADD3 R4, R1, UR4, RZ", "CALL.ABS.NOINC `(f)"]
    assert diagnosis("STL [R1+0x40], R0", *call, *second) == [("address-escapes", 96), ("dynamic-index", 32)]


def test_graphs():
    (function,) = diagnose.diagnose(sample("launch_bounds")).functions
    blocks, values = function.control_flow_graph(), function.live_register_graph()
    assert {node for cycle in nx.simple_cycles(blocks) for node in cycle} == {
        n for n, depth in blocks.nodes(data="loop_depth") if depth
    }
    assert max(count for _, count in values.nodes(data="pressure")) == max(
        peak for _, peak in blocks.nodes(data="peak")
    )
    for maker, reader, carried in values.edges(data="registers"):
        assert maker in values
        assert values.nodes[reader]["live"]
        assert carried
    store = next(a for a in function.findings[0].accesses if a.is_store and "RZ" not in a.instruction)
    assert values.in_degree(store.address) >= 1


@pytest.mark.parametrize("share", [0.5, 0.9, 1.0])
def test_the_blocks_that_are_passed_over_have_no_high_peak(share):
    for function in diagnose.diagnose(cubin(KERNELS / "calls.cu")).functions:
        code = function.analysed_code()
        peaks = {block: max(code.liveness.pressure(block)) for block in code.flow.blocks}
        high = {block: peak for block, peak in peaks.items() if peak >= share * max(peaks.values())}
        assert code.liveness.highest_peaks(code.flow.blocks, share) == high
