"""What several source fixes do alike."""

from pathlib import Path

from diagnose.fixes.patches import Edit
from diagnose.model.evidence import Location
from diagnose.source import files, sources
from diagnose.source.cuda import outline
from diagnose.source.cuda.outline import CudaOutline, DeclarationText


def outline_of(file: str) -> CudaOutline | None:
    """Return the outline of a file that is the user's to change."""
    source = files.read(Path(file).absolute())
    if source is None or sources.is_library_path(str(source.path)):
        return None
    return outline.of(source)


def outline_at(location: Location) -> CudaOutline | None:
    """A location has no text when its file no longer matches the binary."""
    return None if location.text is None else outline_of(location.file)


def declaration_at(location: Location | None) -> tuple[Path, DeclarationText] | None:
    text = outline_at(location) if location else None
    if location is None or location.column is None or text is None:
        return None
    declaration = text.declaration_at(location.line, location.column - 1)
    return (text.file.path, declaration) if declaration else None


def constant_with(path: Path, declaration: DeclarationText, qualifier: str) -> Edit:
    """Add a qualifier that suits only what is never written, so `const` comes with it and the compiler checks."""
    words = qualifier if declaration.is_const else f"{qualifier} const"
    line, column, _ = declaration.start
    return Edit(path, line, column, column, f"{words} ")
