"""An inlined call needs no stack."""

import re
from collections.abc import Iterator

from diagnose.fixes import attempt
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.fix import Situation, SourceFix
from diagnose.fixes.worksite import Worksite
from diagnose.model.phrases import listed
from diagnose.model.reasons.record import Remedy
from diagnose.source.cuda.structure import heads
from diagnose.source.cuda.structure.heads import Head
from diagnose.source.cuda.structure.macros import WORD
from diagnose.source.cuda.structure.spans import Edit

_NOT_INLINED = re.compile(
    r"(?:__attribute__\s*\(\(\s*(?:__)?noinline(?:__)?\s*\)\)|\[\[gnu::noinline\]\]|__noinline__)"
)
_LONGEST_CHAIN = 40  # functions


class Inline(SourceFix):
    name = "inline"
    remedy = Remedy.INLINE

    def applies(self, situation: Situation) -> bool:
        evidence = situation.evidence
        is_a_call = situation.finding.cause == "call" or evidence.callee is not None
        is_barred = evidence.through_pointer or evidence.calls_helper or evidence.callee_kind is not None
        return is_a_call and not is_barred

    def says(self, situation: Situation) -> str:
        return f"mark {situation.callee} `__forceinline__`; the code grows with each call site"

    def attempts(self, situation: Situation, work: Worksite) -> Iterator[Attempt]:
        """Inline the callee; then what it calls that is marked not to be; then all that it calls."""
        callee = _definition(situation, work) if self.applies(situation) else None
        if callee is None or callee.is_kernel:
            return
        chain = _chain(work, callee)
        kept_out = [head for head in chain if _NOT_INLINED.search(head.spelled)]
        for some in ([callee], [callee, *kept_out], [callee, *chain]):
            wanted = [head for head in dict.fromkeys(some) if not head.says("__forceinline__")]
            shared = [head for head in wanted if work.is_callable_elsewhere(head)]
            forced = [head for head in wanted if head not in shared]
            freed = [head for head in shared if _NOT_INLINED.search(head.spelled)]
            yield _attempt(work, forced, freed)
        yield _attempt(work, [head for head in (callee, *kept_out) if not head.says("__forceinline__")], [])


def _definition(situation: Situation, work: Worksite) -> Head | None:
    evidence = situation.evidence
    if evidence.callee_definition:
        return heads.at(work.program, evidence.callee_definition.file, evidence.callee_definition.line)
    return work.definition_of(evidence.callee) if evidence.callee and evidence.callee_is_named else None


def _chain(work: Worksite, callee: Head) -> list[Head]:
    found = [callee]
    for head in found:
        called = heads.callees(work.program, head.body) if head.body and len(found) < _LONGEST_CHAIN else []
        found += [other for other in called if other not in found and other.says("__device__")]
    return [head for head in found[1:] if not head.says("virtual")]


def _attempt(work: Worksite, forced: list[Head], freed: list[Head]) -> Attempt:
    """A function that is only freed keeps its symbol, and the compiler may inline it or not."""
    words = []
    if forced:
        words.append(f"mark {_names(forced)} `__forceinline__`")
    if freed:
        words.append(f"drop `__noinline__` from {_names(freed)}")
    parts = [_changed(work, head, "__forceinline__") for head in forced] + [_changed(work, head, "") for head in freed]
    return attempt.joined(parts, " and ".join(words))


def _names(some: list[Head]) -> str:
    return listed([f"`{name}`" for name in dict.fromkeys(map(heads.short_name, some))])


def _changed(work: Worksite, head: Head, word: str) -> Attempt:
    name = heads.short_name(head)
    edits = [edit for other in heads.alike(work.program, head) for edit in _without_noinline(work, other, word)]
    if word and not any(head.specifiers.start <= edit.start < head.name.start for edit in edits):
        edits.append(_with_forceinline(work, head))
    risk = None
    if word and work.is_callable_elsewhere(head):
        risk = f"`{name}` loses its symbol, so another file that calls it no longer links"
    elif work.program.macros.varies(head.specifiers.text):
        risk = f"another build defines the macros on `{name}` otherwise, and may not know CUDA's keywords"
    return Attempt("", tuple(edits), risk=risk)


def _without_noinline(work: Worksite, head: Head, word: str) -> Iterator[Edit]:
    """A macro gives way to its expansion here, since its other uses must stay as they are."""
    file = work.program.files[head.name.path]
    for span in file.find(rf"{_NOT_INLINED.pattern}|{WORD.pattern}", head.specifiers):
        spelled = work.program.macros.expanded(span.text)
        if _NOT_INLINED.search(spelled):
            text = " ".join(_NOT_INLINED.sub(word, spelled).split())
            takes_blank = not text and file.code[span.end] == " "
            yield Edit(span.path, span.start, span.end + 1 if takes_blank else span.end, text)
            for inline in file.find(r"\b(?:inline|__inline__) ", head.specifiers) if word else ():
                yield inline.replaced("")


def _with_forceinline(work: Worksite, head: Head) -> Edit:
    file = work.program.files[head.name.path]
    for inline in file.find(r"\b(?:inline|__inline__)\b", head.specifiers):
        return inline.replaced("__forceinline__")
    if head.says("inline") or head.says("__inline__"):  # in a macro, and it cannot be said twice
        return head.specifiers.prefixed("__attribute__((always_inline)) ")
    return head.specifiers.prefixed("__forceinline__ ")
