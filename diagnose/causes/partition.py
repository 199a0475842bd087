"""The objects of a frame, each with the reason that keeps it in memory."""

from diagnose.analysis import inferred_objects
from diagnose.analysis.objects import FrameObject
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import abi, arrays, calls
from diagnose.causes.verdict import Verdict
from diagnose.model.reasons.abi import UNUSED_FRAME
from diagnose.source import object_names
from diagnose.source.source_map import SourceMap


def verdicts(stack: StackUse, source: SourceMap, objects: list[FrameObject]) -> list[Verdict]:
    """The toolchain's own buffers are set apart first. Of the rest, what the code cannot tell apart is one range."""
    found = []
    others: list[FrameObject] = []
    for item in objects:
        if not item.accesses and not item.escapes:
            found.append(Verdict(UNUSED_FRAME, [], item.owner.start, item=item))
        elif buffer := abi.object_verdict(stack, item):
            found.append(buffer)
        elif others and inferred_objects.may_be_one(stack.code, others[-1], item):
            others[-1].absorb(item)
        else:
            others.append(item)
    names = object_names.of(stack.code, source, others)
    for item in others:
        variables = names.get(item, [])
        verdict = calls.object_verdict(stack, source, item, variables)
        found.append(verdict or arrays.verdict(stack, source, item, variables))
    return found
