"""An index that depends on data can pick among elements whose own indices are constants."""

import re
from collections.abc import Iterator
from dataclasses import replace

from diagnose.fixes import attempt, editing
from diagnose.fixes.attempt import Attempt, Proviso
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.select_helpers import Helper, helper
from diagnose.fixes.worksite import Site, Worksite
from diagnose.model.reasons.record import Remedy
from diagnose.source.cuda.structure import arrays, heads, variables
from diagnose.source.cuda.structure.arrays import Array
from diagnose.source.cuda.structure.expressions import Usage
from diagnose.source.cuda.structure.spans import Edit
from diagnose.source.cuda.structure.subscripts import Assignment, Subscript
from diagnose.source.language import Language

_SELECTS_PER_STORE = 6  # that take as long as one store to local memory; docs/fixes.md has the timings
_WIDEST = 32  # elements; a longer chain is slow even when it runs seldom
_SHORT = 32  # bytes, up to which selects usually gain
_SHORT_CHAIN = 4  # elements: that takes no longer than a load, and reads well written out
_LARGEST = 512  # bytes
_WORD = 4
_FAR = "65537"  # an index that a narrow parameter would cut short
_COPIES = "its elements are copied, and copying this type runs code of its own"


class Selects(SourceFix):
    name = "selects"
    remedy = Remedy.CONSTANT_INDEX
    rank = 2

    def speaks(self, language: Language) -> bool:
        return not any(way.remedy is self.remedy for way in language.ways)  # which would say how to write it there

    def applies(self, situation: Situation) -> bool:
        return situation.finding.bytes <= _LARGEST

    def says(self, situation: Situation) -> str:
        is_short = situation.finding.bytes <= _SHORT
        odds = "time it" if is_short else "at this size that is often slower than the array"
        return f"replace the index with an unrolled chain of selects; {odds}"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        """Select where the index depends on data; then also where it is the counter of an open loop."""
        by_data = [_with_array(work, site) for site in work.sites if site.depends_on_data]
        by_counter = [_with_array(work, site) for site in work.sites if site.open_loops and not site.depends_on_data]
        for some in (by_data, by_data + by_counter) if self.applies(situation) else ():
            for forms in ((_chain, _by_helper), (_by_helper, _chain)):
                parts = {s: next(filter(None, (form(work, s) for form in forms)), None) for s in some}
                done = {subscript: part for subscript, part in parts.items() if part}
                if done:
                    words = f"select the element by constant indices on {editing.lines_of(s.span for s in done)}"
                    whole = attempt.joined(list(done.values()), words)
                    yield whole._replace(doubt=_doubt(work, list(done)))


def _with_array(work: Worksite, site: Site) -> Subscript:
    subscript = site.subscript
    if subscript.array or not site.is_shown or not subscript.is_base_pure:
        return subscript
    return replace(subscript, array=arrays.of_class(work.program, subscript.base))


def _doubt(work: Worksite, selecting: list[Subscript]) -> str | None:
    """Each indexed access becomes a select for every word of every element."""
    finding = work.finding
    lengths: dict[int, int] = {}
    for subscript in selecting:
        length = work.program.evaluate(subscript.array.length) if subscript.array else None
        lengths[subscript.span.line] = max(lengths.get(subscript.span.line, 0), length or finding.bytes // _WORD)
    indexed = [access for access in finding.accesses if access.indexed_runs]
    selects = sum(
        access.indexed_runs * max(1, access.bytes // _WORD) * lengths.get(access.line or 0, max(lengths.values()))
        for access in [access for access in indexed if access.line in lengths] or indexed
    )
    widest = max(lengths.values())
    if widest <= _SHORT_CHAIN or (widest <= _WIDEST and selects <= _SELECTS_PER_STORE * finding.cost):
        return None
    return f"choosing among {widest} elements costs more than the accesses that it saves"


def _chain(work: Worksite, subscript: Subscript) -> Attempt | None:
    """`(i == 0 ? a[0] : a[1])` is the same lvalue as `a[i]`, whatever is done with it."""
    array = subscript.array
    if not array or not array.length.isdigit() or int(array.length) > _SHORT_CHAIN:
        return None
    if not subscript.is_index_pure or subscript.usage in (Usage.WRITE, Usage.UPDATE):
        return None
    is_row = not array.is_innermost and subscript.whole == subscript.span
    if subscript.is_addressed or is_row:  # an address may be that of the end
        return None
    whole = subscript.whole if subscript.usage is Usage.READ else subscript.span
    *first, last = (whole.spelled_with(subscript.index, str(number)) for number in range(int(array.length)))
    index = editing.operand(subscript.index.text)
    chain = "".join(f"{index} == {number} ? {element} : " for number, element in enumerate(first))
    risk = _other_length(subscript, array)
    is_as_long = f"sizeof({subscript.base.text}) == {array.length} * sizeof({subscript.base.text}[0])"
    return Attempt(
        "",
        (whole.replaced(f"({chain}{last})"),),
        risk=None if work.has_one_length(subscript) else risk,
        provisos=(attempt.holds(is_as_long, subscript.index, risk),) if array.is_member else (),
    )


def _by_helper(work: Worksite, subscript: Subscript) -> Attempt | None:
    array, assignment = subscript.array, subscript.assignment
    if not array or not array.is_innermost or (subscript.root and "volatile" in subscript.root.words):
        return None
    pick, put = (helper(work.program, subscript.span, kind, array) for kind in ("pick", "put"))
    if not pick or not put:
        return None
    risk = None
    if subscript.usage is Usage.READ:
        edits = [pick.definition, *_call(subscript, pick), _closing(subscript, ")")]
    elif assignment and assignment.target == subscript.whole:
        edits = _writing(work, subscript, assignment, pick, put)
        if not work.is_threads_own(array):
            risk = f"every element of `{subscript.base.text}` is written back, a race if other threads share it"
    else:
        return None
    if array.viewed and (array.owner is None or array.owner.parameters or "->" in array.viewed.text):
        risk = _overrun(array)
    elif array.is_pointer and not array.viewed and not array.is_class and not work.has_one_length(subscript):
        risk = _other_length(subscript, array)
    if array.is_class and work.is_open_template(subscript.span):
        risk = f"another file may give `{subscript.base.text}` a type that is indexed in another way"
    elif array.is_class and _has_other_operators(work):
        risk = "in another build or on the host, `operator[]` may do more than index"
    return Attempt("", tuple(edits), risk=risk, provisos=tuple(_provisos(subscript, array))) if edits else None


def _call(subscript: Subscript, function: Helper) -> list[Edit]:
    """Only the brackets change, so that a subscript inside them can have edits of its own."""
    before, _, after = _elements(subscript).partition(subscript.base.text)
    return [
        subscript.base.prefixed(f"{function.callee}({before}"),
        subscript.base.gap_replaced(subscript.index, f"{after}, "),
    ]


def _elements(subscript: Subscript) -> str:
    is_class = subscript.array is not None and subscript.array.is_class
    return f"&{subscript.base.text}[0]" if is_class else subscript.base.text


def _closing(subscript: Subscript, text: str) -> Edit:
    return Edit(subscript.span.path, subscript.index.end, subscript.span.end, text)


def _writing(work: Worksite, subscript: Subscript, assignment: Assignment, pick: Helper, put: Helper) -> list[Edit]:
    """A call evaluates its arguments in any order, so the index and the value must not affect each other."""
    value, statement = assignment.value, assignment.statement
    stepped = re.fullmatch(r"(?:\+\+|--)?\s*(\w+)\s*(?:\+\+|--)?", subscript.index.text)
    is_apart = subscript.is_index_pure or (stepped and value and not re.search(rf"\b{stepped[1]}\b", value.text))
    if not subscript.is_base_pure:
        return []
    if value and assignment.operator == "=" and subscript.whole == subscript.span:
        if is_apart and (assignment.is_value_pure or variables.is_steady(work.program, subscript.index, statement)):
            return [
                put.definition,
                *_call(subscript, put),
                subscript.index.gap_replaced(value, ", "),
                value.suffixed(")"),
            ]
        return []
    if not subscript.is_index_pure or not assignment.is_value_pure:
        return []
    name = variables.unused_name(work.program, "element", statement)
    arguments = f"{_elements(subscript)}, {subscript.index.text}"
    gap = f"\n{statement.indent}{editing.indent_step(work.program, statement)}" if statement.opens_line else " "
    end = f"\n{statement.indent}" if statement.opens_line else " "
    return [
        pick.definition,
        put.definition,
        statement.prefixed(f"{{{gap}auto {name} = {pick.callee}({arguments});{gap}"),
        subscript.span.replaced(name),
        statement.suffixed(f"{gap}{put.callee}({arguments}, {name});{end}}}"),
    ]


def _has_other_operators(work: Worksite) -> bool:
    bodies = [head.body.text for head in heads.named(work.program, "operator[]") if head.body]
    return any("#" in body or work.program.macros.varies(body) for body in bodies)


def _other_length(subscript: Subscript, array: Array) -> str:
    return f"in another build or for another caller, `{subscript.base.text}` may not have {array.length} elements"


def _overrun(array: Array) -> str:
    return f"the index may run past `{array.viewed.text if array.viewed else ''}` into what follows it"


def _provisos(subscript: Subscript, array: Array) -> Iterator[Proviso]:
    at, root = subscript.index, subscript.root
    if array.is_class:
        base = subscript.base.text
        steps = [f"&{base}[{step}] == &{base}[0] + {step}" for step in ("1", array.length, _FAR)]
        is_plain = " && ".join([f"(const void*)&{base}[0] == (const void*)&{base}", *steps])
        yield attempt.folds(is_plain, at, f"`{base}` is not a plain row of its elements")
    if not (root and root.number_type):
        yield attempt.holds(f"__is_trivially_copyable(__typeof__(({subscript.base.text})[0]))", at, _COPIES)
    if subscript.whole != subscript.span and subscript.usage is Usage.READ:
        # An array cannot be cast to its own type. One that is a member of the copy would not outlive the statement.
        whole = subscript.whole.spelled_with(at, "0")
        yield attempt.holds(f"sizeof((__typeof__({whole}))({whole}))", at, f"`{subscript.whole.text}` may be an array")
    if array.viewed and array.owner:
        if array.first_member:
            offset = f"__builtin_offsetof(__typeof__({array.viewed.text}), {array.first_member})"
            yield attempt.holds(f"{offset} == 0", at, f"`{array.first_member}` is not the first member")
        owner, _, member = array.viewed.text.partition(".")
        if member:
            end = f"__builtin_offsetof(__typeof__({owner}), {member}) + sizeof({array.viewed.text})"
            yield attempt.holds(f"{end} == sizeof({owner})", at, _overrun(array))
