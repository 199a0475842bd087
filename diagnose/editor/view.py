"""What the inspections say of the files in the editor, in the protocol's terms."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types
from pygls import uris
from pygls.workspace import TextDocument, Workspace

from diagnose.editor.buffers import Buffer
from diagnose.editor.messages import Inspection, KernelFigures, Mark
from diagnose.model.evidence import Location
from diagnose.source import files

SOURCE = "why-local"
_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "information": types.DiagnosticSeverity.Information,
}
_MOST_BUILDS_LISTED = 20


def path_of(uri: str) -> Path | None:
    """Return the real path, so that a file is one file by whichever link it was opened."""
    path = uris.to_fs_path(uri)
    return Path(path).resolve() if path else None


class Found(NamedTuple):
    mark: Mark
    inspection: Inspection


class View:
    """It holds for one moment: an edit or a new inspection needs a new view."""

    def __init__(self, inspections: Sequence[Inspection], workspace: Workspace) -> None:
        self._inspections = inspections
        self._codec = workspace.position_codec
        self._open: dict[Path | None, TextDocument] = {path_of(d.uri): d for d in workspace.text_documents.values()}
        self._buffers: dict[tuple[Path, str], Buffer] = {}

    def buffer(self, path: Path, inspection: Inspection) -> Buffer:
        compiled = inspection.texts.get(path, "")
        if (path, compiled) not in self._buffers:
            if document := self._open.get(path):
                buffer = Buffer(document.uri, document.source, compiled, self._codec)
            else:
                file = files.read(path)
                buffer = Buffer(path.as_uri(), file.text if file else "", compiled, self._codec)
            self._buffers[path, compiled] = buffer
        return self._buffers[path, compiled]

    def marks(self) -> list[Found]:
        """Return each mark once, from a run that proved a fix for it if there is one."""
        found: dict[object, Found] = {}
        for inspection in self._inspections:
            for mark in inspection.marks:
                if mark.key not in found or (mark.fixes and not found[mark.key].mark.fixes):
                    found[mark.key] = Found(mark, inspection)
        return list(found.values())

    def marks_on(self, path: Path, lines: range) -> Iterator[Found]:
        """Yield the marks that blame one of these lines, or have a related place on one."""
        for mark, inspection in self.marks():
            places = [mark.location, *(location for location, _ in mark.related)]
            here = [place for place in places if Path(place.file) == path]
            if any(self.buffer(path, inspection).line_now(place) in lines for place in here):
                yield Found(mark, inspection)

    def located(self, location: Location, inspection: Inspection) -> types.Location | None:
        buffer = self.buffer(Path(location.file), inspection)
        span = buffer.range_of(location)
        return types.Location(buffer.uri, span) if span else None

    def diagnostic(self, found: Found) -> types.Diagnostic | None:
        mark, inspection = found
        place = self.located(mark.location, inspection)
        if not place or mark.level == "allowed":
            return None
        related = [
            types.DiagnosticRelatedInformation(other, text)
            for location, text in mark.related
            if (other := self.located(location, inspection))
        ]
        return types.Diagnostic(
            range=place.range,
            message=mark.message,
            severity=_SEVERITIES[mark.level],
            code=mark.code,
            source=SOURCE,
            related_information=related,
        )

    def diagnostics(self) -> dict[str, list[types.Diagnostic]]:
        """Return the diagnostics of each URI. An open file that has none is there too."""
        by_uri: dict[str, list[types.Diagnostic]] = {document.uri: [] for document in self._open.values()}
        for found in self.marks():
            if diagnostic := self.diagnostic(found):
                uri = self.buffer(Path(found.mark.location.file), found.inspection).uri
                by_uri.setdefault(uri, []).append(diagnostic)
        return by_uri

    def hover(self, path: Path, line: int) -> types.Hover | None:
        texts = [mark.hover for mark, _ in self.marks_on(path, range(line, line + 1)) if mark.hover]
        if not texts:
            return None
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, "\n\n---\n\n".join(texts)))

    def inlay_hints(self, path: Path, lines: range) -> list[types.InlayHint]:
        builds: dict[int, dict[str, KernelFigures]] = defaultdict(dict)  # by line and name
        buffers: dict[int, Buffer] = {}
        for inspection in self._inspections:
            for kernel in (kernel for kernel in inspection.kernels if Path(kernel.location.file) == path):
                buffer = self.buffer(path, inspection)
                line = buffer.line_now(kernel.location)
                if line is not None and line in lines:
                    builds[line][kernel.name] = kernel
                    buffers[line] = buffer
        return [_hint(buffers[line], line, builds[line].values()) for line in sorted(builds)]


def _hint(buffer: Buffer, line: int, builds: Iterable[KernelFigures]) -> types.InlayHint:
    """One line may stand for many template instances and architectures."""
    ranked = sorted(builds, key=lambda build: build.weight, reverse=True)
    label = ranked[0].figures
    if len(ranked) > 1:
        label += f" (the worst of {len(ranked)})"
    if not buffer.is_as_compiled:
        label += ", before the edit"
    tooltip = "\n".join(f"{build.name}: {build.figures}" for build in ranked[:_MOST_BUILDS_LISTED])
    return types.InlayHint(position=buffer.end_of(line), label=label, tooltip=tooltip, padding_left=True)
