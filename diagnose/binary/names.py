"""Mangled symbols, and the names that people read."""

import fnmatch
import functools
import re

import pycxxfilt

READABLE_LENGTH = 90
_NOISE = re.compile(r"\(anonymous namespace\)::|_GLOBAL__N__\w+::|_INTERNAL_\w+::|\[abi:\w+\]")
_BRACKET = re.compile(r"operator(?:<=>|<<=?|>>=?|[<>]=?|->|\(\))|->|[<>()]")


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


def _elide(name: str, keep_depth: int) -> str:
    """Replace what is nested deeper than `keep_depth` brackets with an ellipsis."""
    pieces, depth, start = [], 0, 0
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


@functools.lru_cache(maxsize=4096)
def shorten(name: str) -> str:
    """Return a demangled name that fits a line: `cutlass::Kernel<cutlass::gemm::kernel::Gemm<…>>`."""
    name = qualified(name)
    if len(name) > READABLE_LENGTH:
        # Inside template arguments, namespaces and the casts of enum values say least.
        head, bracket, arguments = name.partition("<")
        name = head + bracket + re.sub(r"\([\w: ]+\)(?=-?\d)|\b(?:[a-z_][a-z\d_]*::)+", "", arguments)
    for depth in (3, 2, 1, 0):
        if len(name) > READABLE_LENGTH:
            name = _elide(name, depth)
    return name if len(name) <= READABLE_LENGTH else "…" + name[-READABLE_LENGTH:]


@functools.lru_cache(maxsize=4096)
def family(name: str) -> str:
    """Return what all instances of a template share: its qualified name."""
    return re.sub(r"<…?>|\(…?\)", "", _elide(qualified(name), 0)).rpartition(" ")[2]


def stable(name: str) -> str:
    """Return the name without the hashes that nvcc derives from a file's path and contents."""
    return re.sub(r"(?<=_)[0-9a-f]{8}(?![0-9a-f])", "", qualified(name))


def matches(patterns: tuple[str, ...], symbol: str) -> bool:
    """A pattern is part of the mangled or demangled name, where `*` and `?` are wildcards."""
    if not patterns:
        return True
    spellings = (symbol, demangle(symbol), _NOISE.sub("", demangle(symbol)))
    globs = [f"*{pattern.replace('[', '[[]').replace('…', '*')}*" for pattern in patterns]
    return any(fnmatch.fnmatchcase(name, glob) for name in spellings for glob in globs) or (
        shorten(spellings[1]) in patterns
    )
