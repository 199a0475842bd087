"""`why-local annotate INPUT [FILE[:LINE]]`."""

import os
import re
from pathlib import Path

from diagnose.cli import console, output
from diagnose.cli.arguments import Parser, add_input_options, options_from
from diagnose.cli.diagnosing import diagnosed, worded
from diagnose.engine import views
from diagnose.engine.pipeline import Run
from diagnose.model.errors import InputError
from diagnose.model.report import worst_functions_first
from diagnose.report.annotation import Annotation
from diagnose.report.page import Page
from diagnose.source.ownership import Ownership

_MOST_CLEAN = 50  # functions without findings that are disassembled only for their pressure


def run(words: list[str]) -> int:
    parser = Parser("annotate", "Prints source with each line's cause, local loads and stores, and live registers.")
    parser.add_argument("input", metavar="INPUT", help="a .cu file, or anything built with -lineinfo")
    parser.add_argument("place", nargs="?", default="", metavar="FILE[:LINE]", help="one file, or one line to explain")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write here in place of standard output")
    add_input_options(parser)
    arguments = parser.parse(words)
    match = re.fullmatch(r"(.*?):(\d{1,9})(?::\d+)?:?", arguments.place)
    wanted, line = (match[1], int(match[2])) if match else (arguments.place, None)
    output.check_destination(arguments.output, [arguments.input, wanted or None])
    result = worded(diagnosed([arguments.input], options_from(arguments)._replace(shows_code=True)))
    if result.report.functions:
        output.emit(_annotated(result, wanted, line), arguments.output)
    return console.say_problems(result.report.problems)


def _annotated(result: Run, wanted: str, line: int | None) -> Page:
    functions = [pair for pair in result.report.placed_functions() if result.code_of(pair[0]).has_line_info]
    if not functions:
        raise InputError("there is no line info; rebuild with -lineinfo, or give the .cu file")
    clean = [(module, function) for module, function in functions if not function.findings][:_MOST_CLEAN]
    worst_first = worst_functions_first(functions)
    annotation = Annotation(list(views.of(result, [*worst_first, *clean])))
    page = Page()
    ownership = Ownership(None, result.codes[0].options.libraries)
    own = [file for file in annotation.files if not ownership.is_library(file)]
    files = [file for file in annotation.files if annotation.has_findings(file)] or own
    if wanted:
        exact = [file for file in annotation.files if output.is_same_file(file, wanted)]
        files = exact or [file for file in annotation.files if f"/{file}".endswith(f"/{os.path.normpath(wanted)}")]
    if not files or (line is not None and len(files) > 1):
        problem = "names several files" if files else f"holds no code from {wanted or 'a known file'}"
        raise InputError(f"{wanted if files else 'the input'} {problem}; choose from {', '.join((files or own)[:8])}")
    readable = {file: source for file in files if (source := annotation.files[file])}
    if not readable:
        raise InputError(
            f"{files[0]} is missing or no longer matches the binary; rebuild, or give its folder with --source-root"
        )
    for file, source in readable.items():
        if line is None:
            annotation.write_file(page, file, source)
        elif 0 < line <= len(source.lines):
            annotation.write_line(page, file, source, line)
        else:
            raise InputError(f"{file} has no line {line}")
    for file in sorted(set(files) - set(readable)):
        page.line(("note: ", "bold"), f"{file} has findings too, but is missing or no longer matches the binary")
    return page
