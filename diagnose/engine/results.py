"""The diagnoses of cubins, kept from run to run under a key of their content."""

import dataclasses
import functools
import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from diagnose.cache import keys, states, store, witness
from diagnose.engine.jobs import Part
from diagnose.inputs.unit import Unit
from diagnose.model import evidence, finding, report, trial
from diagnose.model.errors import DiagnoseError
from diagnose.model.options import Options
from diagnose.toolchain import tools

# Every other option is in the key, so that one that is added later is safe.
_IDLE_OPTIONS = frozenset({"archs", "cache", "jobs", "shows_code", "timeout", "verify_timeout"})
_MODEL = [value for module in (evidence, finding, report, trial) for value in vars(module).values()]
# An entry can ask for these plain records, and for nothing else.
_RECORDS: dict[str, Any] = {
    f"@{kind.__name__}": kind
    for kind in (Part, witness.Seen, *_MODEL)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind)
}


class Keys(NamedTuple):
    anywhere: str  # for a cubin without line info
    here: str  # for one with it: paths are shown from this folder, and a compile database may lie near the binary


class Results:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._state_of = functools.cache(states.by_content)  # modules share their headers
        self._saved: set[str] = set()

    @functools.cached_property
    def _circumstances(self) -> str:
        options = self._options
        chosen = {name: value for name, value in options._asdict().items() if name not in _IDLE_OPTIONS}
        programs = tools.identity("nvdisasm", options.nvdisasm), tools.identity("ptxas", options.ptxas)
        return keys.of(keys.installation(), programs, chosen)

    @functools.cached_property
    def _place(self) -> tuple[object, ...]:
        return os.getcwd(), self._options.archs, tools.identity("nvcc"), tools.identity("gcc")

    def keys_of(self, unit: Unit) -> Keys | None:
        """Nothing is unpacked or assembled for this. A listing has no keys: its views need it parsed anyway."""
        if not self._options.cache:
            return None
        content: Sequence[object]
        if unit.stored:
            content = unit.stored
        elif unit.ptx:
            content = [unit.ptx().encode()]
        elif isinstance(data := unit.load(), bytes):
            content = [data]
        else:
            return None
        anywhere = keys.of(self._circumstances, unit.arch, unit.origin, *content)
        return Keys(anywhere, keys.of(anywhere, self._place, unit.file and unit.file.absolute().parent))

    def may_hold(self, unit: Unit) -> bool:
        """Say whether there is an entry, without asking whether it still holds."""
        try:
            return any(store.load(key) for key in self.keys_of(unit) or ())
        except DiagnoseError:
            return False

    def load(self, among: Keys, built_at: float | None) -> list[Part] | None:
        data = store.load(among.anywhere) or store.load(among.here)
        if data is None:
            return None
        try:
            parts: list[Part] = json.loads(data, object_hook=_decoded)
            is_valid = parts[0].arch and self._still_hold(parts, built_at)
        except (ValueError, TypeError, LookupError, AttributeError):  # not what `save` wrote
            return None
        return parts if is_valid else None

    def _still_hold(self, parts: Sequence[Part], built_at: float | None) -> bool:
        state_of = functools.partial(self._state_of, built_at=built_at)
        return all(part.seen.still_holds(state_of) for part in parts)

    def save(self, among: Keys, parts: Sequence[Part], built_at: float | None) -> None:
        if any(part.problem for part in parts) or not self._still_hold(parts, built_at):
            witness.doubt()
            return
        key = among.here if any(part.has_line_info for part in parts) else among.anywhere
        if key not in self._saved:
            self._saved.add(key)
            without_code = [dataclasses.replace(part, code=()) for part in parts]
            store.save(key, json.dumps(without_code, default=_encoded, check_circular=False).encode())

    def trim(self) -> None:
        store.trim(self._saved)


def _encoded(record: object) -> dict[str, list[Any]]:
    """By position, which is a third of the size. A change to the fields changes every key."""
    return {f"@{type(record).__name__}": list(vars(record).values())}


def _decoded(mapping: dict[str, Any]) -> object:
    for name, values in mapping.items():
        if name in _RECORDS:
            return _RECORDS[name](*values)
    return mapping
