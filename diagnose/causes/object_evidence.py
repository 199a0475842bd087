"""What a finding says of its object: the variable, its type and member, and whose it is."""

from dataclasses import replace

from diagnose.analysis.objects import FrameObject
from diagnose.analysis.stack_use import StackUse
from diagnose.binary.line_table import Position
from diagnose.causes import filling
from diagnose.causes.verdict import Verdict
from diagnose.model.evidence import Evidence
from diagnose.model.reasons.array import ALLOCA
from diagnose.source import object_lines
from diagnose.source.source_map import SourceMap


def with_blamed_variable_first(source: SourceMap, verdict: Verdict, position: Position) -> Verdict:
    """Variables whose lives do not overlap can share one object, and so can those that one pointer chooses among."""
    if verdict.item is None or len(verdict.variables) < 2 or not position:
        return verdict
    if len(verdict.item.spans) > 1:
        used = [one for one in verdict.variables if one.name and one.is_used_on(position)]
    else:
        used = [one for one in verdict.variables if object_lines.expression(source, [position], "indexed", [one])[1]]
    return replace(verdict, variables=[*used, *(one for one in verdict.variables if one not in used)])


def added(stack: StackUse, source: SourceMap, verdict: Verdict, position: Position, evidence: Evidence) -> Evidence:
    """`position` is that of the blamed site."""
    if verdict.reason is ALLOCA:
        pointer = source.assigned_by(verdict.blamed)
        return replace(evidence, variables=[pointer] if pointer else [])
    item, variable = verdict.item, verdict.variable
    if item is None or verdict.reason.cause not in ("array", "call"):
        return evidence
    is_array = verdict.reason.cause == "array"
    evidence = replace(
        _with_zeroing(stack, source, verdict, item, evidence),
        may_be_several=is_array and variable is None and not item.is_stated,
        indexed_in=object_lines.accessor_at(source, stack.code.position(verdict.blamed)) if evidence.origins else None,
    )
    if variable is None:
        return evidence
    own = dict.fromkeys(
        one.name for one in verdict.variables if one.name and not source.is_library(one.declaration.file)
    )
    if not variable.name:
        return replace(evidence, is_temporary=True, variables=list(own))
    kind = variable.type
    evidence = replace(evidence, type=kind.name or None, declared_bytes=kind.size, is_volatile=kind.is_volatile)
    if source.is_library(variable.declaration.file):
        return replace(evidence, library_variable=variable.name)
    member = variable.member_on(position) if is_array else None
    return replace(
        evidence,
        variables=list(own),
        declaration=variable.declaration,
        member=f"{variable.name}.{member}" if member else None,
    )


def _with_zeroing(
    stack: StackUse, source: SourceMap, verdict: Verdict, item: FrameObject, evidence: Evidence
) -> Evidence:
    store = filling.dominant_zeroing(stack, item)
    position = stack.code.position(store.at) if store else ()
    if store is None or not position:
        return evidence
    if verdict.variable is None:
        return replace(evidence, zeroed_at=source.location(store.at))
    declared = verdict.variable.declaration
    by_constructor = any(
        (source.sources.shown(file), line) == (declared.file, declared.line) for file, line in position[1:]
    )
    # The stores of `= {}` often have the line of the next statement.
    has_its_line = by_constructor or object_lines.expression(source, [position], "chosen", verdict.variables)[1]
    where = source.location(store.at) if has_its_line else declared
    return replace(evidence, zeroed_at=where, zeroed_by_constructor=by_constructor)
