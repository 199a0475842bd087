"""The options that the commands share."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from diagnose.cli import settings
from diagnose.model.errors import InputError
from diagnose.model.options import Options


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, epilog: str | None = None) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(
            f"why-local {command}".strip(), None, description, epilog, formatter_class=formatter, allow_abbrev=False
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")

    def parse(self, words: Sequence[str]) -> argparse.Namespace:
        """Whatever follows `--` goes to the compiler."""
        end = words.index("--") if "--" in words else len(words)
        arguments = self.parse_intermixed_args(words[:end])
        arguments.compiler_flags = list(words[end + 1 :])
        return arguments


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"`{text}` is not a positive whole number")
    return int(text)


def natural(text: str) -> int:
    return 0 if text == "0" else positive(text)


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def add_input_options(parser: Parser) -> None:
    group = parser.add_argument_group("selecting and reading input")
    add = group.add_argument
    add(
        "--kernel",
        action="append",
        metavar="PATTERN",
        help="only functions whose mangled or demangled name holds this; * and ? are wildcards",
    )
    add(
        "--arch",
        action="extend",
        type=comma_list,
        metavar="sm_XX",
        help="only this architecture; also the target for .cu (default sm_90) and PTX",
    )
    add(
        "-I",
        dest="includes",
        action="append",
        default=[],
        metavar="DIR",
        help="include folder for a .cu; other compiler flags go after --",
    )
    add("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]", help="macro for a .cu")
    add(
        "--compile-commands",
        type=Path,
        metavar="PATH",
        help="compile_commands.json or its folder (default: the nearest that lists the file)",
    )
    add(
        "--source-root",
        action="append",
        type=Path,
        metavar="DIR",
        help="where sources are if they moved since the build",
    )
    add(
        "--library",
        action="append",
        metavar="PATTERN",
        help="files or a folder that are not yours to change; after `!`, ones that are",
    )
    add("--nvdisasm", default="", metavar="PATH", help="the nvdisasm to use; sm_70 needs version 12")
    add("--ptxas", default="", metavar="PATH", help="the ptxas for trials (default: the one that built the code)")
    add("-j", "--jobs", type=positive, metavar="N", help="processes to use (default: every core)")
    add(
        "--timeout",
        type=positive,
        default=600,
        metavar="SECONDS",
        help="limit for one run of a compiler or nvdisasm (default 600)",
    )
    add("--no-cache", action="store_true", help="neither use nor keep the results of earlier runs")
    add("--no-config", action="store_true", help="ignore why-local.toml and pyproject.toml")


def add_output_options(parser: Parser, formats: Sequence[str]) -> None:
    parser.add_argument("--format", choices=formats, default="text", help="default: text")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write here in place of standard output")


def options_from(arguments: argparse.Namespace, folder: Path | None = None) -> Options:
    """The settings are those nearest to `folder`, or to the working folder."""
    if not arguments.no_config:
        settings.apply(arguments, folder)
    for root in arguments.source_root or ():
        if not root.is_dir():
            raise InputError(f"--source-root {root} is not a folder")
    flags = [*(f"-I{folder}" for folder in arguments.includes), *(f"-D{macro}" for macro in arguments.defines)]
    return Options(
        archs=tuple(dict.fromkeys(f"sm_{arch}" if arch[:1].isdigit() else arch for arch in arguments.arch or ())),
        kernels=tuple(arguments.kernel or ()),
        compiler_flags=(*flags, *arguments.compiler_flags),
        compile_commands=arguments.compile_commands,
        source_roots=tuple(arguments.source_root or ()),
        libraries=tuple(arguments.library or ()),
        nvdisasm=arguments.nvdisasm,
        ptxas=arguments.ptxas,
        cache=not arguments.no_cache,
        jobs=arguments.jobs or len(os.sched_getaffinity(0)),
        timeout=arguments.timeout,
    )
