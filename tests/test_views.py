"""annotate, live and the terminal."""

import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from support import COMMAND, listing, refusal, sample, why_local

import diagnose


def test_annotate_puts_counts_and_the_explanation_on_the_line():
    lines = why_local("annotate", sample("dynamic_index")).stdout.splitlines()
    at = next(i for i, line in enumerate(lines) if "+= x;" in line)
    cause, loads, stores, live, number = lines[at].split()[:5]
    accesses = [a for a in diagnose.diagnose(sample("dynamic_index")).findings[0].accesses if a.line == 13]
    assert (cause, int(loads) + int(stores), number) == ("array", len(accesses), "13")
    assert int(live) > 0
    assert lines[at + 1].index("^") == lines[at].index("bins")
    assert "array[dynamic-index]: `bins`" in lines[at + 2]


def test_annotate_answers_for_a_line_whose_culprit_is_another():
    text = why_local("annotate", sample("dynamic_index"), "dynamic_index.cu:16").stdout
    assert "The line to change is line 13" in text
    assert "does not touch local memory" in why_local("annotate", sample("dynamic_index"), "dynamic_index.cu:17").stdout
    assert "has no line 99" in refusal("annotate", sample("dynamic_index"), "dynamic_index.cu:99")
    assert "choose from" in refusal("annotate", sample("dynamic_index"), "other.cu")
    Path("bare").write_text(listing(sample("dynamic_index"), "cuobjdump", "-sass"))
    assert "-lineinfo" in refusal("annotate", "bare")


def test_live_stays_narrow_at_255_registers():
    text = why_local("live", sample("hardware_limit"), "--kernel", "hardware_limit").stdout
    assert re.search(r"peak: 25\d of 255", text)
    assert re.search(r"^local .*SSS", text, re.M)
    assert "hardware_limit.cu:16  for (int i = 0; i < TILE" in text
    assert max(len(line) for line in text.splitlines() if re.match(r"[0-9a-f]{6} ", line)) <= 140


def test_live_works_on_a_clean_kernel_and_exports_the_graph():
    path = sample("printf", "-DFIXED")
    assert "peak:" in why_local("live", path).stdout
    dot = why_local("live", path, "--format", "dot").stdout
    edges = {(int(a, 16), int(b, 16)) for a, b in re.findall(r"n(\w+) -> n(\w+)", dot)}
    assert edges == set(diagnose.diagnose(path).functions[0].live_register_graph().edges) != set()


def on_a_terminal(*words, **variables):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, *map(str, words)], stdout=theirs, env={**os.environ, "TERM": "xterm", **variables}
    ):
        os.close(theirs)
        chunks = []
        with pytest.raises(OSError), open(ours, "rb", buffering=0) as screen:  # Linux ends a pty with EIO
            while True:
                chunks.append(screen.read(4096))
    return b"".join(chunks).decode()


def test_colour_only_on_a_terminal_that_wants_it():
    coloured = on_a_terminal(sample("dynamic_index"))
    assert "\x1b[" in coloured
    assert "array[dynamic-index]" in coloured  # not taken for rich markup
    assert "\x1b" not in on_a_terminal(sample("dynamic_index"), NO_COLOR="1")
