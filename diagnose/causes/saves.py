"""Registers that callees save: one verdict a call site, however many routines the call runs through."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from diagnose.analysis.flow import Call, Routine
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import calls
from diagnose.causes.verdict import Verdict
from diagnose.model import names
from diagnose.model.reasons.call import RECURSION, SAVED_REGISTERS
from diagnose.source.source_map import SourceMap


def verdicts(stack: StackUse, source: SourceMap) -> Iterator[Verdict]:
    saves = calls.by_routine(stack, stack.layout.saves)
    cycles = {routine: call for routine in saves if (call := _recursive_call(stack, routine))}
    for routine, call in cycles.items():
        yield Verdict(RECURSION, saves[routine], call.at, evidence=calls.about_routine(stack, source, routine))
    savers = {routine: accesses for routine, accesses in saves.items() if routine not in cycles}
    chains: dict[object, list[tuple[Routine, Call | None]]] = defaultdict(list)
    for routine in savers:
        call = _first_call(stack, routine, savers)
        chains[_site(source, routine, call)].append((routine, call))
    for chain in chains.values():
        yield _chain_verdict(stack, source, [routine for routine, _ in chain], chain[0][1], savers)


def _recursive_call(stack: StackUse, routine: Routine) -> Call | None:
    code = stack.code
    cycle = (c for c in routine.calls if code.call_graph.leads_back(c) or c.symbol in code.context.leads_back)
    return next(cycle, None)


def _first_call(stack: StackUse, routine: Routine, savers: dict[Routine, list[StackAccess]]) -> Call | None:
    """Go up the calls that run most, for as long as the caller saves registers too."""
    call = stack.frequency.hottest_call(routine)
    for _ in savers:  # calls through pointers can go round
        if call and call.caller in savers:
            call = stack.frequency.hottest_call(call.caller) or call
    return call


def _site(source: SourceMap, routine: Routine, call: Call | None) -> object:
    """Unrolling copies a call, so a site is a line. The slow paths of arithmetic count as one, wherever they are."""
    if call is None:
        return routine
    if call.callee and names.is_slow_path(call.callee.symbol):
        return "slow paths"
    return call.callee or source.users_line(call.at)


def _chain_verdict(
    stack: StackUse,
    source: SourceMap,
    routines: list[Routine],
    call: Call | None,
    savers: dict[Routine, list[StackAccess]],
) -> Verdict:
    accesses = [access for routine in routines for access in savers[routine]]
    if call is None:
        evidence = calls.about_routine(stack, source, routines[0])
        return Verdict(SAVED_REGISTERS, accesses, routines[0].start, evidence=evidence)
    shown = [routine for routine in routines if not names.is_helper(routine.symbol)] or routines
    evidence = replace(calls.about_call(stack, source, call.at), savers=list(map(stack.code.name_of, shown)))
    return Verdict(SAVED_REGISTERS, accesses, call.at, evidence=evidence)
