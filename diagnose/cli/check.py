"""`why-local INPUT...`: diagnose, and gate if asked."""

from pathlib import Path
from typing import TYPE_CHECKING

from diagnose.cli import common

if TYPE_CHECKING:
    from diagnose.model import Report
    from diagnose.report.page import Page

REVIEW_FORMATS = ("gcc", "sarif", "github", "gitlab", "markdown")
_DESCRIPTION = """Names the root cause of every local-memory access (STL/LDL) in CUDA code. Needs no GPU.

other commands, each with its own --help:
  why-local annotate INPUT [FILE[:LINE]]   the source, with causes and register pressure beside it
  why-local live INPUT --kernel K          live registers at every instruction
  why-local sweep INPUT                    registers, spills and occupancy under each register cap
  why-local diff OLD NEW                   which causes appeared, grew, shrank or went
  why-local explain [REASON]               a lesson on each reason"""
_EPILOG = "exit status: 0 analysed; 1 a gate tripped; 2 bad usage, or something could not be analysed"


def _parser() -> common.Parser:
    parser = common.Parser("", _DESCRIPTION, _EPILOG)
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="cubin, fatbin, .o, .a, .so, program, wheel, folder, .ptx, .cu, SASS listing, or - for standard input",
    )
    common.add_output_options(parser, ("text", "json", "html", *REVIEW_FORMATS))
    add("-v", "--verbose", action="store_true", help="show the instructions and the evidence")
    add("--cause", action="extend", type=common.comma_list, metavar="NAME", help="show only these causes or reasons")
    add(
        "--top",
        type=common.natural,
        metavar="N",
        help="findings to show of a large input (default 10; 0: all)",
    )
    add("--version", action="store_true", help="print the version")
    common.add_input_options(parser)
    add = parser.add_argument_group("proving and measuring").add_argument
    add("--verify", action="store_true", help="compile each fix on a copy, and report what it did")
    add("--patch", type=Path, metavar="FILE", help="write the verified source fixes as a diff (implies --verify)")
    add(
        "--verify-timeout",
        type=common.positive,
        default=120,
        metavar="SECONDS",
        help="limit for all experiments (default 120)",
    )
    add("--profile", type=Path, metavar="FILE", help="rank by an Nsight Compute report, or its source page as CSV")
    add = parser.add_argument_group("gating").add_argument
    add(
        "--fail-on",
        action="extend",
        type=common.comma_list,
        metavar="NAME",
        help="exit 1 on these causes or reasons, or `any`",
    )
    add("--baseline", type=Path, metavar="FILE", help="a JSON report whose findings pass; alone, it fails on any other")
    return parser


def run(words: list[str]) -> int:
    parser = _parser()
    arguments = parser.parse(words)
    if arguments.version:
        import diagnose

        print(f"why-local {diagnose.__version__}")
        return common.OK
    if not arguments.inputs:
        parser.error("give a cubin, a library, a .cu file or another input")
    from diagnose import model
    from diagnose.cli import output

    shows_code = arguments.format == "html" or arguments.profile is not None
    options = common.options_from(arguments)._replace(verify_timeout=arguments.verify_timeout, shows_code=shows_code)
    causes = model.checked_names(arguments.cause or (), "--cause")
    fail_on = model.checked_names(arguments.fail_on or (), "--fail-on")
    # Writing a JSON report over the baseline is how one accepts what is there now.
    if arguments.format == "json" and output.is_same_file(arguments.output, arguments.baseline):
        arguments.baseline, fail_on = None, ()
    given = [*arguments.inputs, arguments.profile, arguments.baseline]
    output.check_destination(arguments.output, given)
    output.check_destination(arguments.patch, [*given, arguments.output])
    baseline = None
    if arguments.baseline:
        from diagnose.report import json_report

        baseline, fail_on = json_report.load(arguments.baseline), fail_on or ("any",)
    report = common.diagnosed(arguments.inputs, options)
    unread = _unread_inputs(report)
    tripped = _gate(report, baseline, fail_on)
    if arguments.profile and report.functions:
        from diagnose.compare import profiling

        profiling.apply(report, arguments.profile)
    if causes:
        _keep_only(report, causes)
    if arguments.verify or arguments.patch:
        from diagnose.engine import pipeline

        _write_patch(pipeline.verify(report, options), arguments.patch)
    if arguments.output and unread and (arguments.output.is_file() or unread.issuperset(arguments.inputs)):
        common.say(f"{arguments.output} was left as it was, because an input could not be analysed")
    else:
        output.emit(rendered(report, arguments.format, arguments.verbose, arguments.top), arguments.output)
    if tripped:
        from diagnose.report.phrases import count

        common.say(f"{count(tripped, 'finding')} tripped the gate (--fail-on {','.join(fail_on)})")
    return common.say_problems(report.problems) or (common.GATE_TRIPPED if tripped else common.OK)


def _gate(report: "Report", baseline: "Report | None", fail_on: tuple[str, ...]) -> int:
    if not fail_on:
        return 0
    from diagnose.compare import comparison

    if baseline:
        comparison.compare(baseline, report)
    return len({finding.fingerprint for finding in report.findings if comparison.trips(finding, fail_on)})


def _keep_only(report: "Report", causes: tuple[str, ...]) -> None:
    for module in report.modules:
        module.functions = [f for f in module.functions if any(finding.matches(causes) for finding in f.findings)]
        for function in module.functions:
            function.findings, function.frames = (
                [finding for finding in function.findings if finding.matches(causes)],
                [],
            )
    for module in report.modules[:1] if not report.functions else ():
        module.notes.append(f"no finding has the cause or reason {' or '.join(causes)}")


def _write_patch(patch: str, path: Path | None) -> None:
    from diagnose.cli import output

    if path and patch:
        output.emit(patch, path)
        common.say(f"wrote {path}; review it, then run `git apply` on it")
    elif path:
        common.say(f"no source fix was verified, so {path} was not written")


def _unread_inputs(report: "Report") -> set[str]:
    """Return the inputs of which nothing could be analysed."""
    read = {module.input for module in report.modules if module.functions or not module.skipped}
    return {module.input for module in report.modules} - read


def rendered(report: "Report", form: str, verbose: bool = False, top: int | None = None) -> "Page | str":
    if form == "json":
        return report.to_json()
    if form == "text":
        from diagnose.report import text

        return text.render(report, verbose=verbose, top=top)
    if form == "html":
        from diagnose.report import html_report

        return html_report.render(report, top)
    if form == "sarif":
        from diagnose.report import sarif

        return sarif.render(report)
    if form == "markdown":
        from diagnose.report import markdown

        return markdown.render(report, top)
    from diagnose.report import review

    return {"gcc": review.gcc, "github": review.github, "gitlab": review.gitlab}[form](report)
