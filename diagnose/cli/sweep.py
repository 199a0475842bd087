"""`why-local sweep INPUT`."""

from diagnose.cli import common, output
from diagnose.fixes import sweep
from diagnose.fixes.bench import Deadline
from diagnose.model.errors import DiagnoseError, InputError
from diagnose.report import groups, sweep_table
from diagnose.report.page import Page

_MOST_KERNELS = 16
_LARGEST_BLOCK = 1024


def run(words: list[str]) -> int:
    parser = common.Parser("sweep", "Assembles a kernel under each register cap, and shows its spills and occupancy.")
    parser.add_argument("input", metavar="INPUT", help="a .cu or .ptx file, or a binary built with -lineinfo")
    parser.add_argument(
        "--threads", type=common.positive, metavar="N", help="threads a block (default: the launch bounds)"
    )
    parser.add_argument(
        "--shared", type=common.natural, default=0, metavar="BYTES", help="dynamic shared memory a block"
    )
    common.add_output_options(parser, ("text", "json"))
    common.add_input_options(parser)
    arguments = parser.parse(words)
    if (arguments.threads or 0) > _LARGEST_BLOCK:
        parser.error(f"a block has at most {_LARGEST_BLOCK} threads")
    options = common.options_from(arguments)
    output.check_destination(arguments.output, [arguments.input])
    report = common.diagnosed([arguments.input], options)
    kernels = [(module, function) for module in report.modules for function in module.functions if function.is_kernel]
    if len(kernels) > _MOST_KERNELS:
        raise InputError(f"there are {len(kernels)} kernels; choose at most {_MOST_KERNELS} with --kernel and --arch")
    page, problems = Page(), report.problems
    for module, function in kernels:
        try:
            sweep.sweep(function, arguments.threads, arguments.shared, Deadline(options.timeout), options.jobs)
            sweep_table.write(page, module, function)
        except DiagnoseError as error:
            problems.append(f"cannot sweep {groups.short_name(module, function)}: {error}")
    if any(function.sweep for _, function in kernels):
        output.emit(report.to_json() if arguments.format == "json" else page, arguments.output)
    return common.say_problems(problems or ["the input holds no kernel"] * (not kernels))
