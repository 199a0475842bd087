"""Turn a project's compiler flags into ones that are safe to run and give the same device code.

Each flag is passed on, or known to leave device code alone, or refused by name. None that writes a file, or that
loads or runs a program, is passed on, since a compile database may have come with a checkout.
"""

import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from diagnose.inputs import limits
from diagnose.model.errors import InputError
from diagnose.toolchain import nvcc_flags, ptxas
from diagnose.toolchain.nvcc_flags import Flag

# nvcc puts values into a shell command: paths and macros in double quotes, and the rest as they are.
_QUOTED_BY_NVCC = ("-I", "-isystem", "-include", "-ccbin")
_ACTIVE_IN_QUOTES = re.compile(r'`|\$[({]|\\\\"|\\$')
_PLAIN = re.compile(r"[\w=+.,/:@%-]*")

_PREPROCESSOR = re.compile(r"(-[DUI]|-isystem|-iquote|-idirafter|-include|-imacros|--sysroot|-isysroot)=?(.*)", re.S)
_SAME_IN_NVCC = ("-D", "-U", "-I", "-isystem", "-include")
_OUTPUT_WITH_VALUE = ("-o", "-x", "-MF", "-MT", "-MQ", "-MJ", "-Xlinker", "-Xassembler", "-L", "-l", "--param")
_NO_DEVICE_CODE = re.compile(
    r"-(W(?!p,).*|w|g(gdb|dwarf|split-dwarf|line-.*|z)?[-\d]*|c|S|v|M[MDPGFTQ]*|[lL].+|pipe|pedantic.*|shared|rdynamic"
    r"|static.*|pg|-?coverage|-?save-temps.*|f(no-)?(diagnostics|color-diagnostics|message-length|\w+-prefix-map).*)"
)
# Under nvcc the host compiler only preprocesses device code. These set macros, or the layout of types.
_SEEN_BY_DEVICE_CODE = re.compile(
    r"-(std=.+|O.*|m(?!llvm).+|pthread|nostdinc.*|f(no-)?(openmp|(un)?signed-char|short-(enums|wchar)|pack-struct(=\d+)?"
    r"|fast-math|finite-math-only|exceptions|rtti|char8_t|permissive|ms-extensions|coroutines|concepts|PI[CE]|pi[ce]))"
)
_FOR_HOST_CODE = re.compile(r"-f(?!device|cuda|gpu).+|-B.+|--gcc-toolchain=.+")
_FRONT_END_DIAGNOSTICS = re.compile(r"--(diag_\w+(=.*)?|(no_)?display_error_number|promote_warnings)|\w+")

_CLANG_ARCHITECTURE = re.compile(r"--(?:cuda-gpu-arch|offload-arch)=(.+)")
_CLANG_SHAPES_CODE = re.compile(
    r"-stdlib=.+|-f(no-)?((cuda|gpu)-[a-z-]+|fp-(contract|model)=\w+|(unroll-loops|(slp-)?vectorize|inline[a-z-]*|wrapv)"
    r"|strict-[a-z-]+|[a-z-]*math[a-z-]*|approx-func|signed-zeros|honor-\w+|builtin|visibility[\w=-]*|jump-tables"
    r"|(template|constexpr|bracket)-\w+=\d+|sized-deallocation|denormal-fp-math[\w=,-]+)"
)
_CLANG_LEAVES_CODE_ALONE = re.compile(
    r"--(no-)?cuda-(include-ptx=.+|version-check|device-only|compile-host-device)|--(cuda|ptxas)-path=.+|-Qunused-arg.*"
    r"|--(no-)?offload-new-driver|--gcc-(toolchain|install-dir)=.+|--target=.+|-f(no-)?(omit-frame-pointer|plt|common"
    r"|stack-(protector|clash).*|(function|data)-sections|time-trace.*|error-limit=\d+|lto.*|use-ld=.+|cf-protection.*)"
)


def for_nvcc(words: Iterable[str], directory: Path) -> list[Flag]:
    """Return the flags to pass on, with the architectures and `-ccbin` among them."""
    kept: list[Flag] = []
    for_host: list[str] = []
    for_ptxas: list[str] = []
    for flag in _with_option_files(words, directory):
        if flag.name in nvcc_flags.SHAPE_CODE | nvcc_flags.ARCHITECTURES or flag.name == "-ccbin":
            kept.append(flag)
        elif flag.name == "-dc":
            kept.append(Flag("-rdc", "true"))
        elif flag.name == "-Xcompiler":
            for_host += _words_in(flag)
        elif flag.name == "-Xptxas":
            for_ptxas += _words_in(flag)
        elif flag.name == "-Xcudafe":
            if not all(_FRONT_END_DIAGNOSTICS.fullmatch(word) for word in _words_in(flag)):
                raise _refusal(flag.word)
        elif flag.name == "-Xcicc" and re.fullmatch(r"-O\d", flag.value or ""):
            kept.append(flag)
        elif flag.name not in nvcc_flags.LEAVE_CODE_ALONE:
            for_host.append(flag.word)  # nvcc forwards what it does not know
    kept = [*_from_host_flags(for_host, directory), *kept]
    kept += [Flag("-Xptxas", option) for option in _ptxas_options(for_ptxas)]
    for flag in kept:
        _check_stays_text(flag)
    return kept


def for_clang(words: Iterable[str], directory: Path) -> list[Flag]:
    """Return the flags to pass on, with the architectures in nvcc's terms."""
    kept: list[Flag] = []
    for_ptxas: list[str] = []
    remaining = _gcc_style(words, directory)
    for flag in remaining:
        if flag.value is not None:
            separator = "=" if flag.name == "--sysroot" else ""
            kept.append(Flag(f"{flag.name}{separator}{flag.value}"))
        elif named := _CLANG_ARCHITECTURE.fullmatch(flag.name):
            kept += [Flag("-arch" if arch == "native" else "-gencode", arch) for arch in named[1].split(",")]
        elif flag.name == "-Xcuda-ptxas":
            for_ptxas.append(next(remaining, Flag("")).name)
        elif flag.name in ("-target", "-Xcuda-fatbinary", "-Xarch_host"):
            next(remaining, None)
        elif _SEEN_BY_DEVICE_CODE.fullmatch(flag.name) or _CLANG_SHAPES_CODE.fullmatch(flag.name):
            kept.append(flag)
        elif not (_NO_DEVICE_CODE.fullmatch(flag.name) or _CLANG_LEAVES_CODE_ALONE.fullmatch(flag.name)):
            _check_is_a_file(flag.name)
    for option in _ptxas_options(for_ptxas):
        kept += [Flag("-Xcuda-ptxas"), Flag(option)]
    return kept


def _with_option_files(words: Iterable[str], directory: Path, depth: int = 0) -> Iterator[Flag]:
    for flag in nvcc_flags.parse(words):
        if flag.name == "-optf" or flag.name.startswith("@"):
            for name in flag.items or [flag.name[1:]]:
                yield from _with_option_files(_read_options(directory / name, depth), directory, depth + 1)
        else:
            yield flag


def _read_options(path: Path, depth: int) -> list[str]:
    if depth > limits.NESTING:
        raise InputError(f"option files nest more than {limits.NESTING} deep at {path}")
    if not path.is_file():
        raise InputError(f"the option file {path} is missing")
    limits.check_size(str(path), path.stat().st_size, limits.SOURCE_BYTES)
    return shlex.split(path.read_text("utf-8-sig"))


def _words_in(flag: Flag) -> list[str]:
    """nvcc cuts the value at commas, and the shell that it starts cuts it at spaces."""
    value = flag.value or ""
    if value.startswith('"') and value.endswith('"'):  # which nvcc takes off
        value = value[1:-1]
    return shlex.split(" ".join(Flag(flag.name, value).items))


def _gcc_style(words: Iterable[str], directory: Path, depth: int = 0) -> Iterator[Flag]:
    """Read the flags of gcc or clang. Only those of the preprocessor get a value, and outputs are left out."""
    remaining = iter(words)
    for word in remaining:
        if word.startswith("@"):
            yield from _gcc_style(_read_options(directory / word[1:], depth), directory, depth + 1)
        elif word.startswith("-Wp,"):
            yield from _gcc_style(word.split(",")[1:], directory, depth)
        elif option := _PREPROCESSOR.fullmatch(word):
            yield Flag(option[1], option[2] or next(remaining, ""))
        elif word in _OUTPUT_WITH_VALUE:
            next(remaining, None)
        else:
            yield Flag(word)


def _from_host_flags(words: list[str], directory: Path) -> Iterator[Flag]:
    for flag in _gcc_style(words, directory):
        if flag.value is not None and flag.name in _SAME_IN_NVCC:
            yield Flag(flag.name, flag.value.replace(",", "\\,"))
        elif flag.value is not None:
            yield Flag("-Xcompiler", f"{flag.name},{flag.value}")
        elif _SEEN_BY_DEVICE_CODE.fullmatch(flag.name):
            yield Flag("-Xcompiler", flag.name)
        elif not (_NO_DEVICE_CODE.fullmatch(flag.name) or _FOR_HOST_CODE.fullmatch(flag.name)):
            _check_is_a_file(flag.name)


def _ptxas_options(words: list[str]) -> list[str]:
    if unknown := ptxas.unknown_options(words):
        raise _refusal(f"-Xptxas {unknown[0]}")
    return ptxas.code_options(words)


def _check_is_a_file(word: str) -> None:
    if word.startswith("-") and word != "--":
        raise _refusal(word)


def _check_stays_text(flag: Flag) -> None:
    value = flag.value or ""
    if flag.name in nvcc_flags.ARCHITECTURES:
        return  # only the names in it are used
    if flag.name in ("-D", "-U"):
        is_safe = not _ACTIVE_IN_QUOTES.search(value)
    elif flag.name in _QUOTED_BY_NVCC:
        is_safe = not _ACTIVE_IN_QUOTES.search(value) and '"' not in value
    else:
        is_safe = bool(_PLAIN.fullmatch(value))
    # A comma would start another option for the program that gets the value.
    starts_option = flag.name in ("-Xcompiler", "-Xptxas") and re.search(r",[-@]", value)
    if not is_safe or starts_option:
        raise InputError(f"nvcc would run {value!r} as a shell command")


def _refusal(word: str) -> InputError:
    return InputError(f"`{word}` may shape device code and cannot be passed on; diagnose the file that the build made")
