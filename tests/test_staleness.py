"""A source is called stale only on proof, since that hides its names and its allow comments."""

import os
import shutil
import time
from pathlib import Path

import pytest
from support import SAMPLES, built_here, needs_gcc, tool, why_local

BODY = """float bins[32] = {};
    for (int p = 0; p < n; ++p) bins[int(in[p])] += 1;  // why-local: allow(dynamic-index)
    out[threadIdx.x] = bins[n];"""
HEADING = "__global__ void k(const float* in, float* out, int n) {"


def date_later(path):
    os.utime(path, (time.time() + 3600,) * 2)


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADING}\n  while (true) {{\n    {BODY}\n    if (in[0] == 3) break;\n  }}\n}}\n",
        f"{HEADING}\n  do {{\n    {BODY}\n  }}\n  while (in[--n] > 0);\n}}\n",
        f'{HEADING}\n    {BODY}\n  asm volatile("exit;");\n}}\n',
        f"{HEADING}\n    {BODY}\n#line 500\n  out[1] = 2;\n}}\n",
    ],
)
def test_a_file_that_was_only_touched_is_not_stale(text):
    Path("k.cu").write_text(text)
    built_here("k.cu", "k.cubin")
    date_later("k.cu")
    assert "no longer matches" not in why_local("k.cubin", "--fail-on", "any").stdout


def test_an_edit_that_keeps_the_lines_is_noticed_in_a_folder_too():
    Path("build").mkdir()
    built_here(shutil.copy(SAMPLES / "dynamic_index.cu", "k.cu"), "build/k.cubin")
    assert "modified after" not in why_local("build").stdout
    date_later("k.cu")
    assert "modified after" in why_local("build").stdout


@needs_gcc
@pytest.mark.parametrize("is_copied_later", [False, True])
def test_the_source_of_an_object_is_checked(is_copied_later):
    source = Path(shutil.copy(SAMPLES / "dynamic_index.cu", "k.cu"))
    tool("nvcc", "-c", "-lineinfo", source, "-o", "k.o")
    source.write_text("// a licence\n" * 9 + source.read_text())
    if is_copied_later:
        date_later("k.o")
    assert "no longer matches" in why_local("k.o").stdout
