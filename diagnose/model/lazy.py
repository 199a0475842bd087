"""A module that is loaded when it is first used.

A run that is answered in a tenth of a second cannot wait for networkx or rich to load. The name still stands at the
top of the file that uses it, where the type checker and tests/test_layers.py see it:

    if TYPE_CHECKING:
        import networkx
    else:
        networkx = LazyModule("networkx")
"""

import importlib


class LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, member: str) -> object:
        return getattr(importlib.import_module(self._name), member)
