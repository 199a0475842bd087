"""Which files of a folder or an archive are read. Those that should hold code are read even if damaged, and so fail."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath

from diagnose.inputs import caches, elf, fatbin, static_library
from diagnose.model.errors import InputError

ZIP = b"PK\x03\x04"
NVVM_IR = b"\xedCN\x7f"  # what `nvcc -ltoir` and `-optix-ir` write
HEAD_BYTES = 4096
PTX = re.compile(r"^[ \t]*\.version\s+\d+\.\d+\s*(//.*\s*)*\.target\s", re.MULTILINE)
_CONTAINERS = (fatbin.MAGIC, static_library.MAGIC, static_library.THIN_MAGIC, ZIP, NVVM_IR)
_WINDOWS_OBJECTS = (b"\x64\x86", b"\x64\xaa", b"\0\0\xff\xff")  # x64, ARM64, and /bigobj
_DEVICE_CODE = (".cubin", ".fatbin", ".ptx")
_HOST_CODE = re.compile(r"\.(o|obj|a|so(\.\d+)*|whl)$")  # as text: a linker script, or a Wavefront mesh
# LLVM bitcode, WebAssembly and Mach-O.
_OTHER_TOOLCHAINS = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b", b"\0asm", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_KERNEL = re.compile(rb"\.entry\s+([\w$]+)")


def is_windows_binary(name: str, head: bytes) -> bool:
    if head.startswith(b"MZ"):
        signature = int.from_bytes(head[0x3C:0x40], "little")
        return head[signature : signature + 4] == b"PE\0\0"
    return name.endswith((".obj", ".o")) and head.startswith(_WINDOWS_OBJECTS)  # two bytes alone prove too little


def is_wanted(path: PurePath, head: bytes) -> bool:
    if path.suffix in _DEVICE_CODE or head.startswith(_CONTAINERS) or is_windows_binary(path.name, head):
        return True
    if caches.is_cutile_database(head):
        return True
    if head.startswith(elf.MAGIC):
        return not elf.is_32_bit_or_big_endian(head)
    if _HOST_CODE.search(path.name):  # what a compiler that was killed or a full disk leaves is wanted, and so fails
        is_text = bool(head) and b"\0" not in head
        return not (head.startswith(_OTHER_TOOLCHAINS) or (is_text and path.suffix != ".o"))
    return bool(PTX.search(head.decode("utf-8-sig", "replace")))


def stem_of(path: PurePath) -> PurePath:
    """`nvcc --keep` leaves `k.compute_90.ptx` beside `k.sm_90.cubin`."""
    return path.parent / path.name.partition(".")[0]


def is_text(data: memoryview) -> bool:
    head = bytes(data[:64])
    return bool(head) and b"\0" not in head and not head.startswith(_CONTAINERS)


def is_assembled_as(ptx: memoryview, cubin: bytes) -> bool:
    """Say whether the cubin has every kernel of the PTX, so that the PTX needs no reading."""
    return elf.is_cubin(cubin) and all(b".text.%s\0" % name in cubin for name in _KERNEL.findall(ptx))


def files_under(root: Path, on_link_upwards: Callable[[Path], None]) -> Iterator[tuple[Path, Exception | None]]:
    """Yield each file once, and each place that may hide code with what stops us from reading it."""
    seen: set[str] = set()
    unreadable: list[OSError] = []
    # Links come last, so that a file goes by its own name: `libx.so.1`, not `libx.so`.
    starts = [root]
    links: list[Path] = []
    while starts:
        for folder, subfolders, files in os.walk(starts.pop(0), onerror=unreadable.append):
            if not _is_first_visit(folder, seen):
                subfolders.clear()
                continue
            subfolders[:] = sorted(name for name in subfolders if name != ".git")
            for link in filter(Path.is_symlink, (Path(folder, name) for name in subfolders)):
                if link.resolve() in root.resolve().parents:  # it would bring in everything around the input
                    on_link_upwards(link)
                else:
                    starts.append(link)
            for path in sorted(Path(folder, name) for name in files):
                if path.is_symlink():
                    links.append(path)
                else:
                    yield from _visit(path, seen)
    for path in links:
        yield from _visit(path, seen)
    yield from ((Path(error.filename), error) for error in unreadable)


def _is_first_visit(path: str | Path, seen: set[str]) -> bool:
    real = os.path.realpath(path)
    is_first = real not in seen
    seen.add(real)
    return is_first


def _visit(path: Path, seen: set[str]) -> Iterator[tuple[Path, Exception | None]]:
    try:
        if stat.S_ISREG(path.stat().st_mode) and _is_first_visit(path, seen):
            yield path, None
    except OSError as error:
        if path.suffix in _DEVICE_CODE or _HOST_CODE.search(path.name):
            yield path, InputError("the link leads nowhere") if path.is_symlink() else error
