"""More registers or shared memory can make a launch fail: one of large blocks, or one whose whole grid must fit."""

import re
from collections.abc import Iterator, Sequence

from diagnose.binary import ptx
from diagnose.binary.cubin import FunctionFacts
from diagnose.fixes.attempt import Attempt
from diagnose.fixes.builder import Compiled
from diagnose.model import names
from diagnose.source.cuda.structure import heads, launching
from diagnose.source.cuda.structure.program import Program
from diagnose.toolchain import architectures

_COOPERATIVE = ("cudaLaunchCooperativeKernel", "cuLaunchCooperativeKernel", "cudaLaunchAttributeCooperative")
_POLLS = re.compile(r"\bld\.(?:volatile|acquire|relaxed)(?!\S*\.(?:shared|local|cta))|\bnanosleep")
_FENCES = re.compile(r"\bmembar\.(?:gl|sys)|\bfence\.\S*(?:gpu|sys)")


def _name_of(facts: FunctionFacts) -> str:
    return names.own_name(names.demangle(facts.symbol))


def _largest_block(facts: FunctionFacts) -> int:
    return facts.max_threads or architectures.largest_block(facts.registers or 0)


def resident_threads(arch: str, facts: FunctionFacts, block: int | None) -> int:
    """`block` stands in for launch bounds, where the kernel has none."""
    threads = facts.max_threads or block
    if not threads:
        return architectures.threads_per_sm(arch, facts.registers or 0)
    return threads * architectures.blocks_per_sm(arch, facts.registers or 0, threads, facts.shared_bytes)


def _outgrown(program: Program, before: Compiled, after: Compiled) -> Iterator[FunctionFacts]:
    """Yield the kernels that now allow smaller blocks than a launch may ask for."""
    for old, new in before.beside(after):
        largest = _largest_block(new)
        if new.is_kernel and largest < _largest_block(old) and not _launches_fit(program, _name_of(new), largest):
            yield new


def _launches_fit(program: Program, kernel: str, largest: int) -> bool:
    sizes = launching.block_sizes(program, kernel)
    return sizes is not None and all(size <= largest for size in sizes)


def _may_wait_for_blocks(compiled: Compiled, kernel: FunctionFacts) -> bool:
    """A barrier across the grid polls global memory, by loads or by atomics."""
    function = ptx.find_function([compiled.ptx], kernel.symbol)
    body = function.text[function.body : function.end] if function else ""
    code = compiled.ptx if re.search(r"\bcall[.\s]", body) else body
    return bool(_POLLS.search(code) or ("atom." in code and _FENCES.search(code)))


def _has_dynamic_shared(program: Program, compiled: Compiled, kernel: FunctionFacts) -> bool:
    function = ptx.find_function([compiled.ptx], kernel.symbol)
    is_declared = function is None or function.uses_dynamic_shared
    return is_declared or launching.asks_for_shared_memory(program, _name_of(kernel))


def risk(program: Program, before: Compiled, after: Compiled, block: int | None) -> str | None:
    for kernel in _outgrown(program, before, after):
        return f"a launch of `{_name_of(kernel)}` with more than {_largest_block(kernel)} threads a block then fails"
    arch = after.cubin.arch
    for old, new in before.beside(after):
        if new.is_kernel and new.shared_bytes > old.shared_bytes and _has_dynamic_shared(program, after, new):
            return f"beside its dynamic shared memory, a launch of `{_name_of(new)}` may ask for too much"
        has_fewer = new.is_kernel and resident_threads(arch, new, block) < resident_threads(arch, old, block)
        if has_fewer and (_may_wait_for_blocks(after, new) or any(map(program.mentions, _COOPERATIVE))):
            return f"fewer blocks of `{_name_of(new)}` fit the GPU at once, and it may need all of them running"
    return None


def bounds(program: Program, pairs: Sequence[tuple[Compiled, Compiled]]) -> Attempt | None:
    """Return launch bounds that hold the outgrown kernels to the largest block that they allow today."""
    outgrown = {_name_of(kernel) for pair in pairs for kernel in _outgrown(program, *pair) if not kernel.max_threads}
    today = [facts for before, _ in pairs for facts in before.facts.values()]
    edits = []
    sizes = set()
    for name in sorted(outgrown):
        defined = [head for head in heads.named(program, name) if head.is_kernel and head.body]
        threads = max(_largest_block(facts) for facts in today if _name_of(facts) == name)
        # An instance in another file may allow larger blocks than any that we have seen.
        is_open = any(head.is_template and program.is_header(head.name) for head in defined)
        if len(defined) != 1 or defined[0].says("__maxnreg__") or (is_open and threads < architectures.LARGEST_BLOCK):
            return None
        edits.append(defined[0].name.prefixed(f"__launch_bounds__({threads}, 1) "))
        sizes.add(threads)
    if not edits:
        return None
    what = f"`__launch_bounds__({min(sizes)}, 1)`" if len(sizes) == 1 else "`__launch_bounds__`"
    return Attempt(f"add {what}, so that every launch still fits", tuple(edits))
