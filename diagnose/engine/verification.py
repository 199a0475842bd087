"""Prove fixes: every trial's cubin goes through the same pipeline as the user's."""

from collections.abc import Sequence

from diagnose.engine import pipeline
from diagnose.engine.pipeline import Run
from diagnose.fixes.verifier import Verified, Verifier
from diagnose.model.errors import InputError
from diagnose.model.options import Options
from diagnose.model.report import Function
from diagnose.toolchain.compilers import Build


def verified(run: Run, options: Options) -> Verified:
    def diagnoser(cubin: bytes, build: Build) -> Sequence[Function]:
        plain = Options(nvdisasm=options.nvdisasm, timeout=options.timeout)
        rebuilt = pipeline.diagnose([(build.source.name, cubin)], plain).report
        if rebuilt.problems:
            raise InputError(rebuilt.problems[0])
        return rebuilt.functions

    return Verifier(options, lambda module: run.code_of(module).unit, diagnoser).verify(run.report)
