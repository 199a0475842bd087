"""Diagnostics and frame maps as the page's scripts take them."""

from typing import Any

from diagnose.model.evidence import Location
from diagnose.model.finding import Finding
from diagnose.model.report import Function
from diagnose.report import diagnostic, frame_map, groups, review
from diagnose.report.diagnostic import Label, Remark
from diagnose.report.frame_map import Owner
from diagnose.report.html.code_data import CodeData
from diagnose.report.page import CAUSE_LETTERS, visible

_MOST_QUOTED = 160  # characters before, in and after the marked code
_ID_LENGTH = 8


def of(finding: Finding, code: CodeData | None) -> dict[str, Any]:
    said = diagnostic.of(finding)
    return {
        "id": _identity(finding),
        "cause": said.cause,
        "letter": CAUSE_LETTERS[said.cause],
        "reason": said.reason,
        "name": _name(finding),
        "status": said.status,
        "title": said.title,
        "message": visible(said.message),
        "isMuted": said.is_muted,
        "labels": [_label(label, code) for label in said.labels],
        "instruction": said.instruction and visible(said.instruction),
        "remarks": [remark(each) for each in said.remarks],
        "blamed": code.blamed_instruction(finding) if code else None,
        "accesses": code.accesses(finding) if code else [],
    }


def _identity(finding: Finding) -> str:
    return finding.fingerprint[:_ID_LENGTH]


def _name(finding: Finding) -> str:
    return visible(finding.variable or finding.reason)


def _label(label: Label, code: CodeData | None) -> dict[str, Any]:
    at = label.location
    return {
        "file": visible(review.repository_path(at.file)),
        "line": at.line,
        "text": visible(label.text),
        "isPrimary": label.is_primary,
        "quote": _quote(at),
        "row": code.row_of(at) if code else None,
    }


def _quote(at: Location) -> list[str] | None:
    """Return the line in three parts, of which the second is marked."""
    if at.text is None or at.column is None or at.end_column is None:
        return None
    before = at.text[: at.column - 1].lstrip()
    marked = at.text[at.column - 1 : at.end_column - 1]
    after = at.text[at.end_column - 1 :].rstrip()
    parts = (before[-_MOST_QUOTED:], marked[:_MOST_QUOTED], after[:_MOST_QUOTED])
    return [visible(part.expandtabs(4)) for part in parts]


def remark(said: Remark) -> dict[str, Any]:
    data: dict[str, Any] = {"kind": said.kind, "text": visible(said.text)}
    if said.result:
        data |= {"result": visible(said.result), "isVerified": said.is_verified}
    if said.patch:
        data |= {"diff": [visible(line) for line in said.diff], "patch": said.patch}
    return data


def frames(function: Function) -> list[dict[str, Any]]:
    return [
        {
            "title": visible(f"{frame.title}, {frame.bytes:,} B"),
            "parts": frame.parts,
            "owners": [_owner(owner) for owner in frame.owners],
        }
        for frame in frame_map.of(function)
    ]


def _owner(owner: Owner) -> dict[str, Any]:
    data = {"letter": owner.letter, "label": visible(owner.label), "bytes": owner.bytes, "ranges": owner.ranges}
    if owner.finding and groups.is_shown(owner.finding):
        return {**data, "cause": owner.finding.cause, "name": _name(owner.finding), "finding": _identity(owner.finding)}
    if owner.finding:
        return {**data, "cause": "known", "label": f"{data['label']} (in the baseline)"}
    return {**data, "cause": "padding"}
