"""What a command printed, kept so that the same command on untouched files need not even load the program."""

import json
import os
import sys
from collections.abc import Sequence

from diagnose.cache import keys, states, store
from diagnose.cache.witness import Seen
from diagnose.toolchain import tools

_MOST_BYTES = 16 << 20  # to keep more would slow the first run
_TOOLS = ("nvdisasm", "ptxas", "nvcc", "gcc")


def repeated(words: Sequence[str]) -> bool:
    """Print the kept answer, if there is one that still holds. A terminal gets colours, which are not kept."""
    if "--no-cache" in words or sys.stdout is None or sys.stdout.isatty():
        return False
    evidence, _, printed = (store.load(_key(words)) or b"").partition(b"\n")
    try:
        if not Seen(**json.loads(evidence)).still_holds(states.by_stamp):
            return False
    except (ValueError, TypeError, AttributeError):  # no entry, or not what `keep` wrote
        return False
    sys.stdout.buffer.write(printed)
    sys.stdout.buffer.flush()
    return True


def keep(words: Sequence[str], seen: Seen, printed: bytes) -> None:
    """`seen` must hold the stamps of all that the command looked at, and `printed` be all that it did."""
    if seen.is_repeatable and len(printed) <= _MOST_BYTES:
        key = _key(words)
        store.save(key, json.dumps(vars(seen)).encode() + b"\n" + printed)
        store.trim({key})


def _key(words: Sequence[str]) -> str:
    return keys.of(keys.installation(), list(words), os.getcwd(), [tools.identity(name) for name in _TOOLS])
