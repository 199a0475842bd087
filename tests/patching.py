"""Run --verify on a kernel that a test writes, and look at what came of it."""

from pathlib import Path
from typing import NamedTuple

from support import git

from diagnose.engine import pipeline, verification
from diagnose.model.options import Options
from diagnose.model.report import Report
from diagnose.report import wording


class Patched(NamedTuple):
    report: Report
    diff: str
    text: str  # of the main file, once the patch is applied

    def fix(self, name):
        return next(fix for finding in self.report.findings for fix in finding.fixes if fix.name == name)

    @property
    def risks(self):
        return " ".join(fix.risk for finding in self.report.findings for fix in finding.fixes if fix.risk)

    @property
    def proved(self):
        return {fix.name for finding in self.report.findings for fix in finding.fixes if fix.verified}


def patched(text, files=None, *, main="k.cu", flags=(), archs=("sm_90",), **options):
    for name, content in {main: text, **(files or {})}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    git("init")
    chosen = Options(archs=archs, compiler_flags=flags, **options)
    run = pipeline.diagnose([main], chosen)
    assert run.report.findings, run.report.problems
    report, patch = verification.verified(run, chosen)
    if patch.diff:
        Path("fix.diff").write_bytes(patch.diff.encode(errors="surrogateescape"))
        git("apply", "fix.diff")
    return Patched(wording.worded(report), patch.diff, Path(main).read_bytes().decode(errors="replace"))


def kernel(body, above="", head="__global__ void k(const float* in, float* out, int n)"):
    return f"{above}\n{head} {{\n{body}\n}}\n"


def filled(length, name="a"):
    return f"  float {name}[{length}];\n  for (int i = 0; i < {length}; ++i) {name}[i] = in[i * 256 + threadIdx.x];\n"
