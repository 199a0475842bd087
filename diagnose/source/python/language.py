"""What the Python kernel languages share. As it stands, it is a Python producer that we do not know."""

from typing import ClassVar

from diagnose.analysis.code import AnalysedCode
from diagnose.model.finding import Finding
from diagnose.model.report import Function
from diagnose.source.files import SourceFile
from diagnose.source.language import Language, Outline, VariableFinder
from diagnose.source.python import outline
from diagnose.source.python.variables import PythonVariableFinder
from diagnose.source.sources import Sources
from diagnose.source.ways import fits_shared_memory

SELECT_ODDS = "past a few elements that is often slower than the array"


class PythonLanguage(Language):
    name = "python"
    names_spilled_tile = True
    writes_false_lines = True
    framework_folders: ClassVar[tuple[str, ...]] = ()

    def recognises(self, code: AnalysedCode, sources: Sources) -> bool:
        return code.opening is not None and code.opening[0].endswith(".py")

    def is_library(self, path: str, code: AnalysedCode, sources: Sources) -> bool:
        """A kernel of an installed package has no line of the user's, and that package's are the ones to read."""
        if code.opening is None or path == code.opening[0]:
            return False
        return self.is_framework_path(path) or (sources.is_library(path) and not sources.is_library(code.opening[0]))

    def is_framework_path(self, path: str) -> bool:
        return any(folder in path for folder in self.framework_folders)

    def outline(self, file: SourceFile) -> Outline:
        return outline.of(file) if file.path.suffix == ".py" else Outline(file)

    def variable_finder(self, sources: Sources) -> VariableFinder:
        return PythonVariableFinder(sources)


def is_users_array(function: Function, finding: Finding) -> bool:
    return finding.evidence.library_variable is None


def is_small_array(function: Function, finding: Finding) -> bool:
    return is_users_array(function, finding) and fits_shared_memory(function, finding)


def is_indexed_by_counter(function: Function, finding: Finding) -> bool:
    return is_small_array(function, finding) and list(finding.evidence.origins) == ["loop-counter"]
