"""A kernel parameter can have an address without being copied, as long as nothing writes it or copies it again."""

from collections.abc import Iterator

from diagnose.fixes import attempt, editing, parameter_writes
from diagnose.fixes.attempt import Attempt, Proviso
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.worksite import Worksite
from diagnose.model.phrases import listed
from diagnose.model.reasons.array import PARAMETER_COPY
from diagnose.model.reasons.record import Remedy
from diagnose.source.cuda.structure import heads, reach, variables
from diagnose.source.cuda.structure.heads import Head
from diagnose.source.cuda.structure.reach import Handover
from diagnose.source.cuda.structure.spans import Edit, Span
from diagnose.source.cuda.structure.variables import Variable


class GridConstant(SourceFix):
    name = "grid-constant"
    remedy = Remedy.READ_IN_PLACE
    rank = -1

    def applies(self, situation: Situation) -> bool:
        return not _is_written(situation)

    def says(self, situation: Situation) -> str:
        return f"declare {situation.variable} `const __grid_constant__` (CUDA 11.7), so that it is read in place"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        kernel = work.head
        if kernel is None or not kernel.is_kernel or _is_written(situation):
            return
        for parameter in _suspects(situation, work, kernel):
            qualified = _qualified(work, kernel, parameter)
            handovers = reach.handovers(work.program, parameter)
            copies = list(dict.fromkeys(step.receiver for step in handovers if _is_aggregate(step.receiver)))
            named = [copy for copy in copies if copy in work.variables]
            for some in ([], copies) if not named else (copies,):
                words = f"declare `{parameter.name.text}` `const __grid_constant__` (CUDA 11.7)"
                if some:
                    words += f", and make {listed([f'`{copy.name.text}`' for copy in some])} `const&`"
                parts = [qualified, *(_by_reference(work, copy, handovers) for copy in some)]
                yield _with_const_checked(work, attempt.joined(parts, words), [parameter, *some])
            if not parameter.is_const and not named:
                yield from _behind_reference(work, kernel, parameter, qualified)


def _is_written(situation: Situation) -> bool:
    """Look for stores beyond the copy itself, which is made at constant offsets unless it is large."""
    stores = [access for access in situation.finding.accesses if access.is_store]
    direct = sum(store.bytes for store in stores if not store.indexed_runs)
    is_copied_directly = 2 * direct > situation.finding.bytes
    return direct > situation.finding.bytes or (is_copied_directly and any(store.indexed_runs for store in stores))


def _is_aggregate(variable: Variable) -> bool:
    return variable.is_automatic and not variable.number_type and not variable.extents and variable.is_alone


def _suspects(situation: Situation, work: Worksite, kernel: Head) -> list[Variable]:
    """Return the parameters that the object is, or is a copy of."""
    declared = (variables.at(work.program, parameter.name) for parameter in kernel.parameters if parameter.name)
    aggregates = list(filter(_is_aggregate, filter(None, declared)))
    found = []
    for parameter in aggregates:
        family = [parameter, *(step.receiver for step in reach.handovers(work.program, parameter))]
        if any(variable in family for variable in work.variables):
            found.append(parameter)
    return found or (aggregates if situation.finding.has_reason(PARAMETER_COPY) else [])


def _declarations(work: Worksite, variable: Variable) -> list[heads.Parameter]:
    """Return a parameter as each declaration of its function has it."""
    head = heads.around(work.program, variable.name)
    names = [parameter.name for parameter in head.parameters] if head else []
    if head is None or variable.name not in names:
        return []
    return [other.parameters[names.index(variable.name)] for other in heads.alike(work.program, head)]


def _const(parameter: heads.Parameter) -> str:
    return "" if parameter.is_const else "const "


def _after_const(parameter: heads.Parameter, word: str) -> Edit:
    span = parameter.span
    if span.text.startswith("const "):
        return Edit(span.path, span.start + len("const "), span.start + len("const "), word)
    return span.prefixed(_const(parameter) + word)


def _qualified(work: Worksite, kernel: Head, parameter: Variable) -> Attempt:
    declarations = [found for found in _declarations(work, parameter) if "__grid_constant__" not in found.words]
    edits = [_after_const(found, "__grid_constant__ ") for found in declarations]
    risk = None
    if work.is_open_template(kernel.name):
        risk = f"another file may launch this template with a `{parameter.name.text}` that is written"
    elif not all(found.is_const for found in declarations) and variables.uses(work.program, parameter) is None:
        risk = f"a macro or a branch that this build skips may write `{parameter.name.text}`"
    return Attempt("", tuple(edits), risk=risk, risk_in_ptx=_risk_of_a_write)


def _behind_reference(work: Worksite, kernel: Head, parameter: Variable, qualified: Attempt) -> Iterator[Attempt]:
    """Code that is not `const`-correct keeps the type that it knows. Only the PTX then shows whether it writes."""
    body = kernel.body
    if body is None or parameter.type is None:
        return
    name = parameter.name.text
    in_place = variables.unused_name(work.program, f"{name}_in_place")
    indent = body.indent + editing.indent_step(work.program, body)
    reference = f"\n{indent}auto& {name} = const_cast<{parameter.type.text}&>({in_place}); /* never write to it */"
    renaming = (parameter.name.replaced(in_place), Edit(body.path, body.start + 1, body.start + 1, reference))
    yield Attempt(
        f"declare `{name}` `const __grid_constant__` (CUDA 11.7), and use it through a `const_cast`",
        (*qualified.edits, *renaming),
        risk=f"this build does not write `{name}`, but nothing stops another, and all threads share it",
        flaw_in_ptx=_risk_of_a_write,
    )


def _risk_of_a_write(ptx: str) -> str | None:
    if ptx and not parameter_writes.may_write_parameter(ptx):
        return None
    return "the parameter may be written, and all threads would share it"


def _by_reference(work: Worksite, copy: Variable, handovers: list[Handover]) -> Attempt:
    """A reference can stand for a copy of what never changes. Another caller's argument may change."""
    name = copy.name.text
    risk = None
    if variables.uses(work.program, copy) is None:
        risk = f"a macro or a branch that this build skips may write `{name}`"
    if not copy.is_parameter:
        edits = [
            copy.statement.prefixed("" if copy.is_const else "const "),
            _ampersand(copy.type or copy.name, copy.name),
        ]
        return Attempt("", tuple(edits), risk=risk)
    head = heads.around(work.program, copy.name)
    declarations = _declarations(work, copy)
    calls = heads.calls(work.program, heads.short_name(head)) if head else None
    given = {step.value for step in handovers if step.receiver == copy}
    if head is None or work.program.is_header(head.name) or work.is_callable_elsewhere(head):
        risk = f"another file may give `{name}` something that changes during the call"
    elif calls is None or not all(given.intersection(call.arguments) for call in calls):
        risk = f"another caller may give `{name}` something that changes during the call"
    edits = [found.span.prefixed(_const(found)) for found in declarations]
    edits += [_ampersand(found.span, found.name) for found in declarations]
    return Attempt("", tuple(edits), risk=risk)


def _ampersand(declaration: Span, name: Span | None) -> Edit:
    if name is None:
        return declaration.suffixed("&")
    return Edit(name.path, name.start - 1, name.start - 1, "&")


def _with_const_checked(work: Worksite, whole: Attempt, changed: list[Variable]) -> Attempt:
    """`const` may choose other overloads. It has not if it alone leaves the code as it is."""
    edits = tuple(variable.statement.prefixed("const ") for variable in changed if not variable.is_const)
    provisos = (Proviso("`const` makes the compiler choose other overloads", edits),) if edits else ()
    return whole._replace(edits=tuple(edit for edit in whole.edits if edit.text), provisos=provisos)
