"""The programs in front_ends/, run by the real frameworks with no GPU, once a test run."""

import functools
import importlib.metadata
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from support import BUILDS, ROOT, why_local

PROGRAMS = ROOT / "tests/front_ends"
PACKAGES = {
    "triton": ["triton"],
    "gluon": ["triton"],
    "cute": ["nvidia-cutlass-dsl"],
    "numba": ["numba-cuda", "nvidia-nvjitlink"],
    "warp": ["warp-lang"],
    "cutile": ["cuda-tile", "nvidia-cuda-tileiras"],
}


def need(language):
    for package in PACKAGES[language]:
        try:
            importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            pytest.skip(f"needs {package}")


def program(language):
    return PROGRAMS / f"{language}_kernels.py"


def run(path, *options, status=0):
    return why_local("run", *options, "--", sys.executable, "-W", "ignore", path, status=status)


@functools.cache
def kernels(language):
    """Return the folder of what the language's program compiled."""
    need(language)
    folder = Path(tempfile.mkdtemp(dir=BUILDS))
    run(program(language), "--keep", folder)
    return folder / "kernels"


def edited(language, *edits):
    """Return a copy of the language's program, in the current folder, with each (old, new) applied."""
    need(language)
    copy = Path(shutil.copy(program(language), "."))
    text = copy.read_text()
    for old, new in edits:
        assert old in text, old
        text = text.replace(old, new)
    copy.write_text(text)
    return copy
