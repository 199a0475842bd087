"""The units in fatbins and in PTX: which entries a GPU would run, and how PTX is assembled."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from diagnose.inputs import fatbin
from diagnose.inputs.unit import Unit, broken, once
from diagnose.model.errors import InputError
from diagnose.model.options import Options
from diagnose.toolchain import architectures, ptxas

_PROVIDED_BY_THE_DRIVER = {"vprintf", "__assertfail", "malloc", "free"}


class _Named(NamedTuple):
    name: str
    entry: fatbin.Entry


def in_fatbins(name: str, fatbins: Iterator[list[fatbin.Entry] | InputError], options: Options) -> Iterator[Unit]:
    """Cubins are numbered as `cuobjdump -lelf` numbers them."""
    stem = os.path.splitext(name)[0]
    counts = Counter[int]()
    for entries in fatbins:
        if isinstance(entries, InputError):
            yield broken(name, entries)
            continue
        cubins = []
        ptx = []
        for entry in entries:
            counts[entry.kind] += 1
            label = f"{stem}.{counts[entry.kind]}.{entry.arch}"
            if entry.kind == fatbin.CUBIN:
                cubins.append(_Named(f"{label}.cubin", entry))
            elif entry.kind == fatbin.PTX:
                ptx.append(_Named(f"{label}.ptx", entry))
        if cubins or ptx:
            yield from _in_fatbin(cubins, ptx, options)
        elif entries:
            yield broken(name, InputError("holds only link-time IR; diagnose the linked program or library"))


def _in_fatbin(cubins: list[_Named], ptx: list[_Named], options: Options) -> Iterator[Unit]:
    ptx_for = {entry.arch: entry for _, entry in ptx}
    for name, entry in cubins:
        source = Path(entry.source) if entry.source.endswith(".cu") else None
        unit = Unit(name, entry.arch, entry.unpack, source=source, stored=entry)
        if beside := ptx_for.get(entry.arch):
            unit = unit._replace(ptx_beside=beside.text, stored=(*entry, *beside))
        yield unit

    # Like the driver, turn to PTX for a GPU that has no cubin, and take the newest that it can run.
    newest_first = sorted(ptx, key=lambda named: (architectures.number(named.entry.arch), named.entry.arch))[::-1]
    if not options.archs and not cubins:
        name, entry = newest_first[0]
        yield from in_ptx(name, entry.arch, entry.text, options)
    for arch in options.archs:
        if any(architectures.selects((arch,), entry.arch) for _, entry in cubins):
            continue
        runnable = [named for named in newest_first if architectures.runs_ptx(arch, named.entry.arch)]
        if runnable:
            name, entry = runnable[0]
            yield from in_ptx(name, entry.arch, entry.text, options._replace(archs=(arch,)))
        else:  # under their own architectures, so that an error can say what the input has
            yield from (_assembled(name, entry.arch, entry.text, options) for name, entry in ptx)


def in_ptx(name: str, target: str, text: Callable[[], str], options: Options) -> Iterator[Unit]:
    for arch in ptxas.architectures_for(target, options.archs):
        yield _assembled(name, arch, text, options)


def _assembled(name: str, arch: str, text: Callable[[], str], options: Options) -> Unit:
    def assemble() -> bytes:
        ptx = text()
        return ptxas.assemble(ptx, arch, _options_for(ptx), options.timeout).cubin

    return Unit(name, arch, once(assemble), ptx=text)


def _options_for(ptx: str) -> list[str]:
    options = []
    if re.search(r"^\s*\.target\s.*\bdebug\b", ptx, re.MULTILINE) and ".debug_info" in ptx:
        options.append("-g")
    elif re.search(r"^\s*\.loc\s", ptx, re.MULTILINE):
        options.append("-lineinfo")
    # Calls to functions of other files, or a file with no kernel, only assemble as relocatable code.
    external = set(re.findall(r"\.extern\s+\.func\s*(?:\([^)]*\))?\s*([\w$]+)", ptx))
    if external - _PROVIDED_BY_THE_DRIVER or ".entry" not in ptx:
        options.append("-c")
    return options
