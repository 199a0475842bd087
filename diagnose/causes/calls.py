"""What a call that was not inlined needs: saved registers, arguments on the stack, objects passed by address."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from diagnose.analysis import calling, objects
from diagnose.analysis.flow import Call, Routine
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import filling
from diagnose.causes.verdict import Verdict
from diagnose.model import names
from diagnose.model.evidence import Evidence
from diagnose.model.reasons.array import PARAMETER_COPY
from diagnose.model.reasons.call import ADDRESS_ESCAPES, RECURSION, SAVED_REGISTERS, STACK_ARGUMENTS
from diagnose.model.reasons.record import Reason
from diagnose.source.language import Variable
from diagnose.source.source_map import SourceMap


def _by_routine(stack: StackUse, accesses: list[StackAccess]) -> dict[Routine, list[StackAccess]]:
    groups: dict[Routine, list[StackAccess]] = defaultdict(list)
    for access in accesses:
        groups[stack.code.flow.routine_at(access.at)].append(access)
    return groups


def _about_call(stack: StackUse, source: SourceMap, index: int) -> Evidence:
    callee, symbol = stack.code.flow.calls[index].callee, stack.code.callee(index)
    if callee:
        return _about_routine(stack, source, callee)
    name = names.shorten(names.demangle(symbol)) if symbol not in ("", calling.UNNAMED) else None
    definition = source.definition(name, index) if name else None
    return Evidence(callee=name, callee_definition=definition, through_pointer=not symbol)


def _about_routine(stack: StackUse, source: SourceMap, routine: Routine) -> Evidence:
    name = stack.code.name_of(routine)
    return Evidence(
        callee=name,
        callee_is_named=bool(routine.symbol),
        callee_definition=source.definition(name, routine.start),
        through_pointer=routine.has_unseen_callers and not routine.is_own,
    )


def _call_site(routine: Routine) -> int:
    return routine.callers[0].at if routine.callers else routine.start


def _leads_back(stack: StackUse, call: Call) -> bool:
    if call.callee:
        return stack.code.call_graph.leads_back(call)
    return call.symbol in stack.code.context.leads_back


def save_verdicts(stack: StackUse, source: SourceMap) -> Iterator[Verdict]:
    for routine, accesses in _by_routine(stack, stack.layout.saves).items():
        cycle = [call for call in routine.calls if _leads_back(stack, call)]
        reason, blamed = (RECURSION, cycle[0].at) if cycle else (SAVED_REGISTERS, _call_site(routine))
        yield Verdict(reason, accesses, blamed, evidence=_about_routine(stack, source, routine))


def callee_verdicts(
    stack: StackUse, source: SourceMap, reason: Reason, accesses: list[StackAccess]
) -> Iterator[Verdict]:
    """Accesses to a frame whose owner is compiled apart, in another section."""
    for routine, some in _by_routine(stack, accesses).items():
        blamed = _call_site(routine) if reason is STACK_ARGUMENTS else stack.hottest(some)[0].at
        yield Verdict(reason, some, blamed, evidence=_about_routine(stack, source, routine))


def object_verdict(
    stack: StackUse, source: SourceMap, item: FrameObject, variables: Sequence[Variable]
) -> Verdict | None:
    """Return a finding if a call is why this object is in memory."""
    flow = stack.code.flow
    # A printf buffer can share bytes with an array whose life has ended; it is not why the array is there.
    calls = [e for e in item.escapes if e.at in flow.calls and stack.code.callee(e.at) != calling.PRINTF]
    passing = [escape.at for escape in calls if not escape.pointer.passed]
    users = {flow.routine_at(access.at) for access in item.accesses}
    if not passing and len(users) > 1:
        # Seeing both sides, ptxas may let the callee work the address out for itself.
        passing = [call.at for user in users for call in user.callers if call.caller in users]
        if (
            passing
            and all(access.direct for access in item.accesses)
            and item.ranges[0][0] == 0
            and not _is_reloaded(stack, item)
        ):
            return _stack_arguments(stack, source, item, min(passing), variables)
    if passing:
        call = min(passing, key=lambda at: (names.is_helper(stack.code.callee(at)), at))
        reason = PARAMETER_COPY if filling.of(stack, item, variables) == "parameter" else ADDRESS_ESCAPES
        return Verdict(
            reason, item.accesses, call, item=item, variables=variables, evidence=_about_call(stack, source, call)
        )
    outgoing = objects.outgoing_call(stack.code, item)
    return None if outgoing is None else _stack_arguments(stack, source, item, outgoing, variables)


def _is_reloaded(stack: StackUse, item: FrameObject) -> bool:
    own = [access.is_store for access in item.accesses if stack.code.flow.routine_at(access.at) is item.frame]
    return any(own) and not all(own)


def _stack_arguments(
    stack: StackUse, source: SourceMap, item: FrameObject, call: int, variables: Sequence[Variable]
) -> Verdict:
    return Verdict(
        STACK_ARGUMENTS, item.accesses, call, item=item, variables=variables, evidence=_about_call(stack, source, call)
    )
