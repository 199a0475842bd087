"""The Python API."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from diagnose import model
from diagnose.compare import comparison
from diagnose.engine import pipeline
from diagnose.inputs import kernel_objects
from diagnose.model import Report
from diagnose.model.errors import InputError
from diagnose.model.options import Options

Names = str | Iterable[str]


def _tuple(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def diagnose(
    code: object,
    *,
    kernel: Names = (),
    arch: Names = (),
    flags: Names = (),
    source_root: str | os.PathLike[str] | None = None,
    verify: bool = False,
    jobs: int = 1,
) -> Report:
    """Diagnose a path, bytes, or a compiled kernel of cuda.core, Triton, Numba or CuPy.

    `flags` go to the compiler for a .cu file. `jobs` above 1 forks worker processes.
    Raises `InputError` if nothing could be analysed; if only a part could not, `report.problems` lists it.
    """
    roots = (Path(source_root),) if source_root else ()
    options = Options(
        _tuple(arch), _tuple(kernel), _tuple(flags), source_roots=roots, jobs=max(1, jobs), shows_code=jobs < 2
    )
    inputs: list[pipeline.Input]
    if isinstance(code, str | os.PathLike):
        inputs = [os.fsdecode(code)]
    elif isinstance(code, bytes | bytearray | memoryview):
        inputs = [("<bytes>", bytes(code))]
    else:
        inputs = [(f"<{type(code).__name__}>", data) for data in kernel_objects.code_of(code)]
    report = pipeline.diagnose(inputs, options)
    if report.problems and not report.functions:
        raise InputError(report.problems[0])
    if verify:
        pipeline.verify(report, options)
    return report


def assert_no_local_memory(code: object, *, allow: Names = (), **options: Any) -> Report:
    """Fail a test, with the diagnosis, if the code uses local memory for any cause or reason not in `allow`."""
    __tracebackhide__ = True
    allowed = model.checked_names(_tuple(allow), "allow")
    report = diagnose(code, **options)
    failing = [f for f in report.findings if comparison.trips(f, ("any",)) and not f.matches(allowed)]
    if failing or report.problems:
        reasons = ", ".join(dict.fromkeys(f"{finding.cause}[{finding.reason}]" for finding in failing))
        raise AssertionError(
            "\n".join([*([f"local memory is used: {reasons}"] * bool(failing)), *report.problems, "", str(report)])
        )
    return report
