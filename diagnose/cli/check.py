"""`why-local INPUT...`: diagnose, and gate if asked."""

import argparse
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import diagnose
from diagnose.cache import states, witness
from diagnose.cli import answers, console, formats, output
from diagnose.cli.arguments import (
    Parser,
    add_input_options,
    add_output_options,
    comma_list,
    natural,
    options_from,
    positive,
)
from diagnose.cli.diagnosing import diagnosed, diagnosed_against, worded
from diagnose.compare import gate
from diagnose.engine.pipeline import Input, Run
from diagnose.model import reasons
from diagnose.model.errors import InputError
from diagnose.model.lazy import LazyModule
from diagnose.model.phrases import count
from diagnose.model.report import Function, Report
from diagnose.model.trial import Patch
from diagnose.report import trial_results
from diagnose.report.page import Page

if TYPE_CHECKING:
    from diagnose.compare import comparison
    from diagnose.engine import profiling, verification
    from diagnose.report import baseline
else:
    comparison = LazyModule("diagnose.compare.comparison")
    baseline = LazyModule("diagnose.report.baseline")
    profiling = LazyModule("diagnose.engine.profiling")
    verification = LazyModule("diagnose.engine.verification")

_DESCRIPTION = """Names the root cause of every local-memory access (STL/LDL) in CUDA code. Needs no GPU.

other commands, each with its own --help:
  why-local run -- python train.py         every kernel that a Python program compiles
  why-local annotate INPUT [FILE[:LINE]]   the source, with causes and register pressure beside it
  why-local live INPUT --kernel K          live registers at every instruction
  why-local sweep INPUT                    registers, spills and occupancy under each register cap
  why-local diff OLD NEW                   which causes appeared, grew, shrank or went
  why-local server                         a language server: findings and fixes in an editor
  why-local explain [REASON]               a lesson on each reason"""
_EPILOG = "exit status: 0 analysed; 1 a gate tripped; 2 bad usage, or something could not be analysed"


def _parser() -> Parser:
    parser = Parser("", _DESCRIPTION, _EPILOG)
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="cubin, fatbin, .o, .a, .so, program, wheel, folder, .ptx, .cu, SASS listing, or - for standard input",
    )
    add("--version", action="store_true", help="print the version")
    add_options(parser)
    return parser


def add_options(parser: Parser) -> None:
    add = parser.add_argument
    add_output_options(parser, ("text", "json", "baseline", "html", *formats.FOR_REVIEW))
    add("-v", "--verbose", action="store_true", help="show the instructions and the evidence")
    add("--cause", action="extend", type=comma_list, metavar="NAME", help="show only these causes or reasons")
    add(
        "--top",
        type=natural,
        metavar="N",
        help="findings to show of a large input (default 10; 0: all)",
    )
    add_input_options(parser)
    add = parser.add_argument_group("proving and measuring").add_argument
    add("--verify", action="store_true", help="compile each fix on a copy, and report what it did")
    add("--patch", type=Path, metavar="FILE", help="write the safe, verified fixes as a diff (implies --verify)")
    add("--unsafe-fixes", action="store_true", help="let --patch hold fixes that may change what the program does")
    add(
        "--verify-timeout",
        type=positive,
        default=120,
        metavar="SECONDS",
        help="limit for all experiments (default 120)",
    )
    add("--profile", type=Path, metavar="FILE", help="rank by an Nsight Compute report, or its source page as CSV")
    add = parser.add_argument_group("gating").add_argument
    add(
        "--fail-on",
        action="extend",
        type=comma_list,
        metavar="NAME",
        help="exit 1 on these causes or reasons, or `any`",
    )
    add(
        "--baseline",
        type=Path,
        metavar="FILE",
        help="saved findings that pass; alone, it fails on any other",
    )


def run(words: list[str]) -> int:
    parser = _parser()
    arguments = parser.parse(words)
    if arguments.version:
        print(f"why-local {diagnose.__version__}")
        return console.OK
    if not arguments.inputs:
        parser.error("give a cubin, a library, a .cu file or another input")
    with witness.watching(states.by_stamp) as seen:
        request = Request(arguments)
        is_plain = request.only_prints and all(typed != "-" and witness.is_file(typed) for typed in arguments.inputs)
        status = request.answer(arguments.inputs)
    if is_plain and status == console.OK and request.rendered is not None:
        answers.keep(words, seen, output.as_bytes(request.rendered))
    return status


class Request:
    """What the options ask for, checked before any work is done."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self.rendered: Page | str | None = None
        if arguments.format == "baseline" and (arguments.profile or arguments.cause or arguments.fail_on):
            raise InputError("a baseline accepts every finding, so it takes no --fail-on, --cause or --profile")
        shows_code = arguments.format == "html" or arguments.profile is not None
        self.options = options_from(arguments)._replace(
            verify_timeout=arguments.verify_timeout, unsafe_fixes=arguments.unsafe_fixes, shows_code=shows_code
        )
        self.causes = reasons.checked_names(arguments.cause or (), "--cause")
        self.fail_on = reasons.checked_names(arguments.fail_on or (), "--fail-on")
        # Saving a baseline is how one accepts what is there now, so no gate of the settings stands in the way.
        replaces_baseline = output.is_same_file(arguments.output, arguments.baseline)
        if arguments.format == "baseline" or (arguments.format == "json" and replaces_baseline):
            arguments.baseline = None
            self.fail_on = ()
        given = [*arguments.inputs, arguments.profile, arguments.baseline]
        output.check_destination(arguments.output, given, is_baseline=arguments.format in ("baseline", "json"))
        output.check_destination(arguments.patch, [*given, arguments.output], is_patch=True)
        self.baseline = baseline.load(arguments.baseline) if arguments.baseline else None
        if self.baseline and not self.fail_on:
            self.fail_on = (reasons.ANY,)

    @property
    def only_prints(self) -> bool:
        """Whether all that it does is to print what follows from its inputs, its sources and its settings."""
        arguments = self._arguments
        does_more = arguments.output or arguments.verify or arguments.patch or arguments.profile
        names_a_tool = self.options.nvdisasm or self.options.ptxas
        is_read_once = arguments.baseline and not witness.is_file(arguments.baseline)
        is_simple = self.options.cache and arguments.format in ("text", "json")
        return is_simple and not (does_more or names_a_tool or is_read_once)

    def _diagnosed(self, inputs: Sequence[Input]) -> Run:
        arguments = self._arguments
        if not self.baseline:
            return diagnosed(inputs, self.options)
        needs_every_finding = arguments.format in ("json", "html") or arguments.profile
        if not (needs_every_finding or arguments.verify or arguments.patch):
            return diagnosed_against(self.baseline, inputs, self.options)
        result = diagnosed(inputs, self.options)
        changes = comparison.compare(self.baseline, result.report)
        return result._replace(report=comparison.marked(result.report, changes))

    def answer(self, inputs: Sequence[Input]) -> int:
        arguments = self._arguments
        result = self._diagnosed(inputs)
        report = result.report
        unread = _unread_inputs(report)
        tripped = {finding.fingerprint for finding in report.findings if gate.trips(finding, self.fail_on)}
        if arguments.profile and report.functions:
            report = profiling.measured(result._replace(report=report), arguments.profile)
        if self.causes:
            report = _with_only(report, self.causes)
        if arguments.verify or arguments.patch:
            with console.progress_bar("verifying") as update:
                report, patch = verification.verified(result._replace(report=report), self.options, update)
            if arguments.patch:
                _write_patch(patch, arguments.patch, report)

        is_partial = bool(report.problems if arguments.format == "baseline" else unread)
        if arguments.output and is_partial and (arguments.output.is_file() or unread.issuperset(arguments.inputs)):
            console.say(f"{arguments.output} was left as it was, because an input could not be analysed")
        else:
            result = worded(result._replace(report=report))
            self.rendered = formats.rendered(result, arguments.format, verbose=arguments.verbose, top=arguments.top)
            output.emit(self.rendered, arguments.output)
        if tripped:
            console.say(f"{count(len(tripped), 'finding')} tripped the gate (--fail-on {','.join(self.fail_on)})")
        return console.say_problems(report.problems) or (console.GATE_TRIPPED if tripped else console.OK)


def _with_only(report: Report, causes: tuple[str, ...]) -> Report:
    def narrowed(function: Function) -> Function:
        return replace(function, findings=[f for f in function.findings if f.matches(causes)], frames=[])

    modules = [
        replace(module, functions=[function for function in map(narrowed, module.functions) if function.findings])
        for module in report.modules
    ]
    kept = replace(report, modules=modules)
    return kept if kept.functions else kept.with_note(f"no finding has the cause or reason {' or '.join(causes)}")


def _write_patch(patch: Patch, path: Path, report: Report) -> None:
    if patch.diff:
        output.emit(patch.diff, path)
        command = shlex.join(["git", "-C", str(patch.root), "apply", str(path.absolute())])
        console.say(f"wrote {path}; review it, then run `{command}`")
        console.say(trial_results.totals(patch))
    elif not path.is_file():
        console.say(f"no proved fix is fit for the patch, so {path} was not written")
    elif _unread_inputs(report):
        console.say(f"{path} is from an earlier run; it was left as it was, because an input could not be analysed")
    else:
        output.emit("", path)
        console.say(f"no proved fix is fit for the patch, so the older patch in {path} was emptied")
    unpatched = [finding for finding in report.findings if not any(fix.in_patch for fix in finding.fixes)]
    if unsafe := {fix.patch for finding in unpatched for fix in finding.fixes if fix.risk and not fix.doubt}:
        console.say(f"{count(len(unsafe), 'unsafe fix', 'unsafe fixes')} left out; --unsafe-fixes takes them too")


def _unread_inputs(report: Report) -> set[str]:
    """Return the inputs of which nothing could be analysed."""
    read = {module.input for module in report.modules if module.functions or not module.skipped}
    return {module.input for module in report.modules} - read
