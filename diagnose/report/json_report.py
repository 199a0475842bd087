"""Reports as JSON and back. docs/report.schema.json describes the format."""

import dataclasses
import functools
import json
import os
import types
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from diagnose.cache import witness
from diagnose.inputs import limits
from diagnose.model.errors import InputError
from diagnose.model.report import SCHEMA, Function, Report


def _fields(value: object) -> dict[str, Any]:
    fields = vars(value)
    if isinstance(value, Function):  # the API's also leads to its code
        return {key: item for key, item in fields.items() if not key.startswith("_")}
    return fields


def dumps(value: object) -> str:
    return json.dumps(value, default=_fields, check_circular=False) + "\n"


def start_of(path: str | Path) -> str:
    """Return the first characters of a plain file, and nothing for anything else: a pipe can be read only once."""
    if not witness.is_file(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, "rb") as file:
        return file.read(256).decode("utf-8-sig", "replace").lstrip()


def read(path: str | Path) -> bytes:
    try:
        limits.check_size(str(path), Path(path).stat().st_size, limits.TEXT_BYTES)
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'cannot read').lower()}") from error


def load(path: str | Path) -> Report:
    try:
        data = json.loads(read(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    if not isinstance(data, dict) or not isinstance(data.get("schema"), int) or "modules" not in data:
        raise InputError(f"{path}: not a why-local report; save one with `--format json`")
    if data["schema"] != SCHEMA:
        raise InputError(
            f"{path}: report format {data['schema']} is not {SCHEMA}, which this release reads; upgrade why-local"
        )
    try:
        return typing.cast(Report, _reader(Report)(data))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged report: {error}") from error


@functools.cache
def _reader(kind: Any) -> typing.Callable[[Any], Any]:
    """Return a function that checks a JSON value against a model type and converts it, passing over unknown keys."""
    origin = typing.get_origin(kind)
    arguments = typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        present = _reader(arguments[0])
        return lambda value: None if value is None else present(value)
    if origin is Sequence:
        item = _reader(arguments[0])
        return lambda value: [item(element) for element in _checked(value, list)]
    if origin is Mapping:
        item = _reader(arguments[1])
        return lambda value: {key: item(element) for key, element in _checked(value, dict).items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        readers = {name: _reader(hint) for name, hint in typing.get_type_hints(kind).items()}
        return lambda value: kind(
            **{key: readers[key](v) for key, v in _checked(value, dict).items() if key in readers}
        )
    return functools.partial(_checked, expected=str if origin else (int, float) if kind is float else kind)


def _checked(value: Any, expected: Any) -> Any:
    if not isinstance(value, expected):
        raise ValueError(f"unexpected value {value!r:.40}")
    return value
