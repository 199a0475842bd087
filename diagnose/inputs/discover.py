"""Walk an input, by its content and not its name, down to the cubins and listings in it."""

import functools
import io
import lzma
import os
import re
import shutil
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, TypeVar

from diagnose.cache import witness
from diagnose.inputs import (
    builds,
    caches,
    compile_database,
    device_code,
    elf,
    fatbin,
    limits,
    members,
    records,
    static_library,
)
from diagnose.inputs.leftovers import Leftovers
from diagnose.inputs.unit import Unit, broken, mapped, once, text_of
from diagnose.model.errors import DiagnoseError, InputError
from diagnose.model.lazy import LazyModule
from diagnose.model.options import Options
from diagnose.toolchain import ptxas

if TYPE_CHECKING:
    import zipfile
else:
    zipfile = LazyModule("zipfile")

_LISTING = re.compile(r"/\*[0-9a-f]{4,}\*/[ \t]+[@A-Z{]|^\s*\.(elftype|headerflags)\s|^Fatbin elf code:", re.MULTILINE)
_SOURCE = re.compile(r"\b__(global|device)__\b")
_FATBIN_SECTIONS = (".nv_fatbin", "__nv_relfatbin")  # beside linked code, the second holds the same functions again
Member = TypeVar("Member", bound=PurePath)


class Discovery:
    """The walk over one input."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._unpacked = 0
        self._read: set[Path] = set()
        self.notes: list[str] = []  # on what a folder holds that is no part of it

    def of_path(self, typed: str) -> Iterator[Unit]:
        path = Path(typed)
        try:
            if typed == "-" and sys.stdin is None:
                yield broken("<stdin>", InputError("standard input is closed"))
            elif typed == "-":
                yield from self.of_bytes("<stdin>", sys.stdin.buffer.read(limits.TEXT_BYTES + 1))
            elif stat.S_ISDIR(mode := os.stat(typed).st_mode):
                yield from self._directory(path)
            else:
                with path.open("rb") as file:
                    data = mapped(file) if stat.S_ISREG(mode) else memoryview(file.read(limits.TEXT_BYTES + 1))
                yield from self._on_disk(path.name, data, 0, path)
        except OSError as error:
            yield broken(path.name, error)

    def of_bytes(self, name: str, data: bytes) -> Iterator[Unit]:
        return self._content(name, memoryview(data), 0)

    def _on_disk(self, name: str, data: memoryview, depth: int, path: Path) -> Iterator[Unit]:
        record = records.beside(path)
        for unit in self._content(name, data, depth, path):
            yield unit._replace(file=unit.file or path, record=record)

    def _content(self, name: str, data: memoryview, depth: int, path: Path | None = None) -> Iterator[Unit]:
        head = bytes(data[: members.HEAD_BYTES])
        try:
            if depth > limits.NESTING:
                raise InputError(f"archives nest more than {limits.NESTING} deep")
            if not head:
                raise InputError("the input is empty")
            if elf.is_cubin(head):
                limits.check_size("the cubin", len(data), limits.CUBIN_BYTES)
                yield Unit(name, None, data.tobytes)
            elif head.startswith(elf.MAGIC) and name.endswith(".cubin"):
                raise InputError("corrupt: its header does not say that it is a cubin")
            elif head.startswith(elf.MAGIC):
                yield from device_code.in_fatbins(name, _fatbins_in_elf(data), self._options)
            elif head.startswith(fatbin.MAGIC):
                yield from device_code.in_fatbins(name, fatbin.fatbins(data), self._options)
            elif members.is_windows_binary(name, head):
                yield from device_code.in_fatbins(name, fatbin.embedded(data), self._options)
            elif head.startswith(static_library.MAGIC):
                for member, body in static_library.members(data):
                    if members.is_wanted(PurePath(member), bytes(body[: members.HEAD_BYTES])):
                        yield from self._content(f"{name}/{member}", body, depth + 1)
            elif head.startswith(static_library.THIN_MAGIC):
                yield from self._thin_archive(name, data, depth, path)
            elif head.startswith(members.NVVM_IR):
                raise InputError("holds only link-time or OptiX IR, which has no machine code yet")
            elif head.startswith(members.ZIP):
                yield from self._zip(name, data, depth)
            elif caches.is_cupy_file(head):
                yield from self._content(name, memoryview(caches.cupy_code(data)), depth + 1)
            elif caches.is_cutile_database(head):
                for key, cubin in caches.cutile_cubins(data):
                    yield from self._content(f"{name}/{key}", memoryview(cubin), depth + 1)
            else:
                yield from self._from_text(name, data, None if depth else path)
        except (DiagnoseError, OSError) as error:
            yield broken(name, error)

    def _directory(self, root: Path) -> Iterator[Unit]:
        def on_link_upwards(link: Path) -> None:
            self.notes.append(f"{link} links to a folder above {root}, and was not followed; name that to read it")

        found = list(members.files_under(root, on_link_upwards))
        leftovers = Leftovers()
        cubins = _cubins_by_stem(path for path, problem in found if not problem)
        for path, problem in found:
            name = str(path.relative_to(root))
            if problem:
                yield broken(name, problem)
            elif leftovers.include(path):
                self.notes.append(f"{path} was left out, because CMake no longer builds it")
            else:
                yield from self._member_file(name, path, 1, cubins.get(members.stem_of(path), []))

    def _thin_archive(self, name: str, data: memoryview, depth: int, path: Path | None) -> Iterator[Unit]:
        if path is None:
            raise InputError("a thin archive only lists object files, and they are not at hand")
        for member in static_library.listed_files(data):
            yield from self._member_file(f"{name}/{member}", path.resolve().parent / member, depth + 1, [])

    def _member_file(self, name: str, path: Path, depth: int, cubins: list[Path]) -> Iterator[Unit]:
        witness.note(path)
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise InputError("not a plain file")
            with path.open("rb") as file:
                if not members.is_wanted(path, file.read(members.HEAD_BYTES)) or path.resolve() in self._read:
                    return
                self._read.add(path.resolve())  # a folder may hold both a thin archive and what it lists
                data = mapped(file)
            if not _is_ptx_of_one(data, cubins, Path.read_bytes):
                yield from self._on_disk(name, data, depth, path)
        except (OSError, InputError) as error:
            yield broken(name, error)

    def _zip(self, name: str, data: memoryview, depth: int) -> Iterator[Unit]:
        damage = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OSError)
        try:
            archive = zipfile.ZipFile(io.BytesIO(data))
        except damage as error:
            raise InputError(f"truncated or corrupt zip: {error}") from error
        files = [member for member in archive.infolist() if not member.filename.endswith("/")]
        self._unpacked += sum(member.file_size for member in files)
        limits.check_size("what the archives unpack to", self._unpacked, limits.UNPACKED_BYTES)
        cubins = _cubins_by_stem(PurePath(member.filename) for member in files if member.file_size < limits.CUBIN_BYTES)
        for member in files:
            inner = f"{name}/{member.filename}"
            beside = cubins.get(members.stem_of(PurePath(member.filename)), [])
            try:
                body = _unpacked_if_wanted(archive, member)
                if body is None or _is_ptx_of_one(body, beside, lambda cubin: archive.read(str(cubin))):
                    continue
            except (*damage, KeyError, InputError) as error:
                yield broken(inner, InputError(f"cannot unpack: {error}"))
            else:
                yield from self._content(inner, body, depth + 1)

    def _from_text(self, name: str, data: memoryview, path: Path | None) -> Iterator[Unit]:
        """`path` is set only for a file that the user named: no other is compiled."""
        if path and path.suffix == ".py":
            raise InputError(f"Python compiles its kernels as it runs; use `why-local run -- python {path}`")
        if bytes(data[:2]) in (b"\xff\xfe", b"\xfe\xff"):
            raise InputError("the text is UTF-16; save it as UTF-8")
        text = "" if b"\0" in bytes(data[:64]) else text_of(data).rstrip("\0")
        named_as_source = path is not None and path.suffix in (".cu", ".cuh")
        is_source = path is not None and bool(_SOURCE.search(text))
        if _LISTING.search(text) and not (named_as_source and is_source):
            yield Unit(name, None, lambda: text)
        elif members.PTX.search(text) and (target := ptxas.target_of(text)):
            yield from device_code.in_ptx(name, target, lambda: text, self._options)
        elif path and text and (named_as_source or is_source or compile_database.builds_as_cuda(path, self._options)):
            for build in builds.builds_for(path, self._options):
                compiled = functools.partial(builds.cubin_of, build, self._options.timeout)
                yield Unit(name, build.arch, once(compiled), build, source=build.source)
        else:
            raise InputError(
                "not CUDA code: expected a cubin, a file that holds one, a SASS listing, PTX or CUDA source"
            )


def _fatbins_in_elf(data: memoryview) -> Iterator[list[fatbin.Entry] | InputError]:
    host = elf.Elf(data)
    for name in _FATBIN_SECTIONS:
        if section := host.named.get(name):
            return fatbin.fatbins(host.contents(section))
    if ".llvm.offloading" in host.named:
        raise InputError("holds only clang's link-time code; diagnose the linked program or library")
    return fatbin.embedded(data)


def _unpacked_if_wanted(archive: "zipfile.ZipFile", member: "zipfile.ZipInfo") -> memoryview | None:
    with archive.open(member) as packed:
        head = packed.read(members.HEAD_BYTES)
        if not members.is_wanted(PurePath(member.filename), head):
            return None
        limits.check_size("the member", member.file_size, limits.MEMBER_BYTES)
        with tempfile.TemporaryFile() as file:
            file.write(head)
            shutil.copyfileobj(packed, file)
            file.flush()
            return mapped(file)


def _cubins_by_stem(paths: Iterable[Member]) -> dict[PurePath, list[Member]]:
    cubins: dict[PurePath, list[Member]] = {}
    for path in paths:
        if path.suffix == ".cubin":
            cubins.setdefault(members.stem_of(path), []).append(path)
    return cubins


def _is_ptx_of_one(data: memoryview, cubins: list[Member], read: Callable[[Member], bytes]) -> bool:
    return members.is_text(data) and any(members.is_assembled_as(data, read(cubin)) for cubin in cubins)
