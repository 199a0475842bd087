"""Names the root cause of every local-memory access in CUDA code.

>>> import diagnose
>>> report = diagnose.diagnose("samples/three_causes.cu")
>>> [(finding.cause, finding.reason, finding.variable) for finding in report.findings]
[('spill', 'launch-bounds', None), ('array', 'dynamic-index', 'gains'), ('abi', 'printf', None)]
"""

import importlib
from typing import TYPE_CHECKING

from diagnose.model.errors import DiagnoseError, InputError, ToolError

if TYPE_CHECKING:
    from diagnose.api import Finding, Function, Module, Report, assert_no_local_memory, diagnose

__version__ = "0.2.0"
__all__ = [
    "DiagnoseError",
    "Finding",
    "Function",
    "InputError",
    "Module",
    "Report",
    "ToolError",
    "assert_no_local_memory",
    "diagnose",
]


def __getattr__(name: str) -> object:
    """Load the API on first use, so that the command starts fast."""
    if name not in __all__:
        raise AttributeError(f"module 'diagnose' has no attribute {name!r}")
    return getattr(importlib.import_module("diagnose.api"), name)
