"""What --arch and --kernel take from the inputs, and the error when they take nothing."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from diagnose.binary.cubin import FunctionFacts
from diagnose.model import names
from diagnose.model.errors import InputError
from diagnose.model.options import Options
from diagnose.model.report import Module, Report
from diagnose.toolchain import architectures

NO_FUNCTION = "holds no kernel or device function; is it built, and are its templates instantiated?"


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
        return [facts for facts in functions if names.matches(self._options.kernels, facts.symbol)]

    def report(self, modules: list[Module]) -> Report:
        archs, kernels = self._options.archs, self._options.kernels
        if not modules and self._other_archs:
            there = ", ".join(sorted(self._other_archs, key=architectures.number))
            raise InputError(f"there is no code for {', '.join(archs)}; the input has {there}")
        if kernels and not any(module.functions or module.skipped or module.unparsed for module in modules):
            raise InputError(f"none of {self.other_functions} function(s) matches --kernel {' or '.join(kernels)}")
        unmatched = self.unmatched(modules)
        if kernels:
            return Report(modules=[module for module in modules if module.functions or module.skipped] + unmatched)
        return Report(modules=_with_empty_inputs_skipped(modules) + unmatched)

    def unmatched(self, modules: list[Module]) -> list[Module]:
        """A gate that watches a kernel which was renamed, or an architecture which is not built, watches nothing."""
        return [Module(option, option, None, skipped=problem) for option, problem in self._problems(modules)]

    def _problems(self, modules: list[Module]) -> Iterator[tuple[str, str]]:
        if any(module.skipped for module in modules):  # it may be in there
            return
        for arch in self._options.archs:
            if not any(architectures.selects((arch,), module.arch or arch) for module in modules):
                yield f"--arch {arch}", "there is no code for it"
        symbols = [function.symbol for module in modules for function in module.functions]
        for pattern in self._options.kernels:
            if not any(names.matches((pattern,), symbol) for symbol in symbols):
                yield f"--kernel {pattern}", "it matches no function"


def _with_empty_inputs_skipped(modules: list[Module]) -> list[Module]:
    """A build that failed or was cleaned must not pass for a clean one. One object among several may well be empty."""
    filled = {module.input for module in modules if module.functions or module.skipped or module.unparsed}
    result = []
    for module in modules:
        if module.input not in filled and (not filled or os.path.isdir(module.input)):
            filled.add(module.input)
            module = replace(module, name=module.input, skipped=NO_FUNCTION)
        result.append(module)
    return result
