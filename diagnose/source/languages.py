"""Every language. The first that recognises a function is taken."""

from diagnose.analysis.code import AnalysedCode
from diagnose.source.cuda.language import Cuda
from diagnose.source.language import Language
from diagnose.source.python.numba import Numba
from diagnose.source.python.triton import Triton

ALL = (Numba(), Triton(), Cuda(), Language())
BY_NAME = {language.name: language for language in ALL}


def of(code: AnalysedCode) -> Language:
    return next(language for language in ALL if language.recognises(code))
