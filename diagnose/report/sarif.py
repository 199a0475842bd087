"""SARIF 2.1.0, with what GitHub code scanning requires."""

import itertools
import json
import os
import re
import urllib.parse
from typing import Any

import diagnose
from diagnose.model.evidence import Location
from diagnose.model.reasons.record import Reason
from diagnose.model.report import Report
from diagnose.model.trial import Advice, Replacement
from diagnose.report import diagnostic, lessons, review, speech
from diagnose.report.page import visible

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def _message(text: str) -> dict[str, str]:
    # In a SARIF message, `[text](target)` is a link and `{0}` a placeholder.
    return {"text": re.sub(r"[\[\]\\]", r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")}


def _artifact(file: str) -> dict[str, str]:
    path = review.repository_path(file)
    uri = urllib.parse.quote(os.fsencode(path))
    return {"uri": f"file://{uri}"} if os.path.isabs(path) else {"uri": uri, "uriBaseId": "%SRCROOT%"}


def _place(at: Location) -> dict[str, Any]:
    columns = {"startColumn": at.column, "endColumn": at.end_column} if at.column else {}
    return {
        "physicalLocation": {
            "artifactLocation": _artifact(at.file),
            "region": {"startLine": at.line, "endLine": at.line, **columns},
        }
    }


def _rule(reason: Reason, language: str) -> dict[str, Any]:
    lesson = speech.lesson_of(reason, language)
    return {
        "id": f"{reason.cause}/{reason.name}",
        "name": reason.name.title().replace("-", ""),
        "shortDescription": {"text": lesson.title},
        "fullDescription": {"text": lesson.happens},
        "help": {
            "text": "\n\n".join(f"{h}: {text}" for h, text in lesson.paragraphs),
            "markdown": lessons.markdown(reason, language),
        },
        "defaultConfiguration": {"level": "warning"},
        "properties": {"tags": ["performance", "cuda"]},
    }


def _replacement(edit: Replacement) -> dict[str, Any]:
    region = {
        "startLine": edit.line,
        "startColumn": edit.column,
        "endLine": edit.end_line,
        "endColumn": edit.end_column,
    }
    return {"deletedRegion": region, "insertedContent": {"text": edit.text}}


def _fix(fix: Advice) -> dict[str, Any]:
    changes = [
        {"artifactLocation": _artifact(file), "replacements": list(map(_replacement, edits))}
        for file, edits in itertools.groupby(fix.edits, lambda edit: edit.file)
    ]
    return {"description": _message(visible(f"{fix.summary} [{fix.result}]")), "artifactChanges": changes}


def _result(comment: review.Comment, reasons: list[Reason]) -> dict[str, Any]:
    finding = comment.finding
    related = [(label.location, label.text) for label in diagnostic.related(finding)]
    related += [
        (place, "inlined from here")
        for place in finding.evidence.inline_chain
        if place.line and place.line != comment.location.line
    ]
    # A viewer applies a fix with one click, and has no way to say that it is unsafe.
    fixes = [_fix(fix) for fix in finding.fixes if fix.safe and not fix.doubt]
    return {
        **({"fixes": fixes} if fixes else {}),
        "ruleId": f"{finding.cause}/{finding.reason}",
        "ruleIndex": reasons.index(finding.record),
        "level": "note" if finding.harmless else "warning",
        "message": _message("\n".join([comment.message, *comment.details])),
        "locations": [_place(comment.location)],
        "relatedLocations": [
            {"id": i, **_place(at), "message": _message(text)} for i, (at, text) in enumerate(related, 1)
        ],
        # GitHub's upload action adds `primaryLocationLineHash`, and warns about any value that is not its own.
        "partialFingerprints": {"whyLocal/v1": comment.fingerprint},
    }


def render(report: Report) -> str:
    comments = review.comments(report)
    reasons = list(dict.fromkeys(comment.finding.record for comment in comments))
    problems = [{"level": "error", "message": _message(visible(problem))} for problem in report.problems]
    run = {
        "tool": {
            "driver": {
                "name": "why-local",
                "semanticVersion": diagnose.__version__,
                "rules": [_rule(r, speech.main_language(report)) for r in reasons],
            }
        },
        "invocations": [{"executionSuccessful": not problems, "toolExecutionNotifications": problems}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(comment, reasons) for comment in comments],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"
