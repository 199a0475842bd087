"""What a call that was not inlined needs: saved registers, arguments on the stack, objects passed by address."""

from collections import defaultdict
from collections.abc import Iterator

from diagnose.analysis import calling, objects
from diagnose.analysis.flow import Call, Routine
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.causes import arrays
from diagnose.causes.case import Case
from diagnose.model import Evidence, Finding, Location, names


def _by_routine(case: Case, accesses: list[StackAccess]) -> dict[Routine, list[StackAccess]]:
    groups: dict[Routine, list[StackAccess]] = defaultdict(list)
    for access in accesses:
        groups[case.code.flow.routine_at(access.at)].append(access)
    return groups


def _about_call(case: Case, index: int) -> Evidence:
    callee, symbol = case.code.flow.calls[index].callee, case.code.callee(index)
    if callee:
        return _about_routine(case, callee)
    name = names.shorten(names.demangle(symbol)) if symbol not in ("", calling.UNNAMED) else None
    definition = _definition(case, name, index) if name else None
    return Evidence(callee=name, callee_definition=definition, through_pointer=not symbol)


def _about_routine(case: Case, routine: Routine) -> Evidence:
    name, is_never_named = case.name_of(routine), bool(routine.number) and not routine.callers
    definition = _definition(case, name, routine.start)
    return Evidence(callee=name, callee_definition=definition, through_pointer=is_never_named)


def _definition(case: Case, name: str, index: int) -> Location | None:
    """Find a function by name in the file of instruction `index`."""
    position = case.code.section.positions[index]
    source = case.sources.file(position[-1][0]) if position else None
    found = source.syntax.functions.get(names.family(name).rpartition("::")[2], []) if source else []
    around = [node for node in found if node.start_point[0] < position[-1][1] <= node.end_point[0] + 1] or found
    declarator = around[0].child_by_field_name("declarator") if len(around) == 1 else None
    return case.sources.location(position[-1][0], declarator.start_point[0] + 1, declarator) if declarator else None


def _call_site(routine: Routine) -> int:
    return routine.callers[0].at if routine.callers else routine.start


def _leads_back(case: Case, call: Call) -> bool:
    if call.callee:
        return call.caller in (call.callee, *call.callee.reachable())
    return call.symbol in case.code.context.leads_back


def save_findings(case: Case) -> Iterator[Finding]:
    for routine, accesses in _by_routine(case, case.layout.saves).items():
        cycle = [call for call in routine.calls if _leads_back(case, call)]
        reason, blamed = ("recursion", cycle[0].at) if cycle else ("saved-registers", _call_site(routine))
        yield case.finding(reason, accesses, blamed, evidence=_about_routine(case, routine))


def callee_findings(case: Case, reason: str, accesses: list[StackAccess]) -> Iterator[Finding]:
    """Accesses to a frame whose owner is compiled apart, in another section."""
    for routine, some in _by_routine(case, accesses).items():
        blamed = _call_site(routine) if reason == "stack-arguments" else case.hottest(some)[0].at
        yield case.finding(reason, some, blamed, evidence=_about_routine(case, routine))


def object_finding(case: Case, item: FrameObject) -> Finding | None:
    """Return a finding if a call is why this object is in memory."""
    flow = case.code.flow
    # A printf buffer can share bytes with an array whose life has ended; it is not why the array is there.
    calls = [e for e in item.escapes if e.at in flow.calls and case.code.callee(e.at) != calling.PRINTF]
    passing = [escape.at for escape in calls if not escape.pointer.passed]
    users = {flow.routine_at(access.at) for access in item.accesses}
    if not passing and len(users) > 1:
        # Seeing both sides, ptxas may let the callee work the address out for itself.
        passing = [call.at for user in users for call in user.callers if call.caller in users]
        if (
            passing
            and all(access.direct for access in item.accesses)
            and item.ranges[0][0] == 0
            and not _is_reloaded(case, item)
        ):
            return _stack_arguments(case, item, min(passing))
    if passing:
        call = min(passing, key=lambda at: (names.is_helper(case.code.callee(at)), at))
        reason = "parameter-copy" if arrays.filling(case, item) == "parameter" else "address-escapes"
        variables = case.variables([call], "passed", item)
        return case.finding(
            reason, item.accesses, call, item=item, variables=variables, evidence=_about_call(case, call)
        )
    outgoing = objects.outgoing_call(case.code, item)
    return None if outgoing is None else _stack_arguments(case, item, outgoing)


def _is_reloaded(case: Case, item: FrameObject) -> bool:
    own = [access.is_store for access in item.accesses if case.code.flow.routine_at(access.at) is item.frame]
    return any(own) and not all(own)


def _stack_arguments(case: Case, item: FrameObject, call: int) -> Finding:
    variables = [variable for variable in case.variables([call], "passed", item) if not variable.is_scalar]
    return case.finding(
        "stack-arguments", item.accesses, call, item=item, variables=variables, evidence=_about_call(case, call)
    )
