"""The baseline that is fit to commit: tab-separated, sorted, a line a finding, with no source text and no folder."""

import csv
import io
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from diagnose.compare import comparison
from diagnose.model import keys, reasons
from diagnose.model.errors import InputError
from diagnose.model.evidence import Evidence, Location, Loop
from diagnose.model.finding import Finding
from diagnose.model.report import Function, Module, Report
from diagnose.report import json_report

_TITLE = "# why-local baseline"
_VERSION = "1"
_NONE = "-"
_MOST_COPIES = 100_000
_MERGE_CONFLICT = re.compile(r"^<<<<<<< ", re.MULTILINE)


class _FunctionColumns(NamedTuple):
    function: str
    arch: str
    variant: str  # tells apart the functions of one name
    copies: str
    code: str


class _FindingColumns(NamedTuple):
    """With every column empty, it says that the function is clean."""

    cause: str = _NONE
    reasons: str = _NONE  # the headline's first
    variable: str = _NONE
    callee: str = _NONE
    bytes: str = _NONE
    cost: str = _NONE
    depth: str = _NONE
    file: str = _NONE


def dumps(report: Report) -> str:
    variants = Counter(_variants(report))
    numbers = Counter[tuple[str, str]]()
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow([f"{_TITLE} {_VERSION}"])
    writer.writerow([*_FunctionColumns._fields, *_FindingColumns._fields])
    for (name, arch, rows, code), copies in sorted(variants.items()):
        numbers[name, arch] += 1
        function = _FunctionColumns(name, arch, str(numbers[name, arch]), str(copies), code)
        writer.writerows([*function, *row] for row in rows)
    return text.getvalue()


def _variants(report: Report) -> Iterator[tuple[str, str, tuple[_FindingColumns, ...], str]]:
    for by_arch in comparison.by_family(report).values():
        unclean = {arch for arch, copies in by_arch.items() if any(copy.function.findings for copy in copies)}
        for arch, copies in by_arch.items() if unclean else ():
            for copy in copies:
                name = keys.of_function(copy.function)
                function = copy.function
                if function.findings:
                    rows = tuple(sorted(map(_columns, function.findings)))
                    yield name, copy.module.arch or _NONE, rows, function.code_hash or _NONE
                elif arch not in unclean:  # or this architecture would look added, and pass with the others' findings
                    yield name, copy.module.arch or _NONE, (_FindingColumns(),), _NONE


def _columns(finding: Finding) -> _FindingColumns:
    key = keys.of_finding(finding)
    return _FindingColumns(
        cause=finding.cause,
        reasons=",".join([finding.reason, *finding.consists_of]),
        variable=finding.variable or _NONE,
        callee=_NONE if finding.variable else key.subject or _NONE,
        bytes=str(finding.bytes),
        cost=f"{finding.cost:g}",
        depth=str(finding.loop_depth),
        file=os.path.basename(finding.location.file) if finding.location else _NONE,
    )


def is_table(path: str | Path) -> bool:
    return json_report.start_of(path).startswith(_TITLE)


def is_saved(path: str | Path) -> bool:
    """Say whether a file is a baseline or a JSON report, and so no input to diagnose."""
    return json_report.start_of(path).startswith(("{", _TITLE))


def load(path: str | Path) -> Report:
    """Read a baseline, or a JSON report that serves as one."""
    if json_report.start_of(path) and not is_saved(path):
        raise InputError(f"{path}: not a baseline; save one with `--format baseline`")
    if not is_table(path):
        return json_report.load(path)
    text = json_report.read(path).decode("utf-8-sig", "replace")
    if _MERGE_CONFLICT.search(text):
        raise InputError(f"{path}: holds a merge conflict; build the merged sources and save it again")
    title, _, table = text.lstrip().partition("\n")
    if (version := title.removeprefix(_TITLE).strip()) != _VERSION:
        raise InputError(f"{path}: baseline format {version} is not {_VERSION}, which this release reads; upgrade")
    csv.field_size_limit(len(table) + csv.field_size_limit())
    reader = csv.DictReader(io.StringIO(table, newline=""), delimiter="\t")
    findings: dict[_FunctionColumns, list[Finding]] = defaultdict(list)
    try:
        for row in reader:
            if not "".join(str(cell or "") for cell in row.values()).strip():
                continue
            cells = {column: row[column].strip() for column in (*_FunctionColumns._fields, *_FindingColumns._fields)}
            function = _FunctionColumns._make(cells[column] for column in _FunctionColumns._fields)
            if not 0 < int(function.copies) <= _MOST_COPIES:
                raise ValueError(function.copies)
            findings[function] += _findings(_FindingColumns._make(cells[column] for column in _FindingColumns._fields))
    except (csv.Error, KeyError, AttributeError, ValueError) as error:
        raise InputError(f"{path}:{reader.line_num + 1}: damaged baseline; save it again") from error
    return _report(str(path), findings)


def _findings(row: _FindingColumns) -> list[Finding]:
    if row == _FindingColumns():
        return []
    if row.cause not in reasons.CAUSES:
        raise ValueError(row.cause)
    reason, *others = row.reasons.split(",")
    variable = _value(row.variable)
    finding = Finding(
        cause=row.cause,
        reason=reason,
        consists_of=others,
        variable=variable,
        location=None if row.file == _NONE else Location(row.file, 0),
        message=f"local memory for `{variable}`" if variable else f"local memory for {row.cause}[{reason}]",
        bytes=int(row.bytes),
        cost=float(row.cost),
        evidence=Evidence(callee=_value(row.callee), loop=Loop(0, int(row.depth), None, None)),
    )
    return [finding]


def _report(path: str, findings: dict[_FunctionColumns, list[Finding]]) -> Report:
    by_arch: dict[str, list[Function]] = defaultdict(list)
    for columns, some in findings.items():
        function = Function(symbol=columns.function, name=columns.function, code_hash=_value(columns.code))
        function = replace(function, findings=keys.fingerprinted(function, some))
        by_arch[columns.arch] += [function] * int(columns.copies)
    return Report(modules=[Module(path, path, _value(arch), functions=some) for arch, some in by_arch.items()])


def _value(cell: str) -> str | None:
    return None if cell == _NONE else cell
