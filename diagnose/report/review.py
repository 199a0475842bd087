"""Findings as comments on lines: for editors, GitHub annotations and GitLab code quality."""

import functools
import hashlib
import json
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from diagnose.model.evidence import Location
from diagnose.model.finding import Finding
from diagnose.model.report import Report
from diagnose.report import diagnostic, groups, headlines, speech
from diagnose.report.page import visible


class Comment(NamedTuple):
    finding: Finding
    location: Location  # the input itself when there is no line info
    message: str
    fingerprint: str

    @property
    def details(self) -> list[str]:
        fixes = [f"help: {fix.summary}" + (f" [{fix.result}]" if fix.result else "") for fix in self.finding.fixes]
        notes = [f"note: {note}" for note in self.finding.notes]
        return [visible(line) for line in (*notes, *fixes, f"more: {speech.explain_command(self.finding)}")]


def comments(report: Report) -> list[Comment]:
    found = []
    seen = Counter[str]()
    for group in groups.grouped(report, lambda finding: groups.is_shown(finding) and not finding.allowed):
        module, _, finding = group.worst
        spread = f" (the worst of {group.spread})" if group.spread else ""
        status = diagnostic.status(finding)
        # The smallest fingerprint stands for the group, whichever instance is the worst today.
        fingerprint = min(occurrence.finding.fingerprint for occurrence in group.occurrences)
        seen[fingerprint] += 1
        if seen[fingerprint] > 1:
            fingerprint = hashlib.sha256(f"{fingerprint}{seen[fingerprint]}".encode()).hexdigest()[: len(fingerprint)]
        location = finding.location if finding.location and finding.location.line else Location(module.input, 1)
        found.append(
            Comment(finding, location, visible(f"{status}{finding.message}, in `{group.kernel}`{spread}"), fingerprint)
        )
    return found


@functools.lru_cache(maxsize=8)
def _root(here: Path) -> Path:
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def repository_path(file: str) -> str:
    """Return a path from the root of the repository that we run in. One outside it stays absolute."""
    root = _root(Path.cwd())
    for path in (Path(os.path.abspath(file)), Path(os.path.realpath(file))):
        if path.is_relative_to(root):
            return path.relative_to(root).as_posix()
    return os.path.abspath(file)


def gcc(report: Report) -> str:
    lines = []
    for comment in comments(report):
        finding, at = comment.finding, comment.location
        level = "note" if finding.harmless else "warning"
        lines.append(f"{_gcc_place(at)}: {level}: {comment.message} [{headlines.title(finding)}]")
        lines += [f"{_gcc_place(label.location)}: note: {label.text}" for label in diagnostic.related(finding)]
        lines += [f"{_gcc_place(at)}: note: {fix.summary}" for fix in finding.fixes[:1] if not finding.harmless]
    return "".join(visible(line) + "\n" for line in lines)


def _gcc_place(at: Location) -> str:
    return f"{at.file}:{at.line}" + (f":{at.column}" if at.column else "")


def _workflow_data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _workflow_property(text: object) -> str:
    return visible(_workflow_data(str(text))).replace(":", "%3A").replace(",", "%2C")


def github(report: Report) -> str:
    lines = []
    for comment in comments(report):
        finding, at = comment.finding, comment.location
        properties = {
            "file": repository_path(at.file),
            "line": at.line,
            "col": at.column,
            "endColumn": at.end_column,
            "title": f"why-local {headlines.title(finding)}",
        }
        listed = ",".join(f"{name}={_workflow_property(value)}" for name, value in properties.items() if value)
        message = _workflow_data("\n".join([comment.message, *comment.details]))
        lines.append(f"::{'notice' if finding.harmless else 'warning'} {listed}::{message}\n")
    return "".join([*lines, *(f"::error title=why-local::{_workflow_data(visible(p))}\n" for p in report.problems)])


def gitlab(report: Report) -> str:
    issues = [
        {
            "description": comment.message,
            "check_name": headlines.title(comment.finding),
            "fingerprint": comment.fingerprint,
            "severity": "info" if comment.finding.harmless else "major" if comment.finding.evidence.loop else "minor",
            "categories": ["Performance"],
            "location": {"path": repository_path(comment.location.file), "lines": {"begin": comment.location.line}},
        }
        for comment in comments(report)
    ]
    return json.dumps(issues, indent=1) + "\n"
