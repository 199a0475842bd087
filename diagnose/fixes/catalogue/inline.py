"""An inlined call needs no stack."""

import re
from collections.abc import Iterator
from pathlib import Path

from diagnose.fixes import editing
from diagnose.fixes.fix import Fix, Situation, SourceFix
from diagnose.fixes.patches import Edit
from diagnose.model.reasons.record import Remedy
from diagnose.source.cuda.outline import CudaOutline

_NOT_INLINED = re.compile(r"__noinline__|__attribute__\s*\(\(\s*noinline\s*\)\)")
_ENDS_OTHER_CODE = re.compile(r"[;}]\s*$|^\s*(#|//)")


class Inline(SourceFix):
    name = "inline"
    remedy = Remedy.INLINE

    def applies(self, situation: Situation) -> bool:
        evidence = situation.evidence
        is_a_call = situation.finding.cause == "call" or evidence.callee is not None
        return is_a_call and not evidence.through_pointer and not evidence.calls_helper

    def says(self, situation: Situation) -> str:
        price = "the code grows with each call site"
        return f"mark {situation.callee} `__forceinline__`, with its definition in view; {price}"

    def edits(self, situation: Situation) -> Iterator[list[Edit]]:
        location = situation.evidence.callee_definition
        if location and (outline := editing.outline_at(location)):
            heading = [(location.line, outline.file.line(location.line)[: (location.column or 1) - 1])]
            if not _ENDS_OTHER_CODE.search(above := outline.file.line(location.line - 1)):
                heading.append((location.line - 1, above))
            if edit := _in_place_of_noinline(outline, heading) or _added(outline.file.path, heading):
                yield [edit]


def _in_place_of_noinline(outline: CudaOutline, heading: list[tuple[int, str]]) -> Edit | None:
    macros = {name: body for name, body in outline.macros.items() if _NOT_INLINED.search(body)}
    spelled = re.compile("|".join([_NOT_INLINED.pattern, *(rf"\b{name}\b" for name in macros)]))
    for line, text in heading:
        if match := spelled.search(text):
            forced = _NOT_INLINED.sub("__forceinline__", macros.get(match[0], match[0]))
            return Edit(outline.file.path, line, *match.span(), forced)
    return None


def _added(path: Path, heading: list[tuple[int, str]]) -> Edit | None:
    for line, text in heading:
        if match := re.search(r"\binline\b", text):
            return Edit(path, line, *match.span(), "__forceinline__")
        if "inline" not in text and (column := text.find("__device__")) >= 0:
            return Edit(path, line, column, column, "__forceinline__ ")
    return None


class CallDirectly(Fix):
    name = "call-directly"
    remedy = Remedy.INLINE

    def applies(self, situation: Situation) -> bool:
        return situation.evidence.through_pointer and not situation.evidence.calls_helper

    def says(self, situation: Situation) -> str:
        return f"call {situation.callee} directly, by a `switch` or a template argument, so that it can be inlined"


class CompilerHelper(Fix):
    name = "compiler-helper"
    remedy = Remedy.INLINE

    def applies(self, situation: Situation) -> bool:
        return situation.evidence.calls_helper

    def says(self, situation: Situation) -> str:
        return "this is a compiler helper; it needs a frame only under -rdc, recursion or calls through pointers"
