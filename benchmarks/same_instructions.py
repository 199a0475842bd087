"""Check that the instructions decoded word by word are those of nvdisasm's listing.

    python -m benchmarks.same_instructions [--arch sm_90] [--all] [--most N] INPUT...

It compares the functions that use local memory, or with `--all` every function: the text, operands, reads and writes
of each instruction, where each label points, the callees in each section, the spill marks, and the source positions.
"""

import argparse
import itertools
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from diagnose.binary import machine_code
from diagnose.binary.cubin import Cubin, FunctionFacts
from diagnose.binary.line_table import LineTable
from diagnose.inputs.discover import Discovery
from diagnose.model.options import Options
from diagnose.sass import listing
from diagnose.sass.listing import Section
from diagnose.sass.operation import SPILL_MARK
from diagnose.sass.words import Words
from diagnose.toolchain import architectures
from diagnose.toolchain.disassembler import Disassembly, WordDisassembly

_LABEL = re.compile(r"\.L_\w+")
_COPY_NUMBER = re.compile(r"__\d+(?=\))")  # a listing numbers the linker's copies of one helper


def _comparable(section: Section) -> Iterator[object]:
    """Yield the instructions with each label spelt as the place that it points to."""

    def plain(text: str) -> str:
        return _COPY_NUMBER.sub("", _LABEL.sub(lambda label: str(section.labels[label[0]]), text))

    for address, operation in zip(section.addresses, section.operations, strict=True):
        yield (
            hex(address),
            operation._replace(
                text=plain(operation.compact_text),
                operands=tuple(operand._replace(name=plain(f"({operand.name})")) for operand in operation.operands),
                annotation=plain(operation.annotation.replace(SPILL_MARK, "")),
            ),
        )
    yield {name: section.labels[name] for name in section.functions}


def _unequal_parts(decoded: Section, listed: Section, facts: FunctionFacts) -> Iterator[tuple[object, object]]:
    for ours, theirs in zip(_comparable(decoded), _comparable(listed), strict=True):
        if ours != theirs:
            yield ours, theirs
    pairs = zip(listed.addresses, listed.operations, strict=True)
    marks = {address for address, operation in pairs if operation.annotation == SPILL_MARK}
    if marks != facts.spill_marks:
        yield facts.spill_marks, marks
    # A listing prints a position only when its innermost line changes, even from one function to the next.
    for index in range(1, len(listed.positions)):
        position = decoded.positions[index]
        printed = listed.positions[index]
        is_fresh = printed and printed != listed.positions[index - 1]
        is_line_wrong = position and printed and position[0] != printed[0]
        if is_line_wrong or (is_fresh and position != printed):
            yield (hex(listed.addresses[index]), position), printed


def differences(cubin: Cubin, functions: Sequence[FunctionFacts]) -> Iterator[str]:
    """Yield the first difference in each function."""
    codes = {facts.symbol: machine_code.of(cubin, facts) for facts in functions}
    stated = {facts.symbol: facts for facts in functions}
    table = LineTable(cubin)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "code.cubin")
        path.write_bytes(cubin.data)
        distinct = {word for code in codes.values() for word in code.words()}
        run = WordDisassembly(distinct, cubin.arch, path.parent, Options())
        words = Words(run.words, run.text(), cubin.arch)
        text = Disassembly(path, cubin.arch, [facts.symbol_index for facts in functions], ["-gi"], Options()).text()
    for listed in listing.read(text, cubin.arch):
        if code := codes.pop(listed.symbol, None):
            facts = stated[code.symbol]
            decoded = words.section(code)
            decoded.positions = table.positions(facts, decoded.addresses)
            for ours, theirs in itertools.islice(_unequal_parts(decoded, listed, facts), 1):
                yield f"{code.symbol}:\n  words    {ours}\n  listing  {theirs}"
    yield from (f"{symbol}: not in the listing" for symbol in codes)


def decodable(cubin: Cubin) -> list[FunctionFacts]:
    """Return the functions that need no listing, but for the linker's copies of helpers, which share a name."""
    symbols = [facts.symbol for facts in cubin.functions]
    single = [facts for facts in cubin.functions if symbols.count(facts.symbol) == 1]
    return [facts for facts in single if not machine_code.of(cubin, facts).needs_listing]


def _cubins(path: str, archs: tuple[str, ...]) -> Iterator[Cubin]:
    for unit in Discovery(Options(archs=archs)).of_path(path):
        if unit.arch is None or architectures.selects(archs, unit.arch):
            data = unit.load()
            if isinstance(data, bytes):
                cubin = Cubin(data)
                if architectures.number(cubin.arch) >= architectures.OLDEST_IN_CUDA_13:
                    yield cubin


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--arch", action="append", default=[])
    parser.add_argument("--all", action="store_true", help="also the functions that use no local memory")
    parser.add_argument("--most", type=int, default=sys.maxsize, help="at most this many functions of each cubin")
    arguments = parser.parse_args()
    print("| Input | Functions | Instructions | Functions that differ |\n|---|--:|--:|--:|")
    failed = False
    for path in arguments.inputs:
        compared: list[FunctionFacts] = []
        found: list[str] = []
        for cubin in _cubins(path, tuple(arguments.arch)):
            functions = [facts for facts in decodable(cubin) if arguments.all or facts.uses_local_memory]
            functions = functions[:: len(functions) // arguments.most + 1]
            if functions:
                compared += functions
                found += differences(cubin, functions)
        for difference in found:
            print(difference, file=sys.stderr)
        instructions = sum(facts.instructions for facts in compared)
        print(f"| `{Path(path).name}` | {len(compared):,} | {instructions:,} | {len(found)} |", flush=True)
        failed = failed or bool(found)
    sys.exit(failed)


if __name__ == "__main__":
    main()
