"""Real compiler output, built once a test run."""

import atexit
import functools
import json
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from diagnose.binary.cubin import Cubin
from diagnose.toolchain import compilers, tools

ROOT = Path(__file__).parent.parent
SAMPLES, CASES, KERNELS = ROOT / "samples", ROOT / "tests/cases", ROOT / "tests/kernels"
COMMAND = [sys.executable, "-m", "diagnose"]
BUILDS = Path(tempfile.mkdtemp(prefix="why-local-tests-"))
atexit.register(shutil.rmtree, BUILDS)

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs a host compiler")


@functools.cache
def cubin(source, *flags, arch="sm_90"):
    data = compilers.compile_source(compilers.Build(Path(source), Path(source).parent, flags, arch), 600)
    path = Path(tempfile.mkdtemp(dir=BUILDS), f"{Path(source).stem}.cubin")
    path.write_bytes(data)
    return path


def sample(name, *flags, arch="sm_90"):
    return cubin(SAMPLES / f"{name}.cu", *flags, arch=arch)


def built_here(source, output, *flags):
    """Compile a file that the test changes, so nothing is cached."""
    source = Path(source).absolute()
    Path(output).write_bytes(compilers.compile_source(compilers.Build(source, source.parent, flags, "sm_90"), 600))
    return Path(output)


def tool(name, *words, **options):
    done = subprocess.run([tools.find(name), *map(str, words)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@functools.cache
def listing(path, *command):
    return tool(*command, path).stdout


def why_local(*words, status=0, **options):
    done = subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr
    assert done.returncode == status, done.stderr
    return done


def as_json(*words, status=0):
    return json.loads(why_local(*words, "--format", "json", status=status).stdout)


def refusal(*words):
    """Return the one line that a bad input gets."""
    (line,) = why_local(*words, status=2).stderr.splitlines()
    return line


def causes(report):
    return sorted((f.reason, f.variable or "", len(f.accesses)) for f in report.findings)


def marked(path):
    return {(f.symbol, at) for f in Cubin(Path(path).read_bytes()).functions for at in f.spill_marks}


def as_written(source):
    """Return a kernel's text without its `FIXED` branches."""
    return re.sub(r"#ifdef FIXED\n.*?(?:#else\n(.*?))?#endif\n", lambda m: m[1] or "", source.read_text(), flags=re.S)


def git(*words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *words], check=True, capture_output=True)


def heed_ctrl_c():
    """For a child process. A shell starts background jobs with Ctrl-C ignored, and they pass that on."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
