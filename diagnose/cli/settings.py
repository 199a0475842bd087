"""Settings from why-local.toml, or from `[tool.why-local]` in pyproject.toml. The command line wins."""

import argparse
import tomllib
from pathlib import Path
from typing import Any

from diagnose.model.errors import InputError

# A settings file comes with a checkout, so none of these names a program to run.
_LISTS = ("fail-on", "arch", "kernel", "source-root")
_PATHS = ("baseline", "compile-commands", "source-root")


def _nearest() -> tuple[Path, Any] | None:
    here = Path.cwd()
    for folder in (here, *here.parents):
        for path in (folder / "why-local.toml", folder / "pyproject.toml"):
            if not path.is_file():
                continue
            text, is_shared = path.read_text(encoding="utf-8-sig", errors="replace"), path.name == "pyproject.toml"
            if is_shared and "tool.why-local" not in text.replace('"', ""):
                continue
            try:
                table = tomllib.loads(text)
            except tomllib.TOMLDecodeError as error:
                raise InputError(f"{path}: {error}") from error
            return path, table.get("tool", {}).get("why-local", {}) if is_shared else table
        if (folder / ".git").exists():
            break
    return None


def apply(arguments: argparse.Namespace) -> None:
    path, table = _nearest() or (Path(), {})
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
