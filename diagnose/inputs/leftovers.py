"""CMake never deletes the object of a source that was renamed or removed. Such an object is no part of the build."""

import re
from pathlib import Path

from diagnose.cache import witness
from diagnose.inputs.unit import text_of

# Only names that the rules spell as they are: make and Ninja each escape other characters in their own way.
_OBJECT = re.compile(r"(CMakeFiles/[\w.+-]+\.dir/)([\w./+-]+\.o)(?![\w./+-])", re.ASCII)


class Leftovers:
    def __init__(self) -> None:
        self._objects_by_rules: dict[Path, dict[str, set[str]]] = {}

    def include(self, path: Path) -> bool:
        """Say whether the rules of the object's target are at hand, and build other objects but not this one."""
        match = _OBJECT.search(str(path.absolute()))
        if not match or match.end() != len(match.string):
            return False
        target, name = match.groups()
        rules = _rules_for(Path(match.string.removesuffix(name)))
        if rules is None:
            return False
        if rules not in self._objects_by_rules:
            self._objects_by_rules[rules] = _objects_by_target(rules)
        built = self._objects_by_rules[rules].get(target)
        return built is not None and name not in built


def _rules_for(target_folder: Path) -> Path | None:
    places = [target_folder / "build.make", *(folder / "build.ninja" for folder in target_folder.parents)]
    return next(filter(witness.is_file, places), None)


def _objects_by_target(rules: Path) -> dict[str, set[str]]:
    objects: dict[str, set[str]] = {}
    for target, name in _OBJECT.findall(text_of(rules.read_bytes())):
        objects.setdefault(target, set()).add(name)
    return objects
