"""From the name of a format to what writes it. Each writer loads when it is asked for."""

from typing import TYPE_CHECKING

from diagnose.engine.pipeline import Run
from diagnose.model.lazy import LazyModule
from diagnose.report.page import Page

if TYPE_CHECKING:
    from diagnose.report import baseline, json_report, markdown, review, sarif, text
    from diagnose.report.html import document
else:
    baseline = LazyModule("diagnose.report.baseline")
    document = LazyModule("diagnose.report.html.document")
    json_report = LazyModule("diagnose.report.json_report")
    markdown = LazyModule("diagnose.report.markdown")
    review = LazyModule("diagnose.report.review")
    sarif = LazyModule("diagnose.report.sarif")
    text = LazyModule("diagnose.report.text")

FOR_REVIEW = ("gcc", "sarif", "github", "gitlab", "markdown")


def rendered(run: Run, form: str, *, verbose: bool = False, top: int | None = None) -> Page | str:
    """The run's report must be worded."""
    match form:
        case "json":
            return json_report.dumps(run.report)
        case "baseline":
            return baseline.dumps(run.report)
        case "html":
            return document.render(run, top)
        case "sarif":
            return sarif.render(run.report)
        case "markdown":
            return markdown.render(run.report, top)
        case "gcc":
            return review.gcc(run.report)
        case "github":
            return review.github(run.report)
        case "gitlab":
            return review.gitlab(run.report)
    return text.render(run.report, verbose=verbose, top=top)
