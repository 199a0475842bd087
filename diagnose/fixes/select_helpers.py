"""The two functions that a patch adds to read and write an element by selects."""

from typing import Literal, NamedTuple

from diagnose.fixes import added_code
from diagnose.source.cuda.structure import heads
from diagnose.source.cuda.structure.arrays import Array
from diagnose.source.cuda.structure.macros import WORD
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Edit, Span

# nvcc folds `if (k == index) array[k] = value` back into an index, but not a loop that touches every element.
_TEXTS = {
    "pick": """\
// Reads array[index] by constant indices alone, so that the array can stay in registers.
template <int Size, class Item>
{space} const Item {name}(const Item{array}, int index) {{
\tItem value = array[0];
\tfor (int k = 1; k < Size; ++k) {{
\t\tconst Item element = array[k];
\t\tif (k == index) value = element;
\t}}
\treturn value;
}}

""",
    "put": """\
// Writes array[index] by constant indices alone, so that the array can stay in registers.
template <int Size, class Item, class Given>
{space} void {name}(Item{array}, int index, const Given& value) {{
\tfor (int k = 0; k < Size; ++k) {{
\t\tItem element = array[k];
\t\tif (k == index) element = value;
\t\tarray[k] = element;
\t}}
}}

""",
}
_OWN_NAMES = ("Size", "Item", "Given", "array", "index", "value", "element", "k")


class Helper(NamedTuple):
    callee: str
    definition: Edit


def helper(program: Program, user: Span, kind: Literal["pick", "put"], array: Array) -> Helper | None:
    """Return a helper for the code at `user`. It takes an array itself, or a pointer and a length for a view."""
    head = heads.around(program, user)
    if head is None:
        return None
    name = added_code.name_for(program, user, f"{kind}_among" if array.is_pointer else f"{kind}_element")
    text = _TEXTS[kind].format(
        space=_space(program, head), name=name, array="* array" if array.is_pointer else " (&array)[Size]"
    )
    definition = added_code.definition(program, user, text, _OWN_NAMES)
    if definition is None:
        return None
    length = f"({array.length})" if ">" in array.length else array.length
    return Helper(f"{name}<{length}>" if array.is_pointer else name, definition)


def _space(program: Program, head: heads.Head) -> str:
    """Where macros say `__device__`, a plain C++ compiler may read the file too."""
    for word in WORD.findall(head.specifiers.text):
        expansion = program.macros.expanded(word)
        if word in program.macros and "__device__" in expansion and "noinline" not in expansion:
            return str(word)
    return "__host__ __device__ __forceinline__"
