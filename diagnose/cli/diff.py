"""`why-local diff OLD NEW`."""

from diagnose import model
from diagnose.cli import check, common, output
from diagnose.compare import comparison
from diagnose.model import Report, names
from diagnose.model.errors import InputError
from diagnose.model.options import Options
from diagnose.report import changes as views
from diagnose.report import json_report
from diagnose.toolchain.architectures import selects


def _reports(sides: list[str], options: Options) -> list[Report]:
    """Both sides go through one run, which fills the cores and analyses once what they share."""
    fresh = [given for given in dict.fromkeys(sides) if not json_report.is_saved_report(given)]
    reports = {given: _saved(given, options) for given in sides if given not in fresh}
    modules = common.diagnosed(fresh, options).modules if fresh else []
    for given in fresh:
        reports[given] = Report(modules=[module for module in modules if module.input == given])
        if not reports[given].modules:
            raise InputError(f"{given}: --arch and --kernel select nothing in it")
    return [reports[given] for given in sides]


def _saved(given: str, options: Options) -> Report:
    report = json_report.load(given)
    report.modules = [module for module in report.modules if not module.arch or selects(options.archs, module.arch)]
    for module in report.modules:
        module.functions = [
            function for function in module.functions if names.matches(options.kernels, function.symbol)
        ]
    return report


def run(words: list[str]) -> int:
    parser = common.Parser(
        "diff", "Says which causes appeared, grew, shrank or went. Exits 1 on a new or grown finding."
    )
    parser.add_argument("old", metavar="OLD", help="any input, or a saved JSON report")
    parser.add_argument("new", metavar="NEW", help="likewise")
    common.add_output_options(parser, ("text", "json", *check.REVIEW_FORMATS))
    parser.add_argument(
        "--fail-on",
        action="extend",
        type=common.comma_list,
        metavar="NAME",
        help="exit 1 only for these causes or reasons",
    )
    common.add_input_options(parser)
    arguments = parser.parse(words)
    options = common.options_from(arguments)
    fail_on = model.checked_names(arguments.fail_on or ("any",), "--fail-on")
    output.check_destination(arguments.output, (arguments.old, arguments.new))
    old, new = _reports([arguments.old, arguments.new], options)
    problems = old.problems + new.problems
    if any(report.problems and not report.functions for report in (old, new)):
        raise InputError(next(report.problems[0] for report in (old, new) if report.problems and not report.functions))
    changes = comparison.compare(old, new)
    if arguments.format == "text":
        output.emit(views.as_page(changes), arguments.output)
    elif arguments.format == "markdown":
        output.emit(views.as_markdown(changes, problems), arguments.output)
    elif arguments.format == "json":
        output.emit(views.as_json(changes), arguments.output)
    else:
        output.emit(check.rendered(new, arguments.format), arguments.output)
    tripped = any(comparison.trips(finding, fail_on) for finding in new.findings)
    return common.say_problems(problems) or (common.GATE_TRIPPED if tripped else common.OK)
