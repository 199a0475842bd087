"""A diagnostic and its lesson as Markdown, for an editor's hover."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from diagnose.model.reasons.record import Lesson
from diagnose.report import autotuning
from diagnose.report.diagnostic import Diagnostic, Label, Remark
from diagnose.report.page import Page, visible

_CODE = re.compile(r"`[^`]+`")
_WORD = re.compile(r"(?:`[^`]+`|\S)+")
_MARKUP = re.compile(r"[\\`<*\[\]]|\b_")
_WIDEST_LINE = 100


def markdown(said: Diagnostic, table: autotuning.Table | None, lesson: Lesson) -> str:
    blocks = [f"**{_prose(said.status + said.title)}**: {_prose(said.message)}"]
    for label in said.labels:
        blocks += _label(label)
    for remark in said.remarks:
        blocks += _remark(remark)
    if table:
        page = Page()
        autotuning.write(page, table)
        blocks.append(_fenced("text", page.plain().splitlines()))
    blocks.append(f"### {_prose(lesson.title)}")
    blocks += [f"**{title}:** {_prose(text)}" for title, text in lesson.paragraphs]
    return "\n\n".join(blocks)


def _label(label: Label) -> Iterator[str]:
    at = label.location
    place = f"{Path(at.file).name}:{at.line}"
    yield _prose(f"{place}: {label.text}" if label.text else place)
    if at.text and not label.is_primary:  # the reader is looking at the blamed line
        yield _fenced("cuda", [at.text.strip()[:_WIDEST_LINE]])


def _remark(remark: Remark) -> Iterator[str]:
    result = f" ({remark.result})" if remark.result else ""
    yield f"**{remark.kind}:** {_prose(remark.text + result)}"
    if remark.diff:
        yield _fenced("diff", remark.diff)


def _prose(text: str) -> str:
    """Keep the wording's `code`, and let nothing else in a name or a path act as markup."""
    return _WORD.sub(_quoted_if_markup, visible(text))


def _quoted_if_markup(match: re.Match[str]) -> str:
    """An escape would not do: a terminal editor shows the backslash, and without one hides the brackets of `a[4]`."""
    word = match[0].rstrip(",:;.")
    punctuation = match[0].removeprefix(word)
    if not _MARKUP.search(_CODE.sub("code", word)):
        return match[0]
    bare = word.replace("`", "")
    return f"`{bare}`{punctuation}" if bare else punctuation


def _fenced(language: str, lines: Sequence[str]) -> str:
    body = "\n".join(visible(line.expandtabs(4)) for line in lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"
