"""Every language. The first that recognises a function is taken."""

from diagnose.analysis.code import AnalysedCode
from diagnose.source.cuda.language import Cuda
from diagnose.source.language import Language
from diagnose.source.python.cute import Cute
from diagnose.source.python.cutile import CuTile
from diagnose.source.python.language import PythonLanguage
from diagnose.source.python.numba import Numba
from diagnose.source.python.triton import Gluon, Inductor, Triton
from diagnose.source.python.warp import Warp
from diagnose.source.sources import Sources

# Those that their symbols give away come first.
ALL = (CuTile(), Cute(), Warp(), Numba(), Inductor(), Gluon(), Triton(), PythonLanguage(), Cuda(), Language())
BY_NAME = {language.name: language for language in ALL}


def of(code: AnalysedCode, sources: Sources) -> Language:
    return next(language for language in ALL if language.recognises(code, sources))
