"""Any object can live in shared memory, in a slot for each thread, with a reference in the place of its variable."""

import functools
import re
from collections.abc import Iterator

from diagnose.binary import ptx_addresses
from diagnose.fixes import added_code, attempt
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.catalogue.shared_columns import THREAD
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.worksite import Worksite
from diagnose.model import names
from diagnose.model.phrases import listed
from diagnose.model.reasons.array import ADDRESS_STORED
from diagnose.model.reasons.record import Remedy
from diagnose.model.report import Function
from diagnose.source.cuda.structure import heads, launching, variables
from diagnose.source.cuda.structure.heads import Head
from diagnose.source.cuda.structure.spans import Edit, Span
from diagnose.source.cuda.structure.variables import Variable
from diagnose.toolchain import architectures

_BANK = 4  # bytes
_WIDEST = 16
_LIKELY_BLOCKS = (256, 128, 64)  # threads, where the launches do not say
_NOT_A_PLAIN_TYPE = re.compile(r"\b(auto|volatile|register|constexpr|alignas|__align__|__attribute__)\b|[{#]")
_SLOTS = """\
// Shared memory for one Object a thread. An odd stride puts neighbouring threads in different banks.
template <class Object, unsigned Threads, unsigned Alignment = 4>
struct {name} {{
\tstatic_assert(__has_trivial_destructor(Object), "nothing destroys it");
\tstatic constexpr unsigned unit = alignof(Object) < Alignment ? Alignment : alignof(Object);
\talignas(unit) char slots[Threads][((sizeof(Object) + unit - 1) / unit | 1) * unit];

\t__device__ Object& {mine}() {{
\t\tconst unsigned thread = {thread};
\t\tif (thread >= Threads) __trap();
\t\treturn *reinterpret_cast<Object*>(slots[thread]);
\t}}
}};
"""
_OWN_NAMES = ("Object", "Threads", "Alignment", "unit", "slots", "thread")


class SharedSlots(SourceFix):
    name = "shared-slots"
    remedy = Remedy.OTHER_MEMORY
    rank = 4
    combines = False

    def is_worth_saying_untried(self, situation: Situation) -> bool:
        return False

    def says(self, situation: Situation) -> str:
        return f"move {situation.variable} to shared memory, one slot a thread"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        """Align the slots for their type; then for the widest access, which a cast may have made wider."""
        threads = _block_size(work)
        if (
            not threads
            or not work.variables
            or any(peer.unbounded_stack for peer in work.peers if not _is_kernels(work))
        ):
            return
        finding = situation.finding
        widths = (access.bytes for access in finding.accesses)
        widest = _WIDEST if finding.has_reason(ADDRESS_STORED) else max(_BANK, *widths, _BANK)
        moved = listed([f"`{variable.name.text}`" for variable in work.variables])
        for alignment in dict.fromkeys([_BANK, widest]):
            parts = [_moved(work, variable, threads, alignment) for variable in work.variables]
            if all(parts):
                words = f"move {moved} to shared memory, one slot for each of {threads} threads"
                whole = attempt.joined(list(filter(None, parts)), words)._replace(block=threads)
                yield whole._replace(risk_in_ptx=functools.partial(_misalignment, work) if alignment < widest else None)


def _is_kernels(work: Worksite) -> bool:
    owners = (heads.around(work.program, variable.name) for variable in work.variables)
    return all(head and head.is_kernel for head in owners)


def _block_size(work: Worksite) -> int | None:
    """Return the most threads that the kernels with this object are launched with; else a likely number that fits."""
    largest = max(
        finding.bytes for peer in work.peers for finding in peer.findings if finding.variable == work.finding.variable
    )
    room = (architectures.STATIC_SHARED_BYTES - max(peer.shared_bytes for peer in work.peers)) // (largest + _BANK)
    stated = [_stated_block(work, peer) for peer in work.peers]
    known = max(filter(None, stated), default=0)
    choices = [known] if all(stated) else [threads for threads in (*_LIKELY_BLOCKS, known) if threads >= known]
    return max((threads for threads in choices if threads <= room), default=None)


def _stated_block(work: Worksite, kernel: Function) -> int | None:
    sizes = launching.block_sizes(work.program, names.own_name(kernel.name)) if kernel.is_kernel else None
    return max(sizes) if sizes else kernel.max_threads


def _storage_of(work: Worksite, variable: Variable) -> str:
    return variables.unused_name(work.program, f"{variable.name.text}_of_block")


def _misalignment(work: Worksite, ptx: str) -> str | None:
    for variable in work.variables:
        if ptx_addresses.needs_more_alignment(ptx, _storage_of(work, variable)):
            return f"`{variable.name.text}` may be accessed through a type that needs more alignment"
    return None


def _moved(work: Worksite, variable: Variable, threads: int, alignment: int) -> Attempt | None:
    program = work.program
    head = heads.around(program, variable.name)
    if head is None or not _can_become_reference(work, variable):
        return None
    name = added_code.name_for(program, variable.name, "PerThread")
    mine = variables.unused_name(program, "mine")
    text = _SLOTS.format(name=name, mine=mine, thread=THREAD)
    if program.is_header(variable.name):
        text = f"#ifdef __CUDACC__\n{text}#endif\n"
    definition = added_code.definition(program, variable.name, text + "\n", _OWN_NAMES)
    if definition is None:
        return None
    storage = _storage_of(work, variable)
    arguments = f"{_type_of(variable)}, {threads}" + (f", {alignment}" if alignment > _BANK else "")
    edits = _redeclared(work, head, variable, f"__shared__ {name}<{arguments}> {storage};", f"{storage}.{mine}()")
    return Attempt("", (definition, *edits), risk=_risk(work, head, variable)) if edits else None


def _can_become_reference(work: Worksite, variable: Variable) -> bool:
    if not variable.is_automatic or variable.is_parameter or not variable.is_in_block or not all(variable.extents):
        return False
    statement = variable.statement
    file = work.program.files[statement.path]
    is_plain = not _NOT_A_PLAIN_TYPE.search(file.expansions(variable.specifiers.start, variable.specifiers.end))
    name = variable.name.text
    # It is constructed after the statement, so the rest of that must not depend on it.
    is_apart = variable.is_alone or (len(file.find(rf"\b{name}\b", statement)) == 1 and "(" not in statement.text)
    return (
        is_plain
        and is_apart
        and "#" not in statement.text
        and not re.search(rf"decltype\s*\(\s*{name}\s*\)", file.uncommented)
    )


def _declarator_of(variable: Variable) -> Span:
    """Leave out the arguments of `Stack stack(limit)`."""
    declarator, value = variable.declarator, variable.value
    if value and declarator.holds(value):
        return variable.name
    return declarator


def _type_of(variable: Variable) -> str:
    return (variable.specifiers.text.strip() + _declarator_of(variable).spelled_with(variable.name, "")).strip()


def _construction(variable: Variable) -> str | None:
    value = variable.value
    if value is None and variable.number_type:
        return None
    given = value.text if value else ""
    if given and not given.startswith("{") and not variable.is_called:
        given = f"{{{given}}}" if variable.extents else f"({given})"
    address = f"(void*)&{variable.name.text}" if variable.is_const else f"&{variable.name.text}"
    return f"::new ({address}) {_type_of(variable)}{given};"


def _redeclared(work: Worksite, head: Head, variable: Variable, storage: str, slot: str) -> list[Edit]:
    statement = variable.statement
    declarator = _declarator_of(variable)
    name = variable.name.text
    reference = declarator.spelled_with(variable.name, f"(&{name})" if variable.extents else f"&{name}") + f" = {slot}"
    construction = _construction(variable)
    gap = f"\n{statement.indent}"
    if _runs_only_on_device(work, head):
        end = (variable.value or declarator).end
        edits = [statement.prefixed(storage + gap), Edit(statement.path, declarator.start, end, reference)]
        if construction:
            edits.append(statement.suffixed(gap + construction))
        return [edit._replace(stands_alone=True) for edit in edits]
    if not variable.is_alone or not statement.opens_line:
        return []
    lines = filter(None, [storage, f"{variable.specifiers.text}{reference};", construction])
    file = work.program.files[statement.path]
    rest = file.uncommented[statement.end :].partition("\n")[0]
    if rest.strip() or b"/*" in file.content[statement.end : statement.end + len(rest)]:
        return []
    start = statement.start - len(statement.indent)
    end = statement.end + len(rest.rstrip("\r"))
    return [
        Edit(statement.path, start, start, f"#ifdef __CUDA_ARCH__{gap}{gap.join(lines)}\n#else\n"),
        Edit(statement.path, end, end, "\n#endif"),
    ]


def _runs_only_on_device(work: Worksite, head: Head) -> bool:
    is_device = head.says("__device__") and not head.says("__host__")
    return head.is_kernel or (is_device and not work.program.macros.varies(head.specifiers.text))


def _risk(work: Worksite, head: Head, variable: Variable) -> str | None:
    """What the kernels of this file allow is judged once they are built."""
    program = work.program
    name = heads.short_name(head)
    if head.is_kernel and not variable.is_in_lambda:
        is_open = head.is_template and program.is_included_outside(head.name.path)
    else:
        is_open = program.is_included_outside(head.name.path) or work.function.is_separate
    if is_open:
        return f"another file may use `{name}` with larger blocks, or with less shared memory to spare"
    if not head.is_kernel and heads.may_call_itself(program, head):
        return f"`{name}` may call itself, and both calls would have the same slot"
    return None
