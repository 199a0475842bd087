"""What else a finding consists of. A gate on arrays has to see an indexed one, whatever its headline."""

from dataclasses import replace

from diagnose.analysis.stack_use import StackUse
from diagnose.causes import arrays
from diagnose.causes.verdict import Verdict
from diagnose.source.source_map import SourceMap


def added(stack: StackUse, source: SourceMap, verdict: Verdict) -> Verdict:
    item = verdict.item
    if item is None or verdict.reason.cause != "call" or not item.indexed:
        return verdict
    return replace(verdict, also=[*verdict.also, arrays.verdict(stack, source, item, verdict.variables).reason])
