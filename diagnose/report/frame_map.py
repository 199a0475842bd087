"""Who owns each byte of a function's frames."""

from collections.abc import Sequence
from typing import NamedTuple

from diagnose.model.finding import Finding, FrameRange
from diagnose.model.report import Function
from diagnose.report import headlines
from diagnose.report.page import CAUSE_LETTERS, CAUSE_STYLES, Page, Piece

_BAR_WIDTH = 48
_MOST_ROWS = 12
_MOST_RANGES = 3


class Owner(NamedTuple):
    finding: Finding | None  # None for padding
    letter: str
    label: str
    bytes: int
    ranges: str


class Part(NamedTuple):
    start: int
    end: int
    owner: int  # its place among the map's owners


class FrameMap(NamedTuple):
    title: str
    bytes: int
    parts: list[Part]
    owners: list[Owner]  # by their first byte, and padding last


def ranges(parts: Sequence[FrameRange]) -> str:
    shown = ", ".join(f"{part.start:#04x}..{part.end:#04x}" for part in parts[:_MOST_RANGES])
    return f"{shown}, …" if len(parts) > _MOST_RANGES else shown


def of(function: Function) -> list[FrameMap]:
    return [_map(function, frame) for frame in function.frames]


def _map(function: Function, frame: FrameRange) -> FrameMap:
    stretches = _stretches(function, frame)
    owned = _owned(function, frame)
    findings = {id(finding): finding for _, _, finding in owned}
    owners = [_owner(finding, frame, owned) for finding in findings.values()]
    numbers = {identity: number for number, identity in enumerate(findings)}
    parts = [Part(start, end, numbers[id(finding)] if finding else len(owners)) for start, end, finding in stretches]
    if padding := sum(end - start for start, end, finding in stretches if not finding):
        owners.append(Owner(None, ".", "padding", padding, ""))
    is_only_its_own = len(function.frames) == 1 and function.frame_bytes > 0
    return FrameMap("frame" if is_only_its_own else f"frame of {frame.frame}", frame.end, parts, owners)


def _owner(finding: Finding, frame: FrameRange, owned: list[tuple[int, int, Finding]]) -> Owner:
    own = [part for part in finding.frame_ranges if part.frame == frame.frame]
    label = f"{headlines.title(finding)} `{finding.variable}`" if finding.variable else headlines.title(finding)
    others = [(start, end) for start, end, other in owned if other is not finding]
    if any(part.start < end and start < part.end for part in own for start, end in others):
        label += ", in turn with others"
    return Owner(finding, CAUSE_LETTERS[finding.cause], label, sum(part.end - part.start for part in own), ranges(own))


def _owned(function: Function, frame: FrameRange) -> list[tuple[int, int, Finding]]:
    """Of the objects that take turns at some bytes, the largest comes first."""
    owned = [
        (part.start, part.end, finding)
        for finding in function.findings
        for part in finding.frame_ranges
        if part.frame == frame.frame
    ]
    return sorted(owned, key=lambda part: (part[0], -part[1]))


def _stretches(function: Function, frame: FrameRange) -> list[tuple[int, int, Finding | None]]:
    """Return every byte of a frame, in order, with the finding that it belongs to or None for padding."""
    stretches: list[tuple[int, int, Finding | None]] = []
    at = 0
    for start, end, finding in _owned(function, frame):
        if start > at:
            stretches.append((at, start, None))
        if end > at:
            stretches.append((max(at, start), end, finding))
            at = end
    if at < frame.end:
        stretches.append((at, frame.end, None))
    return stretches


def write(page: Page, function: Function) -> None:
    for frame in of(function):
        page.line((frame.title, "bold"), " [", *(_cells(frame, part) for part in frame.parts), f"] {frame.bytes} B")
        named = [owner for owner in frame.owners if owner.finding]
        for owner in named[:_MOST_ROWS]:
            key = (owner.letter, _style(owner))
            page.line("  ", key, f" {owner.bytes:>6} B  {owner.label}", (f"  {owner.ranges}", "dim"))
        if len(named) > _MOST_ROWS:
            page.line((f"    and {len(named) - _MOST_ROWS} more", "dim"))
        for padding in frame.owners[len(named) :]:
            page.line((f"  {padding.letter} {padding.bytes:>6} B  {padding.label}", "dim"))


def _cells(frame: FrameMap, part: Part) -> Piece:
    owner = frame.owners[part.owner]
    width = round(part.end * _BAR_WIDTH / frame.bytes) - round(part.start * _BAR_WIDTH / frame.bytes)
    return owner.letter * (max(1, width) if owner.finding else width), _style(owner)


def _style(owner: Owner) -> str:
    return CAUSE_STYLES[owner.finding.cause] if owner.finding else "dim"
