"""Prove fixes: every trial's cubin goes through the same pipeline as the user's."""

from diagnose.engine import pipeline
from diagnose.engine.pipeline import Progress, Run
from diagnose.fixes.verifier import Verified, Verifier
from diagnose.model.errors import InputError
from diagnose.model.options import Options
from diagnose.model.report import Function


def verified(run: Run, options: Options, progress: Progress | None = None) -> Verified:
    def diagnoser(cubin: bytes, symbol: str) -> Function:
        plain = Options(kernels=(symbol,), nvdisasm=options.nvdisasm, timeout=options.timeout)
        rebuilt = pipeline.diagnose([("trial", cubin)], plain).report
        if rebuilt.problems:
            raise InputError(rebuilt.problems[0])
        return next(function for function in rebuilt.functions if function.symbol == symbol)

    return Verifier(run.report, options, lambda module: run.code_of(module).unit).verify(diagnoser, progress)
