"""Choose how a source file is built, from the project's commands and the user's options, and build it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from diagnose.cache import witness
from diagnose.inputs import compile_database
from diagnose.inputs.compile_database import Command
from diagnose.model.errors import InputError, ToolError
from diagnose.model.options import Options
from diagnose.toolchain import architectures, compilers, nvcc_flags, targets
from diagnose.toolchain.build import Build
from diagnose.toolchain.nvcc_flags import Flag
from diagnose.toolchain.targets import Target

_UNIT_SUFFIXES = (".cu", ".cpp", ".cc", ".cxx")
_WRONG_TARGET = re.compile(r"(not supported on|requires|cannot be compiled for) .*(\.target|architecture)")


def builds_for(path: Path, options: Options, built: Path | None = None) -> list[Build]:
    """Return one build for each command and architecture. `built` is the binary that came of it, if there is one."""
    source = Path(os.path.abspath(path))
    commands = compile_database.commands_for(source, options, built)
    if options.compile_commands and not commands:
        raise InputError(f"{options.compile_commands} has no command for {path}")
    commands = commands or [Command(Path.cwd(), [])]
    everything = [build for command in commands for build in _as_the_project_does(source, command, options)]
    if not options.archs:
        return list(dict.fromkeys(everything))
    chosen = []
    for arch in options.archs:
        same = [build for build in everything if architectures.selects((arch,), build.arch)]
        chosen += same or [build._replace(arch=arch, virtual_arch="") for build in everything]
    return list(dict.fromkeys(chosen))


def behind_binary(files: Iterable[str], arch: str, options: Options, built: Path | None) -> Build | None:
    """Return how a cubin was built, if a compile database has one of the CUDA files that its line info names."""
    sources = (Path(file) for file in files if file.endswith(_UNIT_SUFFIXES) and os.path.isabs(file))
    listed = [source for source in sources if compile_database.builds_as_cuda(source, options, built)]
    if len(listed) != 1 or not witness.is_file(listed[0]):
        return None
    return builds_for(listed[0], options._replace(archs=(arch,)), built)[0]


def _as_the_project_does(source: Path, command: Command, options: Options) -> list[Build]:
    """The user's flags come after the project's, and their architectures replace the project's."""
    typed = [_from_here(flag) for flag in nvcc_flags.parse(options.compiler_flags)]
    if command.clang:
        added = options.compiler_flags
    else:
        added = tuple(flag.word for flag in typed if flag.name not in nvcc_flags.ARCHITECTURES)
    flags = (*(flag.word for flag in command.flags if flag.name not in nvcc_flags.ARCHITECTURES), *added)
    named = _targets(typed, command, options) or _targets(command.flags, command, options)
    return [
        Build(
            source,
            command.directory,
            flags,
            target.arch,
            command.nvcc,
            command.clang,
            target.virtual_arch,
            options.cache,
        )
        for target in named or [Target(architectures.DEFAULT)]
    ]


def _targets(flags: list[Flag], command: Command, options: Options) -> list[Target]:
    chosen = [flag for flag in flags if flag.name in nvcc_flags.ARCHITECTURES]
    if options.archs:  # which says what `native` cannot on a machine with no GPU
        chosen = [flag for flag in chosen if flag.value != "native"]
    return targets.named_by(chosen, command.nvcc)


def _from_here(flag: Flag) -> Flag:
    """The compiler runs in the build's folder, while the user's paths start from this one."""
    if flag.name in ("-I", "-isystem", "-include") and flag.value and os.path.exists(flag.value):
        return Flag(flag.name, os.path.abspath(flag.value))
    return flag


def cubin_of(build: Build, seconds: float) -> bytes:
    """Compile. If the code is for another GPU, the error says which."""
    try:
        return compilers.compile_source(build, seconds)
    except ToolError as error:
        if _WRONG_TARGET.search(str(error)):
            for arch in architectures.with_other_instructions(build.arch):
                if _compiles(build._replace(arch=arch, virtual_arch=""), seconds):
                    raise ToolError(f"the code is not for {build.arch}; add `--arch {arch}` ({error})") from error
        raise


def _compiles(build: Build, seconds: float) -> bool:
    try:
        compilers.compile_source(build, seconds)
    except ToolError:
        return False
    return True
