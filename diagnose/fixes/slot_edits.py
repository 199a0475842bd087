"""The edits that put a variable's object in a slot of shared memory, and leave a reference under its name."""

import re

from diagnose.fixes import added_code
from diagnose.source.cuda.structure import heads, variables
from diagnose.source.cuda.structure.heads import Head
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Edit, Span
from diagnose.source.cuda.structure.variables import Variable

BANK = 4  # bytes
THREAD = "(threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x"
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
# The usual placement `new` needs a header, which cannot go into a file that is included inside a namespace.
_PLACED = """\
// Constructs an Object in memory that is already there.
template <class Object>
struct {name} {{
\tObject {value};
\t__device__ static void* operator new(size_t, Object& slot) {{ return (void*)&slot; }}
}};
"""
_OWN_NAMES = ("Object", "Threads", "Alignment", "unit", "slots", "slot", "thread")


def storage_of(program: Program, variable: Variable) -> str:
    return variables.unused_name(program, f"{variable.name.text}_of_block")


def moving(program: Program, variable: Variable, threads: int, alignment: int) -> list[Edit]:
    """Return nothing if the declaration is of a kind that cannot be rewritten."""
    head = heads.around(program, variable.name)
    if head is None or not _can_become_reference(program, variable):
        return []
    slots = added_code.name_for(program, variable.name, "PerThread")
    mine = variables.unused_name(program, "mine")
    texts = [_SLOTS.format(name=slots, mine=mine, thread=THREAD)]
    storage = storage_of(program, variable)
    kind = _type_of(variable)
    referent = f"{storage}.{mine}()"
    if variable.value or not variable.number_type:
        placed = added_code.name_for(program, variable.name, "Placed")
        value = variables.unused_name(program, "value")
        texts.append(_PLACED.format(name=placed, value=value))
        referent = f"(new ({referent}) {placed}<{kind}>{_initialiser(variable)})->{value}"
    arguments = [kind, str(threads)] if alignment == BANK else [kind, str(threads), str(alignment)]
    edits = _redeclared(program, head, variable, f"__shared__ {slots}<{', '.join(arguments)}> {storage};", referent)
    definitions = [_definition(program, variable.name, text) for text in texts]
    return [*filter(None, definitions), *edits] if edits and all(definitions) else []


def _definition(program: Program, user: Span, text: str) -> Edit | None:
    if program.is_header(user):  # a plain C++ compiler may read it too
        text = f"#ifdef __CUDACC__\n{text}#endif\n"
    return added_code.definition(program, user, f"{text}\n", _OWN_NAMES)


def _can_become_reference(program: Program, variable: Variable) -> bool:
    if not variable.is_automatic or variable.is_parameter or not variable.is_in_block or not all(variable.extents):
        return False
    file = program.files[variable.name.path]
    if _NOT_A_PLAIN_TYPE.search(file.expansions(variable.specifiers.start, variable.specifiers.end)):
        return False
    is_asked_for_its_type = re.search(rf"decltype\s*\(\s*{variable.name.text}\s*\)", file.uncommented)
    return "#" not in variable.statement.text and not is_asked_for_its_type


def _declarator_of(variable: Variable) -> Span:
    """Leave out the arguments of `Stack stack(limit)`."""
    has_arguments = variable.value is not None and variable.declarator.holds(variable.value)
    return variable.name if has_arguments else variable.declarator


def _type_of(variable: Variable) -> str:
    return (variable.specifiers.text.strip() + _declarator_of(variable).spelled_with(variable.name, "")).strip()


def _initialiser(variable: Variable) -> str:
    if variable.value is None:
        return ""
    given = variable.value.text
    names_no_type = variable.is_called or (given.startswith("{") and not variable.extents)
    if names_no_type and variable.type:
        given = variable.type.text + given
    return f"{{{given}}}"


def _redeclared(program: Program, head: Head, variable: Variable, storage: str, referent: str) -> list[Edit]:
    statement = variable.statement
    declarator = _declarator_of(variable)
    name = variable.name.text
    reference = declarator.spelled_with(variable.name, f"(&{name})" if variable.extents else f"&{name}")
    gap = f"\n{statement.indent}"
    if _runs_only_on_device(program, head):
        return [
            statement.prefixed(storage + gap)._replace(stands_alone=True),
            Edit(statement.path, declarator.start, (variable.value or declarator).end, f"{reference} = {referent}"),
        ]
    file = program.files[statement.path]
    rest = file.uncommented[statement.end :].partition("\n")[0].rstrip("\r")
    start = statement.start - len(statement.indent)
    end = statement.end + len(rest)
    has_own_lines = statement.opens_line and not rest.strip() and b"/*" not in file.content[statement.end : end]
    if not variable.is_alone or not has_own_lines:
        return []
    on_device = f"{storage}{gap}{variable.specifiers.text}{reference} = {referent};"
    return [
        Edit(statement.path, start, start, f"#ifdef __CUDA_ARCH__{gap}{on_device}\n#else\n"),
        Edit(statement.path, end, end, "\n#endif"),
    ]


def _runs_only_on_device(program: Program, head: Head) -> bool:
    is_device = head.says("__device__") and not head.says("__host__")
    return head.is_kernel or (is_device and not program.macros.varies(head.specifiers.text))
