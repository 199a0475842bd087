"""`why-local diff OLD NEW`."""

from dataclasses import replace

from diagnose.cli import console, formats, output
from diagnose.cli.arguments import Parser, add_input_options, add_output_options, comma_list, options_from
from diagnose.cli.diagnosing import diagnosed, worded
from diagnose.compare import comparison, gate
from diagnose.engine import selection
from diagnose.engine.pipeline import Run
from diagnose.model import keys, names, reasons
from diagnose.model.errors import InputError
from diagnose.model.options import Options
from diagnose.model.report import Function, Report
from diagnose.report import baseline
from diagnose.report import changes as views
from diagnose.toolchain.architectures import selects


def _reports(sides: list[str], options: Options) -> list[Report]:
    """Both sides go through one run, which fills the cores and analyses once what they share."""
    fresh = [given for given in dict.fromkeys(sides) if not baseline.is_saved(given)]
    saved = {given: baseline.load(given) for given in sides if given not in fresh}
    diagnosis = worded(diagnosed(fresh, options)).report if fresh else Report()
    chosen = {keys.signature_of(function) for function in diagnosis.functions}
    reports = {given: _selected(report, options, chosen) for given, report in saved.items()}
    for given in fresh:
        own = [module for module in diagnosis.modules if module.input == given]
        if not own:
            raise InputError(f"{given}: --arch and --kernel select nothing in it")
        if not any(module.functions or module.skipped for module in own):
            raise InputError(f"{given}: {selection.NO_FUNCTION}")
        reports[given] = Report(modules=own)

    # An option that matched nothing on either side stands in the report as an input of its own.
    unmatched = [module for module in diagnosis.modules if module.input not in fresh]
    if not fresh and not any(map(baseline.is_table, sides)):  # a baseline leaves out the clean functions
        unmatched = selection.Selection(options).unmatched([m for report in reports.values() for m in report.modules])
    old, new = (reports[given] for given in sides)
    return [old, Report(modules=[*new.modules, *unmatched])]


def _selected(report: Report, options: Options, chosen: set[str]) -> Report:
    """A baseline has no mangled names for --kernel to match, so it also keeps what was `chosen` on the other side."""

    def is_selected(function: Function) -> bool:
        return names.matches(options.kernels, function.symbol) or keys.signature_of(function) in chosen

    modules = [
        replace(module, functions=list(filter(is_selected, module.functions)))
        for module in report.modules
        if not module.arch or selects(options.archs, module.arch)
    ]
    return replace(report, modules=modules)


def run(words: list[str]) -> int:
    parser = Parser("diff", "Says which causes appeared, grew, shrank or went. Exits 1 on a new or grown finding.")
    parser.add_argument("old", metavar="OLD", help="any input, a baseline, or a saved JSON report")
    parser.add_argument("new", metavar="NEW", help="likewise")
    add_output_options(parser, ("text", "json", *formats.FOR_REVIEW))
    parser.add_argument(
        "--fail-on",
        action="extend",
        type=comma_list,
        metavar="NAME",
        help="exit 1 only for these causes or reasons",
    )
    add_input_options(parser)
    arguments = parser.parse(words)
    options = options_from(arguments)
    fail_on = reasons.checked_names(arguments.fail_on or (reasons.ANY,), "--fail-on")
    output.check_destination(arguments.output, (arguments.old, arguments.new))
    old, new = _reports([arguments.old, arguments.new], options)
    problems = old.problems + new.problems
    for report in (old, new):
        if report.problems and not report.functions:
            raise InputError(report.problems[0])
    changes = comparison.compare(old, new)
    new = comparison.marked(new, changes)
    if arguments.format == "text":
        output.emit(views.as_page(changes), arguments.output)
    elif arguments.format == "markdown":
        output.emit(views.as_markdown(changes, problems), arguments.output)
    elif arguments.format == "json":
        output.emit(views.as_json(changes), arguments.output)
    else:
        output.emit(formats.rendered(Run(new, ()), arguments.format), arguments.output)
    tripped = any(gate.trips(finding, fail_on) for finding in new.findings)
    return console.say_problems(problems) or (console.GATE_TRIPPED if tripped else console.OK)
