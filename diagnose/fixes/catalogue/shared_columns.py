"""Shared memory can be indexed. With a column for each thread, no two threads of a warp meet in a bank."""

import re
from collections.abc import Iterator

from diagnose.fixes import attempt
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.slot_edits import THREAD
from diagnose.fixes.worksite import Worksite
from diagnose.model.reasons.record import Remedy
from diagnose.source.cuda.structure import heads, launching, numbers, variables
from diagnose.source.cuda.structure.expressions import Usage
from diagnose.source.cuda.structure.heads import Head
from diagnose.source.cuda.structure.variables import Variable
from diagnose.toolchain import architectures

_USUAL_BLOCK = 128  # threads, for a kernel that does not say
_LARGEST = architectures.STATIC_SHARED_BYTES // architectures.WARP  # bytes a thread
_ZEROS = re.compile(r"\{\s*(0\.?0*[fFuU]?)?\s*\}")


def fits_shared_memory(situation: Situation) -> bool:
    function = situation.function
    needed = situation.finding.bytes * (function.max_threads or _USUAL_BLOCK)
    return function.shared_bytes + needed <= architectures.STATIC_SHARED_BYTES


class SharedColumns(SourceFix):
    name = "shared-columns"
    remedy = Remedy.OTHER_MEMORY
    rank = 3
    combines = False

    def applies(self, situation: Situation) -> bool:
        return fits_shared_memory(situation)

    def is_worth_saying_untried(self, situation: Situation) -> bool:
        return not any(trial.takes_shared_memory for trial in situation.finding.trials)

    def says(self, situation: Situation) -> str:
        price = f"at {situation.finding.bytes} B for each thread of a block"
        return f"move {situation.variable} to shared memory, one column a thread, {price}"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        # Beside dynamic shared memory, what is added here could take a launch over its limit.
        is_alone = len(work.variables) == 1 and not situation.function.has_dynamic_shared
        if work.head and work.head.is_kernel and is_alone and situation.finding.bytes <= _LARGEST:
            threads, bounds = _block_size(work, work.head)
            if threads and (moved := _moved(work, work.head, work.variables[0], threads)):
                yield attempt.joined([moved, *bounds])


def _block_size(work: Worksite, kernel: Head) -> tuple[str | None, list[Attempt]]:
    """Return the most threads that a block can have, and what it takes to make sure of that."""
    bounds = numbers.attribute_arguments(work.program, kernel, "__launch_bounds__")
    if bounds and kernel.specifiers.holds(bounds[0]):
        is_open = work.is_open_template(kernel.name)
        return bounds[0].text, [Attempt("", risk="an instance in another file may not fit")] if is_open else []
    if threads := work.function.max_threads:  # in this build
        return str(threads), [Attempt("", risk=f"another build may allow blocks of more than {threads} threads")]
    if sizes := launching.block_sizes(work.program, heads.short_name(kernel)):
        bound = f"__launch_bounds__({max(sizes)})"
        return str(max(sizes)), [
            Attempt(f"add `{bound}`, which its launches keep to", (kernel.name.prefixed(f"{bound} "),))
        ]
    return None, []


def _moved(work: Worksite, kernel: Head, array: Variable, threads: str) -> Attempt | None:
    uses = variables.uses(work.program, array)
    is_plain = array.is_automatic and array.is_alone and array.number_type and array.extents and all(array.extents)
    if not uses or not is_plain or not kernel.body or not kernel.body.holds(array.name) or array.is_in_lambda:
        return None
    depth = len(array.extents)
    if any(len(use.subscripts) != depth or use.usage is Usage.OTHER or use.in_lambda for use in uses):
        return None
    if array.value and (depth > 1 or not _ZEROS.fullmatch(array.value.text)):
        return None
    name, statement = array.name.text, array.statement
    column = variables.unused_name(work.program, f"{name}_column", kernel.body)
    lines = [f"__shared__ {array.number_type} {array.declarator.text}[{threads}];", f"const int {column} = {THREAD};"]
    if array.value:
        k = variables.unused_name(work.program, "k", statement)
        lines.append(f"for (int {k} = 0; {k} < {array.extents[0]}; ++{k}) {name}[{k}][{column}] = 0;")
    edits = [statement.replaced(f"\n{statement.indent}".join(lines))]
    edits += [use.subscripts[-1].suffixed(f"[{column}]") for use in uses]
    return Attempt(f"move `{name}` to shared memory, one column for each of {threads} threads", tuple(edits))
