"""Every fix. A subclass of `Fix` in any module of this package is thereby known everywhere."""

import functools
import importlib
import inspect
import pkgutil

from diagnose.fixes.fix import Fix, Situation
from diagnose.model.reasons.record import Remedy


@functools.cache
def every_fix() -> list[Fix]:
    found: list[Fix] = []
    for entry in pkgutil.iter_modules(__path__, f"{__name__}."):
        module = importlib.import_module(entry.name)
        for _, member in inspect.getmembers(module, inspect.isclass):
            if issubclass(member, Fix) and member.__module__ == entry.name and not inspect.isabstract(member):
                found.append(member())
    return sorted(found, key=lambda fix: (fix.rank, fix.name))


def for_remedy(remedy: Remedy, situation: Situation) -> list[Fix]:
    language = situation.language
    return [fix for fix in every_fix() if fix.remedy is remedy and fix.speaks(language) and fix.applies(situation)]


def applicable(situation: Situation) -> list[Fix]:
    return [fix for remedy in situation.finding.record.remedies for fix in for_remedy(remedy, situation)]
