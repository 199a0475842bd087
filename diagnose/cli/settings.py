"""Settings from why-local.toml, or from `[tool.why-local]` in pyproject.toml. The command line wins."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from diagnose.cache import witness
from diagnose.model.errors import InputError
from diagnose.model.lazy import LazyModule

if TYPE_CHECKING:
    import difflib
    import tomllib
else:
    difflib = LazyModule("difflib")
    tomllib = LazyModule("tomllib")

# A settings file comes with a checkout, so none of these names a program to run.
_LISTS = ("fail-on", "arch", "kernel", "library", "source-root", "build")
_PATHS = ("baseline", "compile-commands", "source-root", "build")
_WORDS_WITH_HALF_OUR_NAME = re.compile(r"\w{0,2}why[-_. ]?\w*|\w{0,4}[-_ ]?local\w*", re.IGNORECASE)
_LEAST_LIKENESS = 0.85  # one slip of the finger
_MISSPELLED_FILES = ("why_local.toml", "whylocal.toml", ".why-local.toml")


def _nearest(start: Path) -> tuple[Path, Any] | None:
    for folder in (start, *start.parents):
        if witness.is_file(path := folder / "why-local.toml"):
            return path, _parsed(path)
        for misspelled in _MISSPELLED_FILES:
            if witness.is_file(folder / misspelled):
                raise InputError(f"{folder / misspelled}: the settings file is called why-local.toml")
        if witness.is_file(path := folder / "pyproject.toml") and (table := _in_pyproject(path)) is not None:
            return path, table
        if witness.exists(folder / ".git"):
            break
    return None


def _parsed(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from error


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _resembles_our_name(name: str) -> bool:
    letters = "".join(filter(str.isalpha, name.lower()))
    return letters == "whylocal" or difflib.SequenceMatcher(a=letters, b="whylocal").ratio() >= _LEAST_LIKENESS


def _in_pyproject(path: Path) -> Any:
    """A table that was meant for us and is misspelled must not switch the gate off."""
    # What is wrong with another tool's settings is no matter of ours.
    if not any(map(_resembles_our_name, _WORDS_WITH_HALF_OUR_NAME.findall(_text(path)))):
        return None
    whole = _parsed(path)
    tools = whole.get("tool", {})
    near_misses = [name for name in whole if _resembles_our_name(name)]
    for outer, table in whole.items():
        if outer.lower() in ("tool", "tools") and isinstance(table, dict):
            ours = [name for name in table if _resembles_our_name(name) or name == "why"]
            near_misses += [f"{outer}.{name}" for name in ours if (outer, name) != ("tool", "why-local")]
    if near_misses:
        raise InputError(f"{path}: write [tool.why-local], not [{near_misses[0]}]")
    return tools.get("why-local") if isinstance(tools, dict) else None


def apply(arguments: argparse.Namespace, start: Path | None = None) -> None:
    path, table = _nearest(start or Path.cwd()) or (Path(), {})
    if not isinstance(table, dict):
        raise InputError(f"{path}: `tool.why-local` must be a table")
    for key, value in table.items():
        if key not in (*_LISTS, *_PATHS):
            raise InputError(f"{path}: unknown setting `{key}`; there are {', '.join(sorted({*_LISTS, *_PATHS}))}")
        items = value if isinstance(value, list) and key in _LISTS else [value]
        if not all(isinstance(item, str) for item in items):
            wanted = "a string or a list of strings" if key in _LISTS else "a string"
            raise InputError(f"{path}: `{key}` must be {wanted}")
        if key in ("fail-on", "arch"):
            items = [part.strip() for item in items for part in item.split(",")]
        values = [path.parent / item for item in items] if key in _PATHS else items
        name = key.replace("-", "_")
        if getattr(arguments, name, True) is None:
            setattr(arguments, name, values if key in _LISTS else values[0])
