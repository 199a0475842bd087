"""The lessons of the reasons and questions.toml, for a terminal and as Markdown."""

import functools
import textwrap
import tomllib
from collections.abc import Iterator
from pathlib import Path

from diagnose.model import reasons
from diagnose.model.reasons.abi import ASSERT
from diagnose.model.reasons.record import Reason, Remedy, Sample
from diagnose.model.reasons.spill import HARDWARE_LIMIT, LAUNCH_BOUNDS, WARP_ROLE_BUDGET
from diagnose.model.terms import Terms
from diagnose.report import speech
from diagnose.report.page import CAUSE_STYLES, Page
from diagnose.source import languages
from diagnose.source.language import Language
from diagnose.toolchain import shipped

_WIDTH = 100
_LONGEST_EXAMPLE = 22  # lines, so that a lesson fits one screen
_SIGN_AFTER = {"#ifdef FIXED": "+", "#ifndef FIXED": "-", "#else": "-", "#endif": " "}


def _example(sample: Sample) -> list[str]:
    """Return the sample as a diff from the code as written to its cure."""
    lines: list[str] = []
    sign = " "
    for line in (shipped.SAMPLES / sample.file).read_text(encoding="utf-8").splitlines():
        if line in _SIGN_AFTER:
            sign = _SIGN_AFTER[line]
        elif sign == "-":  # what is removed reads first
            lines.insert(next((i + 1 for i in reversed(range(len(lines))) if lines[i][0] != "+"), 0), f"- {line}")
        else:
            lines.append(f"{sign} {line}")
    return lines if len(lines) <= _LONGEST_EXAMPLE else [*lines[: _LONGEST_EXAMPLE - 1], "  ..."]


@functools.cache
def questions() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("questions.toml").read_text(encoding="utf-8"))


def topics() -> list[str]:
    return [*reasons.CAUSES, *reasons.BY_NAME, *questions()]


def _wrapped(page: Page, text: str, lead: str = "") -> None:
    first, *rest = textwrap.wrap(lead + text, _WIDTH, break_on_hyphens=False)
    page.line((lead, "bold"), first[len(lead) :])
    for line in rest:
        page.line(line)


def _index(page: Page, only: str | None = None) -> None:
    for cause, meaning in reasons.CAUSES.items():
        if only in (None, cause):
            page.line((cause, f"bold {CAUSE_STYLES[cause]}"), f": {meaning}")
            for reason in reasons.of_cause(cause):
                page.line(f"  {reason.name:<25} ", (reason.lesson.title, "dim"))


def _cures(reason: Reason, language: Language) -> list[str]:
    """Return a language's own ways out of a reason, in the order of its remedies."""
    terms = language.terms
    knob = {LAUNCH_BOUNDS: terms.bounds, WARP_ROLE_BUDGET: terms.role_budget}.get(reason, terms.register_cap)
    by_terms = {
        Remedy.MORE_REGISTERS: f"allow more registers by `{knob}`" if knob and _has_a_limit(reason) else None,
        Remedy.FEWER_VALUES: terms.less_live,
        Remedy.DROP_CHECKS: None if reason.cause == "spill" else f"build without {_checks(reason, terms)}",
        Remedy.CHEAPER_MATH: terms.cheaper_math,
    }
    cures = []
    for remedy in reason.remedies:
        cures.append(by_terms.get(remedy))
        cures += [way.said_of("the array") for way in language.ways if way.remedy is remedy and way.teaches(reason)]
    return [cure for cure in dict.fromkeys(cures) if cure]


def _has_a_limit(reason: Reason) -> bool:
    return reason.cause == "spill" and reason is not HARDWARE_LIMIT


def _checks(reason: Reason, terms: Terms) -> str:
    return terms.asserts if reason is ASSERT else terms.prints


def explain(topic: str | None, language: str = speech.CUDA) -> Page:
    page = Page()
    if reason := reasons.BY_NAME.get(topic or ""):
        found = speech.lesson_of(reason, language)
        page.line((f"{reason.cause}[{topic}]", f"bold {CAUSE_STYLES[reason.cause]}"), (f": {found.title}", "bold"))
        for heading, text in found.paragraphs:
            page.gap()
            _wrapped(page, text, f"{heading}: ")
        page.gap()
        if language == speech.CUDA:
            page.line(("Before (-) and after (+)", "bold"), (f"  {shipped.SAMPLES / found.sample.file}", "dim"))
            for line in _example(found.sample):
                page.line((line, {"+": "green", "-": "red"}.get(line[0], "")))
        else:
            for cure in _cures(reason, languages.BY_NAME[language]):
                _wrapped(page, cure, "help: ")
            page.trim()
    elif topic in questions():
        page.line((questions()[topic]["title"], "bold"))
        for paragraph in questions()[topic]["answer"].split("\n\n"):
            page.gap()
            _wrapped(page, paragraph)
    elif topic:
        _index(page, topic)
    else:
        _index(page)
        page.line(("questions", "bold"))
        for name, question in questions().items():
            page.line(f"  {name:<25} ", (question["title"], "dim"))
        page.gap()
        page.line("Read one with `why-local explain NAME`.")
    return page


def markdown(reason: Reason, language: str = speech.CUDA) -> str:
    found = speech.lesson_of(reason, language)
    paragraphs = [f"**{heading}:** {text}" for heading, text in found.paragraphs]
    if language == speech.CUDA:
        cure = ["```diff", *_example(found.sample), "```"]
    else:
        cure = [f"- {cure}" for cure in _cures(reason, languages.BY_NAME[language])]
    return "\n\n".join([f"{found.title}.", *paragraphs, "\n".join(cure)])


def _manual_parts() -> Iterator[str]:
    yield "# Causes and reasons"
    yield "<!-- Written by `why-local explain --format markdown` from diagnose/model/reasons. -->"
    yield "Every finding has a cause and a reason. Each example is a file in `samples/`; `-DFIXED` builds its cure."
    for cause, meaning in reasons.CAUSES.items():
        yield from (f"## {cause}", meaning)
        for reason in reasons.of_cause(cause):
            yield from (f"### {reason.name}", markdown(reason))
    yield "## Questions"
    for question in questions().values():
        yield from (f"### {question['title']}", question["answer"])


def manual() -> str:
    return "\n\n".join(_manual_parts()) + "\n"
