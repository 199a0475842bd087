"""`why-local live INPUT --kernel K`."""

import argparse
import bisect

from diagnose.analysis import pressure
from diagnose.cli import console, output
from diagnose.cli.arguments import (
    Parser,
    add_input_options,
    add_output_options,
    options_from,
)
from diagnose.cli.diagnosing import diagnosed
from diagnose.engine import views
from diagnose.model import names
from diagnose.model.errors import InputError
from diagnose.model.report import Function, Module, Report
from diagnose.report import diagnostic, live_view, pressure_curve
from diagnose.report.page import Page

_MOST_LISTED = 4


def _address_range(text: str) -> tuple[int, int]:
    try:
        first, last = (int(part, 16) for part in text.split("-"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"`{text}` is not a range of addresses such as 0x650-0x9a0") from None
    return first, last


def _one_function(report: Report, patterns: tuple[str, ...]) -> tuple[Module, Function]:
    pairs = list(report.placed_functions())
    exact = [pair for pair in pairs if {pair[1].symbol, names.shorten(pair[1].name)}.intersection(patterns)]
    pairs = exact or [pair for pair in pairs if pair[1].is_kernel] or pairs
    if len({(module.arch, function.symbol) for module, function in pairs}) != 1:
        some = [diagnostic.heading(*pair) for pair in pairs[:_MOST_LISTED]]
        if len(pairs) > _MOST_LISTED:
            some.append("…")
        raise InputError(f"{len(pairs)} functions match; choose one with --kernel and --arch: {', '.join(some)}")
    return pairs[0]


def run(words: list[str]) -> int:
    parser = Parser("live", "Shows one kernel's register pressure, and what is live at each instruction.")
    parser.add_argument("input", metavar="INPUT")
    parser.add_argument(
        "--range", type=_address_range, metavar="FROM-TO", help="only the instructions at these addresses"
    )
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="spell out the live registers at every instruction"
    )
    add_output_options(parser, ("text", "dot"))
    add_input_options(parser)
    arguments = parser.parse(words)
    options = options_from(arguments)._replace(shows_code=True)
    output.check_destination(arguments.output, [arguments.input])
    result = diagnosed([arguments.input], options)
    report = result.report
    if report.problems and not report.functions:
        return console.say_problems(report.problems)
    module, function = _one_function(report, options.kernels)
    (view,) = views.of(result, [(module, function)])
    indices = range(pressure.last_instruction(view.code))
    addresses = view.code.section.addresses
    if arguments.range:
        indices = indices[
            bisect.bisect_left(addresses, arguments.range[0]) : bisect.bisect_right(addresses, arguments.range[1])
        ]
    if not indices:
        raise InputError(f"no instruction lies in that range; the last is at {addresses[-1]:#x}")
    if arguments.format == "dot":
        output.emit(live_view.dot(view, indices), arguments.output)
    else:
        page = Page()
        page.line((diagnostic.heading(module, function), "bold"), f": {diagnostic.vitals(function)}")
        page.gap()
        curve = pressure_curve.of(view)
        live_view.write_curve(page, view, curve)
        live_view.write_code(page, view, curve, indices, in_full=arguments.verbose)
        output.emit(page, arguments.output)
    return console.say_problems(report.problems)
