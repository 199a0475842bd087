"""What the Python kernel languages share."""

import itertools

from diagnose.analysis.code import AnalysedCode
from diagnose.source.files import SourceFile
from diagnose.source.language import Language, Outline


class PythonOutline(Outline):
    def holds_code(self, line: int) -> bool:
        return True  # Triton gives the lines of libdevice's own source to the user's file

    def can_have_built(self, code: AnalysedCode, recorded: str) -> bool:
        line = code.opening[1] if code.opening else 0
        definition = f"def {code.section.symbol}("
        if definition not in self.file.text:
            return super().holds_code(line)
        following = self.file.lines[max(0, line - 1) :]
        heading = itertools.dropwhile(lambda text: text.lstrip().startswith("@"), following)
        return definition in next(heading, "")


class PythonLanguage(Language):
    def recognises(self, code: AnalysedCode) -> bool:
        return code.opening is not None and code.opening[0].endswith(".py")

    def outline(self, file: SourceFile) -> Outline:
        return PythonOutline(file) if file.path.suffix == ".py" else Outline(file)
