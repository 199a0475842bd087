"""What --arch and --kernel take from the inputs, and the error when they take nothing."""

from collections.abc import Sequence

from diagnose.binary.cubin import FunctionFacts
from diagnose.model import names
from diagnose.model.errors import InputError
from diagnose.model.options import Options
from diagnose.model.report import Module, Report
from diagnose.toolchain import architectures


class Selection:
    def __init__(self, options: Options) -> None:
        for arch in options.archs:
            architectures.number(arch)
        self._options = options
        self._other_archs: set[str] = set()
        self.other_functions = 0

    def takes(self, arch: str | None) -> bool:
        if arch is None or architectures.selects(self._options.archs, arch):
            return True
        self._other_archs.add(arch)
        return False

    def among(self, functions: Sequence[FunctionFacts]) -> list[FunctionFacts]:
        selected = [facts for facts in functions if names.matches(self._options.kernels, facts.symbol)]
        self.other_functions += len(functions) - len(selected)
        return selected

    def report(self, modules: list[Module]) -> Report:
        archs, kernels = self._options.archs, self._options.kernels
        if not modules and self._other_archs:
            there = ", ".join(sorted(self._other_archs, key=architectures.number))
            raise InputError(f"there is no code for {', '.join(archs)}; the input has {there}")
        if not kernels:
            return Report(modules=modules)
        if not any(module.functions or module.skipped or module.unparsed for module in modules):
            raise InputError(f"none of {self.other_functions} function(s) matches --kernel {' or '.join(kernels)}")
        return Report(modules=[module for module in modules if module.functions or module.skipped])
