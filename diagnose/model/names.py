"""Mangled symbols, and the names that people read."""

import fnmatch
import functools
import re
from collections.abc import Iterable

import pycxxfilt

READABLE_LENGTH = 90
_NOISE = re.compile(r"\(anonymous namespace\)::|_GLOBAL__N__\w+::|_INTERNAL_\w+::|\[abi:\w+\]")
_BRACKET = re.compile(r"operator(?:<=>|<<=?|>>=?|[<>]=?|->|\(\))|->|[<>()]")
# Inside template arguments, namespaces and the casts of enum values say least.
_QUALIFIER = re.compile(r"\([\w: ]+\)(?=-?\d)|\b(?:[a-z_][a-z\d_]*::)+")
_ARGUMENT = re.compile(r"\w+<[^<>()]{1,24}>|(?:(?:true|false|-?\d\w*), )*'?-?\w+'?")  # a run of values counts as one
_FILE_HASH = re.compile(r"(?<=_)[0-9a-f]{8}(?![0-9a-f])")
# CuTe DSL and cuTile spell out the argument types, and Warp adds a hash.
_GENERATED = re.compile(
    r"^kernel_cutlass_(\w+?)_(?:object_at|tensor(?:ptr|\d))\w*$|^(\w+?)_Kt\d+_[A-Z]\w*$"
    r"|^(\w+)_[0-9a-f]{8}_cuda_kernel_(?:forward|(backward))$"
)
_SLOW_PATH = re.compile(r"slowpath|mediumpath|div_\w+_f64_full")
_MOST_DIFFERENCES = 6


@functools.lru_cache(maxsize=4096)
def demangle(symbol: str) -> str:
    """Demangle a symbol, also as ptxas names a callee (`$kernel$callee`), a clone (`f$1`) or a static function."""
    parts = [part for part in symbol.split("$") if part and not part.isdigit()]
    mangled = re.sub(r"^__nv_static_\d+_\w+?_(?=_Z)", "", parts[-1] if parts else symbol)
    try:
        return (mangled.startswith("_Z") and pycxxfilt.demangle(mangled)) or mangled
    except ValueError:
        return mangled


def is_helper(symbol: str) -> bool:
    """Say whether a routine comes from the compiler's own math library."""
    return "__internal_" in symbol or "__cuda_sm" in symbol


def is_slow_path(symbol: str) -> bool:
    """Say whether a routine is one that the inlined part of a division, root or sine calls for unusual operands."""
    return is_helper(symbol) and _SLOW_PATH.search(symbol) is not None


def _elide(name: str, keep_depth: int) -> str:
    """Replace what is nested deeper than `keep_depth` brackets with an ellipsis."""
    pieces = []
    depth = 0
    start = 0
    for bracket in _BRACKET.finditer(name):
        if bracket[0] in "<(":
            depth += 1
            if depth == keep_depth + 1:
                pieces.append(name[start : bracket.end()])
                start = bracket.end()
        elif bracket[0] in ">)" and depth:
            depth -= 1
            if depth == keep_depth:
                pieces.append("…" if bracket.start() > start else "")
                start = bracket.start()
    return "".join(pieces) + ("…" if depth > keep_depth else name[start:])


@functools.lru_cache(maxsize=4096)
def qualified(name: str) -> str:
    """Drop the parameter list, the `void`, anonymous namespaces and ABI tags."""
    name = _NOISE.sub("", name).removeprefix("void ").removesuffix(" const")
    depth = 0
    for bracket in reversed(list(re.finditer(r"[()]", name)) if name.endswith(")") else []):
        depth += 1 if bracket[0] == ")" else -1
        if not depth:
            return name[: bracket.start()]
    return name


def _with_bare_arguments(name: str) -> str:
    head, bracket, arguments = name.partition("<")
    return head + bracket + _QUALIFIER.sub("", arguments)


@functools.lru_cache(maxsize=4096)
def shorten(name: str) -> str:
    """Return a demangled name that fits a line: `cutlass::Kernel<cutlass::gemm::kernel::Gemm<…>>`."""
    name = _GENERATED.sub(lambda parts: " ".join(filter(None, parts.groups())), qualified(name))
    if len(name) > READABLE_LENGTH:
        name = _with_bare_arguments(name)
    for depth in (3, 2, 1, 0):
        if len(name) > READABLE_LENGTH:
            name = _elide(name, depth)
    return name if len(name) <= READABLE_LENGTH else "…" + name[-READABLE_LENGTH:]


@functools.lru_cache(maxsize=4096)
def _arguments(name: str) -> list[str]:
    return _ARGUMENT.findall(_with_bare_arguments(qualified(name)).partition("<")[2])


def among(name: str, others: Iterable[str]) -> str:
    """Shorten a name. If others shorten alike, keep the arguments that differ: `Kernel<…Shape<64, 64>…float…>`."""
    short = shorten(name)
    head = name.partition("<")[0]
    siblings = [other for other in others if other.startswith(head) and other != name] if "…" in short else []
    if short not in map(shorten, siblings):
        return short
    own = _arguments(name)
    telling: list[str] = []
    alike = [_arguments(other) for other in siblings]
    for at, argument in enumerate(own):
        agreeing = [other for other in alike if other[at : at + 1] == [argument]]
        if len(agreeing) < len(alike) and len(telling) < _MOST_DIFFERENCES:
            telling.append(argument)
        alike = agreeing
    return f"{short.partition('<')[0]}<…{'…'.join(telling)}…>" if telling else short


@functools.lru_cache(maxsize=4096)
def family(name: str) -> str:
    """Return what all instances of a template share: its qualified name."""
    return re.sub(r"<…?>|\(…?\)", "", _elide(qualified(name), 0)).rpartition(" ")[2]


def own_name(name: str) -> str:
    """Return `f` for `void ns::f<int>(float*)`."""
    return family(name).rpartition("::")[2]


def stable(name: str) -> str:
    """Return the qualified name without the hashes that nvcc derives from a file's path and contents."""
    return _FILE_HASH.sub("", qualified(name))


def parameter_list(name: str) -> str:
    """Return what `stable` leaves off the end of a name, likewise without hashes."""
    return _FILE_HASH.sub("", _NOISE.sub("", name).removeprefix("void ").removeprefix(qualified(name)))


def spellings(symbol: str) -> list[str]:
    """Return each way to write a function's name. The last is the one that a report shortens."""
    plain = _NOISE.sub("", demangle(symbol))
    return list(dict.fromkeys([symbol, demangle(symbol), plain, _with_bare_arguments(plain)]))


def matches(patterns: tuple[str, ...], symbol: str) -> bool:
    """A pattern is part of any spelling of the name, where `*`, `…` and `?` are wildcards."""
    if not patterns:
        return True
    globs = [f"*{pattern.replace('[', '[[]').replace('…', '*')}*" for pattern in patterns]
    return any(fnmatch.fnmatchcase(name, glob) for name in spellings(symbol) for glob in globs)
