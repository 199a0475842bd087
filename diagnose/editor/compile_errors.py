"""Why a source file could not be diagnosed, on the line that the compiler names."""

import re
from collections.abc import Iterator
from pathlib import Path

from diagnose.binary.cubin import Cubin
from diagnose.editor.messages import Mark, with_real_path
from diagnose.engine.pipeline import Run
from diagnose.inputs.unit import Unit
from diagnose.model.errors import DiagnoseError
from diagnose.model.evidence import Location
from diagnose.report.page import visible
from diagnose.source import files

# nvcc and NVRTC write `a.cu(3): error: …`; the preprocessor and clang write `a.cu:3:10: fatal error: …`.
_PLACED = re.compile(r": (?P<file>[^:]+?)(?:\((?P<line>\d+)\)|:(?P<other_line>\d+)(?::\d+)?): (?P<text>.*)")


def of(run: Run, source: Path) -> Iterator[Mark]:
    for module in run.report.modules:
        unit = run.code_of(module).unit
        if module.skipped and not _has_no_device_code(unit, source):
            yield from _marks(module.skipped, source, unit.build.directory if unit.build else source.parent)


def _has_no_device_code(unit: Unit, source: Path) -> bool:
    """That fails a gate, but in an editor it is a file of host code, or one just begun."""
    try:
        data = unit.load()
        return isinstance(data, bytes) and not Cubin(data).functions
    except (DiagnoseError, OSError):
        file = files.read(source)
        return file is not None and not file.text.strip()


def _marks(problem: str, source: Path, compiled_in: Path) -> Iterator[Mark]:
    """The file that was compiled gets the error too, if its line is in another."""
    top = Location(str(source), 1)
    match = _PLACED.search(problem)
    if not match or not files.read(compiled_in / match["file"]):
        yield Mark(top, "error", visible(problem))
        return
    place = with_real_path(Location(str(compiled_in / match["file"]), int(match["line"] or match["other_line"])))
    text = visible(match["text"].removeprefix("error: "))
    yield Mark(place, "error", text)
    if place.file != top.file:
        yield Mark(top, "error", f"{visible(Path(place.file).name)} does not compile: {text}", related=[(place, text)])
