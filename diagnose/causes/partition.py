"""The objects of a frame, each with the reason that keeps it in memory."""

from collections import defaultdict
from dataclasses import replace

from diagnose.analysis import inferred_objects
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.objects import FrameObject, outgoing_call
from diagnose.analysis.stack_use import StackUse
from diagnose.causes import abi, arrays, calls, filling
from diagnose.causes.verdict import Verdict
from diagnose.model.reasons.abi import UNUSED_FRAME
from diagnose.source import object_names, split_arrays, turns
from diagnose.source.language import Variable
from diagnose.source.source_map import SourceMap


def verdicts(stack: StackUse, source: SourceMap, objects: list[FrameObject]) -> list[Verdict]:
    """The toolchain's own buffers are set apart first. Of the rest, what the code cannot tell apart is one range."""
    found = []
    others: list[FrameObject] = []
    temporaries: dict[FrameObject, list[FrameObject]] = defaultdict(list)
    for item in objects:
        if not item.accesses and not item.escapes:
            found.append(Verdict(UNUSED_FRAME, [], item.owner.start, item=item))
        elif buffer := abi.object_verdict(stack, item):
            found.append(buffer)
        elif arguments := _arguments_copied_from(stack.code, item, others):
            temporaries[arguments].append(item)
        elif others and inferred_objects.may_be_one(stack.code, others[-1], item):
            others[-1].absorb(item)
        else:
            others.append(item)
    others = split_arrays.rejoined(stack.code, source, others)
    names = object_names.of(stack.code, source, others)
    for item in split_arrays.joined_by_name(others, names):
        credible = [variable for variable in names.get(item, []) if _is_credible(stack, item, variable)]
        for part, variables in turns.apart(stack.code, item, credible):
            verdict = abi.object_verdict(stack, part) or calls.object_verdict(stack, source, part, variables)
            verdict = verdict or arrays.verdict(stack, source, part, variables)
            for temporary in temporaries.pop(item, ()):
                part.absorb(temporary)
            found.append(replace(verdict, accesses=part.accesses))
    return found


def _is_credible(stack: StackUse, item: FrameObject, variable: Variable) -> bool:
    """With no size to go by, a parameter is the object only if that is filled from one."""
    return not variable.is_unsized_parameter or filling.of(stack, item, [variable]) == "parameter"


def _arguments_copied_from(code: AnalysedCode, item: FrameObject, below: list[FrameObject]) -> FrameObject | None:
    """A struct that is passed by value is first copied to a temporary, and read from there by a generic address."""
    if item.needs_an_address or all(access.direct for access in item.accesses):
        return None
    return next((low for low in below if low.frame is item.frame and outgoing_call(code, low) is not None), None)
