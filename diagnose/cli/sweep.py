"""`why-local sweep INPUT`."""

from diagnose.cli import console, output
from diagnose.cli.arguments import Parser, add_input_options, add_output_options, natural, options_from, positive
from diagnose.cli.diagnosing import diagnosed, worded
from diagnose.fixes import sweep
from diagnose.model.errors import DiagnoseError, InputError
from diagnose.model.report import Function, Module
from diagnose.report import groups, json_report, sweep_table
from diagnose.report.page import Page
from diagnose.toolchain.architectures import LARGEST_BLOCK

_MOST_KERNELS = 16


def run(words: list[str]) -> int:
    parser = Parser("sweep", "Assembles a kernel under each register cap, and shows its spills and occupancy.")
    parser.add_argument("input", metavar="INPUT", help="a .cu or .ptx file, or a binary built with -lineinfo")
    parser.add_argument("--threads", type=positive, metavar="N", help="threads a block (default: the launch bounds)")
    parser.add_argument(
        "--shared", type=natural, metavar="BYTES", help="dynamic shared memory a block (default: as recorded, or 0)"
    )
    add_output_options(parser, ("text", "json"))
    add_input_options(parser)
    arguments = parser.parse(words)
    if (arguments.threads or 0) > LARGEST_BLOCK:
        parser.error(f"a block has at most {LARGEST_BLOCK} threads")
    options = options_from(arguments)
    output.check_destination(arguments.output, [arguments.input])
    result = worded(diagnosed([arguments.input], options))
    kernels = sum(function.is_kernel for function in result.report.functions)
    if kernels > _MOST_KERNELS:
        raise InputError(f"there are {kernels} kernels; choose at most {_MOST_KERNELS} with --kernel and --arch")
    page = Page()
    problems = result.report.problems

    def swept(module: Module, function: Function) -> Function:
        if not function.is_kernel:
            return function
        try:
            function = sweep.swept(result.code_of(module).unit, function, arguments.threads, arguments.shared, options)
            sweep_table.write(page, module, function)
        except DiagnoseError as error:
            problems.append(f"cannot sweep {groups.short_name(module, function)}: {error}")
        return function

    report = result.report.with_each_function(swept)
    if any(function.sweep for function in report.functions):
        output.emit(json_report.dumps(report) if arguments.format == "json" else page, arguments.output)
    if not kernels and not problems:
        problems.append("the input holds no kernel")
    return console.say_problems(problems)
