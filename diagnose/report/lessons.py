"""The lessons in lessons.toml, for a terminal and as Markdown."""

import functools
import textwrap
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from diagnose.model import CAUSE_OF, REASONS
from diagnose.report.page import CAUSE_STYLES, Page
from diagnose.toolchain import architectures, shipped

_WIDTH = 100
_LONGEST_EXAMPLE = 22  # lines, so that a lesson fits one screen
_CAUSES = {
    "spill": "The register allocator ran out. The reason names the limit that binds.",
    "array": "A source-level object has to live in memory. More registers will not help.",
    "call": "A call that was not inlined needs the stack.",
    "abi": "The toolchain put it there.",
    "unknown": "The analysis stopped.",
}


class Lesson(NamedTuple):
    reason: str
    title: str
    happens: str
    recognise: str
    matters: str
    sample: str
    arch: str = architectures.DEFAULT
    threads: int = 256
    flags: list[str] | None = None
    fixed_flags: list[str] | None = None
    as_listing: bool = False  # the reason shows only in a listing of the sample

    @property
    def path(self) -> Path:
        return shipped.SAMPLES / self.sample

    def compiler_flags(self, *, fixed: bool) -> list[str]:
        own = self.fixed_flags if fixed and self.fixed_flags is not None else self.flags
        return [*(own or ()), *["-DFIXED"] * fixed]

    @property
    def paragraphs(self) -> list[tuple[str, str]]:
        return [("What happens", self.happens), ("In SASS", self.recognise), ("Does it matter", self.matters)]

    def example(self) -> list[str]:
        """Return the sample as a diff from the code as written to its cure."""
        lines, sign = list[str](), " "
        for line in self.path.read_text(encoding="utf-8").splitlines():
            if line in ("#ifdef FIXED", "#ifndef FIXED", "#else", "#endif"):
                sign = {"#ifdef FIXED": "+", "#ifndef FIXED": "-", "#else": "-"}.get(line, " ")
            elif sign == "-":  # what is removed reads first
                lines.insert(next((i + 1 for i in reversed(range(len(lines))) if lines[i][0] != "+"), 0), f"- {line}")
            else:
                lines.append(f"{sign} {line}")
        return lines if len(lines) <= _LONGEST_EXAMPLE else [*lines[: _LONGEST_EXAMPLE - 1], "  ..."]


@functools.cache
def _text() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("lessons.toml").read_text(encoding="utf-8"))


def lesson(reason: str) -> Lesson:
    return Lesson(reason, **_text()["reasons"][reason])


def questions() -> dict[str, dict[str, str]]:
    return dict(_text()["questions"])


def topics() -> list[str]:
    return [*REASONS, *CAUSE_OF, *questions()]


def _wrapped(page: Page, text: str, lead: str = "") -> None:
    first, *rest = textwrap.wrap(lead + text, _WIDTH, break_on_hyphens=False)
    page.line((lead, "bold"), first[len(lead) :])
    for line in rest:
        page.line(line)


def _index(page: Page, causes: list[str]) -> None:
    for cause in causes:
        page.line((cause, f"bold {CAUSE_STYLES[cause]}"), f": {_CAUSES[cause]}")
        for reason in REASONS[cause]:
            page.line(f"  {reason:<25} ", (lesson(reason).title, "dim"))


def explain(topic: str | None) -> Page:
    page = Page()
    if topic in CAUSE_OF:
        found = lesson(topic)
        page.line(
            (f"{CAUSE_OF[topic]}[{topic}]", f"bold {CAUSE_STYLES[CAUSE_OF[topic]]}"), (f": {found.title}", "bold")
        )
        for heading, text in found.paragraphs:
            page.gap()
            _wrapped(page, text, f"{heading}: ")
        page.gap()
        page.line(("Before (-) and after (+)", "bold"), (f"  {found.path}", "dim"))
        for line in found.example():
            page.line((line, {"+": "green", "-": "red"}.get(line[0], "")))
    elif topic in questions():
        page.line((questions()[topic]["title"], "bold"))
        for paragraph in questions()[topic]["answer"].split("\n\n"):
            page.gap()
            _wrapped(page, paragraph)
    elif topic:
        _index(page, [topic])
    else:
        _index(page, list(REASONS))
        page.line(("questions", "bold"))
        for name, question in questions().items():
            page.line(f"  {name:<25} ", (question["title"], "dim"))
        page.gap()
        page.line("Read one with `why-local explain NAME`.")
    return page


def markdown(reason: str) -> str:
    found = lesson(reason)
    paragraphs = [f"**{heading}:** {text}" for heading, text in found.paragraphs]
    return "\n\n".join([f"{found.title}.", *paragraphs, "\n".join(["```diff", *found.example(), "```"])])


def _manual_parts() -> Iterator[str]:
    yield "# Causes and reasons"
    yield "<!-- Written by `why-local explain --format markdown` from diagnose/report/lessons.toml. -->"
    yield "Every finding has a cause and a reason. Each example is a file in `samples/`; `-DFIXED` builds its cure."
    for cause, reasons in REASONS.items():
        yield from (f"## {cause}", _CAUSES[cause])
        for reason in reasons:
            yield from (f"### {reason}", markdown(reason))
    yield "## Questions"
    for question in questions().values():
        yield from (f"### {question['title']}", question["answer"])


def manual() -> str:
    return "\n\n".join(_manual_parts()) + "\n"
