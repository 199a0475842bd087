"""What a call that was not inlined needs: arguments on the stack, and objects passed by address."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from diagnose.analysis import calling, objects
from diagnose.analysis.flow import Routine
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import filling
from diagnose.causes.verdict import Verdict
from diagnose.model import names
from diagnose.model.evidence import Evidence
from diagnose.model.reasons.array import PARAMETER_COPY
from diagnose.model.reasons.call import ADDRESS_ESCAPES, STACK_ARGUMENTS
from diagnose.model.reasons.record import Reason
from diagnose.source.language import Variable
from diagnose.source.source_map import SourceMap


def by_routine(stack: StackUse, accesses: list[StackAccess]) -> dict[Routine, list[StackAccess]]:
    groups: dict[Routine, list[StackAccess]] = defaultdict(list)
    for access in accesses:
        groups[stack.code.flow.routine_at(access.at)].append(access)
    return groups


def about_call(stack: StackUse, source: SourceMap, index: int) -> Evidence:
    if callee := stack.code.flow.calls[index].callee:
        return about_routine(stack, source, callee)
    symbol = stack.code.callee(index)
    name = names.shorten(names.demangle(symbol)) if symbol not in ("", calling.UNNAMED) else None
    return Evidence(
        callee=name,
        callee_definition=source.definition(name, index) if name else None,
        callee_kind=stack.code.context.callee_kinds.get(symbol),
        through_pointer=not symbol,
    )


def about_routine(stack: StackUse, source: SourceMap, routine: Routine) -> Evidence:
    code = stack.code
    name = code.name_of(routine)
    is_recursive = code.call_graph.is_recursive(routine)
    return Evidence(
        callee=name,
        callee_is_named=bool(routine.symbol),
        callee_definition=source.definition(name, routine.start),
        callee_kind="recursive" if is_recursive else code.context.callee_kinds.get(routine.symbol),
        through_pointer=routine in code.call_sites.pointer_targets,
    )


def callee_verdicts(
    stack: StackUse, source: SourceMap, reason: Reason, accesses: list[StackAccess]
) -> Iterator[Verdict]:
    """Accesses to a frame whose owner is compiled apart, in another section."""
    for routine, some in by_routine(stack, accesses).items():
        blamed = stack.hottest(some)[0].at
        if reason is STACK_ARGUMENTS:
            call = stack.frequency.hottest_call(routine)
            blamed = call.at if call else routine.start
        yield Verdict(reason, some, blamed, evidence=about_routine(stack, source, routine))


def object_verdict(
    stack: StackUse, source: SourceMap, item: FrameObject, variables: Sequence[Variable]
) -> Verdict | None:
    """Return a finding if a call is why this object is in memory."""
    flow = stack.code.flow
    # A printf buffer can share bytes with an array whose life has ended; it is not why the array is there.
    calls = [e for e in item.escapes if e.at in flow.calls and stack.code.callee(e.at) != calling.PRINTF]
    passing = [escape.at for escape in calls if not escape.pointer.passed]
    if passing and item.holds_arguments:
        return _stack_arguments(stack, source, item, min(passing), variables)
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
            reason, item.accesses, call, item=item, variables=variables, evidence=about_call(stack, source, call)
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
        STACK_ARGUMENTS, item.accesses, call, item=item, variables=variables, evidence=about_call(stack, source, call)
    )
