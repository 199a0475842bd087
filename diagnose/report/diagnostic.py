"""What is said of a finding, a function or a whole report, in no particular format.

The text, the page and the editor's hover each only lay this out, so whatever is added here shows in all three.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from diagnose.model.evidence import Location
from diagnose.model.finding import Finding
from diagnose.model.phrases import count
from diagnose.model.reasons.record import Cause
from diagnose.model.report import Function, Module, Report
from diagnose.model.trial import Advice
from diagnose.report import captions, frame_map, groups, headlines, hunks, speech, summary

_DEFAULT_STACK_LIMIT = 1024  # the driver reserves this much for every context anyway
_LONGEST_INSTRUCTION = 100
_MOST_DIFF_LINES = 16
_MOST_SITES = 5  # a note lists the lines of the rest


class Label(NamedTuple):
    """A place in the source, and what it has to do with the finding."""

    location: Location
    text: str
    is_primary: bool = False


@dataclass(frozen=True)
class Remark:
    """A `note` gives evidence. Only a `help` proposes a change."""

    kind: Literal["note", "help"]
    text: str
    result: str | None = None  # what compiling the change showed
    is_verified: bool = False
    diff: Sequence[str] = ()  # the patch in a few lines, each opening with `-`, `+`, a space, or `@` for a place
    patch: str | None = None  # whole, for `git apply`


@dataclass(frozen=True)
class Diagnostic:
    cause: Cause
    reason: str
    lesson_command: str
    status: str  # such as "new: " or "allowed: "
    title: str
    message: str
    is_muted: bool  # harmless or allowed
    labels: Sequence[Label]  # in reading order: the blamed file first, and each file from the top
    instruction: str | None  # what is blamed, when no line is known
    remarks: Sequence[Remark]

    @property
    def primary(self) -> Label | None:
        return next((label for label in self.labels if label.is_primary), None)


def of(finding: Finding, extra_notes: Sequence[str] = ()) -> Diagnostic:
    notes = [Remark("note", note) for note in (*finding.notes, *extra_notes)]
    return Diagnostic(
        cause=finding.cause,
        reason=finding.reason,
        lesson_command=speech.explain_command(finding),
        status=status(finding),
        title=headlines.title(finding),
        message=finding.message,
        is_muted=finding.harmless or finding.allowed,
        labels=_labels(finding),
        instruction=None if finding.location else _instruction(finding),
        remarks=[*notes, *map(_help, finding.fixes)],
    )


def status(finding: Finding) -> str:
    """Return what goes before a headline to say how it stands against a baseline or an allow comment."""
    words = f"{finding.change}: " if finding.change in ("new", "grew") else ""
    return f"{words}allowed: " if finding.allowed else words


def related(finding: Finding, most_sites: int | None = _MOST_SITES) -> list[Label]:
    """Return the places that explain a finding, besides the blamed one."""
    evidence = finding.evidence
    labels = []
    if evidence.declaration:
        facts = [evidence.type, captions.size_of(finding), f"frame {frame_map.ranges(finding.frame_ranges)}"]
        labels.append(Label(evidence.declaration, ", ".join(fact for fact in facts if fact)))
    labels += [Label(site, captions.site_label(site)) for site in finding.sites[1:most_sites]]
    if evidence.pressure and evidence.pressure.set_at:
        labels.append(Label(evidence.pressure.set_at, f"allows {evidence.pressure.limit} registers a thread"))
    if evidence.pressure and evidence.pressure.unrolled_loop:
        labels.append(Label(evidence.pressure.unrolled_loop, "unrolled, so several passes can be alive at once"))
    return labels


def _labels(finding: Finding) -> list[Label]:
    blamed = finding.location
    if not blamed:
        return []

    def reading_order(label: Label) -> tuple[bool, str, int]:
        return label.location.file != blamed.file, label.location.file, label.location.line

    return sorted([*related(finding), Label(blamed, captions.label(finding), is_primary=True)], key=reading_order)


def _instruction(finding: Finding) -> str | None:
    evidence = finding.evidence
    if evidence.address is None:
        return None
    return f"/*{evidence.address:04x}*/ {(evidence.instruction or '')[:_LONGEST_INSTRUCTION]}"


def _help(fix: Advice) -> Remark:
    patch = fix.patch if fix.verified else None
    return Remark("help", fix.summary, fix.result, bool(fix.verified), _changed_lines(patch or ""), patch)


def _changed_lines(patch: str) -> list[str]:
    """Return a unified diff without its context, each stretch of changes under the place where it starts."""
    lines: list[str] = []
    # A helper that the fix adds comes last, or it would crowd out the lines that use it.
    for stretch in sorted(hunks.stretches(patch), key=lambda one: len(one.added) > _MOST_DIFF_LINES // 2):
        lines.append(f"@ {stretch.file.rpartition('/')[2]}:{stretch.line}")
        lines += [f"- {line.expandtabs(4)}" for line in stretch.removed]
        lines += [f"+ {line.expandtabs(4)}" for line in stretch.added]
    if len(lines) > _MOST_DIFF_LINES:
        return [*lines[: _MOST_DIFF_LINES - 1], f"@ and {len(lines) - _MOST_DIFF_LINES + 1} more lines"]
    return lines


def heading(module: Module, function: Function) -> str:
    return f"{groups.short_name(module, function)} ({module.arch or 'unknown architecture'})"


def vitals(function: Function) -> str:
    accesses = sum(not access.is_shared for finding in function.findings for access in finding.accesses)
    parts = [
        f"{function.frame_bytes} B frame",
        f"{function.registers} registers",
        count(accesses, "local access", "local accesses"),
    ]
    if function.unbounded_stack:
        parts.append("unbounded stack")
    if function.spill_store_bytes or function.spill_load_bytes:
        parts.append(f"{function.spill_store_bytes} B spill stores, {function.spill_load_bytes} B spill loads")
    return ", ".join([*parts, count(len(function.findings), "cause")])


def on_function(module: Module, function: Function) -> list[Remark]:
    notes = list(function.notes)
    if (function.stack_bytes or function.frame_bytes) > _DEFAULT_STACK_LIMIT:
        notes.append(summary.reserved_memory(module, function))
    return [Remark("note", note) for note in notes]


def on_report(report: Report) -> list[Remark]:
    notes = dict.fromkeys(note for module in report.modules for note in module.notes)
    return [Remark("note", note) for note in notes]


def against_baseline(report: Report) -> str:
    """Say how many findings a baseline hides, or nothing if it hides none."""
    known = len({finding.fingerprint for finding in report.findings if finding.is_known})
    if not known:
        return ""
    words = f"{count(known, 'finding is', 'findings are')} in the baseline"
    return words if any(map(groups.is_shown, report.findings)) else f"nothing new; {words}"
