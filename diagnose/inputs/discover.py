"""Walk an input, by its content and not its name, down to the cubins and listings in it."""

import functools
import mmap
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import IO, NamedTuple

from diagnose.inputs import elf, fatbin, limits, static_library
from diagnose.model.errors import DiagnoseError, InputError
from diagnose.model.options import Options
from diagnose.toolchain import architectures, compilers, ptxas

_ZIP = b"PK\x03\x04"
_BINARY = (elf.MAGIC, fatbin.MAGIC, static_library.MAGIC, _ZIP)
_HEAD = 4096
_MAPPED_FROM = 16 << 20
_LISTING = re.compile(r"/\*[0-9a-f]{4,}\*/[ \t]+[@A-Z{]|^\s*\.(elftype|headerflags)\s|^Fatbin elf code:", re.MULTILINE)
_PTX = re.compile(r"^\s*\.version\s+\d+\.\d+\s*(//.*\s*)*\.target\s", re.MULTILINE)
_SOURCE = re.compile(r"\b__(global|device)__\b")


class Unit(NamedTuple):
    """One cubin, or one listing. `load` does the costly part, and raises if that fails."""

    name: str
    arch: str | None
    load: Callable[[], bytes | str]
    build: compilers.Build | None = None
    ptx: Callable[[], str] | None = None  # when the cubin is assembled here
    source: Path | None = None  # the file that it was compiled from
    ptx_beside: Callable[[], str] | None = None  # the PTX of the same architecture in the cubin's fatbin


def _broken(name: str, error: Exception, arch: str | None = None) -> Unit:
    def load() -> bytes:
        raise InputError((isinstance(error, OSError) and error.strerror and error.strerror.lower()) or str(error))

    return Unit(name, arch, load)


def _once(make: Callable[[], bytes]) -> Callable[[], bytes]:
    """Run a compiler only once, whether it succeeds or not."""
    outcome: list[bytes | Exception] = []

    def load() -> bytes:
        if not outcome:
            try:
                outcome.append(make())
            except (DiagnoseError, OSError) as error:
                outcome.append(error)
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    return load


def mapped(file: IO[bytes]) -> memoryview:
    # A mapping holds a file descriptor, and a build tree has thousands of small files.
    if os.fstat(file.fileno()).st_size < _MAPPED_FROM:
        file.seek(0)
        return memoryview(file.read())
    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _text(data: bytes | memoryview) -> str:
    limits.check_size("the text", len(data), limits.TEXT_BYTES)
    return str(data, "utf-8-sig", "replace")


def _is_wanted_member(path: PurePath, head: bytes, siblings: set[PurePath]) -> bool:
    """In a folder or archive, take binaries, and PTX that has no cubin beside it."""
    if head.startswith(_BINARY):
        return not head.startswith(elf.MAGIC) or elf.is_readable(head)
    return _first_stem(path) not in siblings and bool(_PTX.search(_text(head)))


def _first_stem(path: PurePath) -> PurePath:
    return path.parent / path.name.partition(".")[0]


class Discovery:
    """The walk over one input."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._unpacked = 0

    def of_path(self, typed: str) -> Iterator[Unit]:
        path = Path(typed)
        try:
            if typed == "-":
                yield from self.of_bytes("<stdin>", sys.stdin.buffer.read(limits.TEXT_BYTES + 1))
            elif stat.S_ISDIR(mode := os.stat(typed).st_mode):
                yield from self._directory(path)
            else:
                with path.open("rb") as file:
                    data = mapped(file) if stat.S_ISREG(mode) else memoryview(file.read(limits.TEXT_BYTES + 1))
                yield from self._content(path.name, data, 0, path)
        except OSError as error:
            yield _broken(path.name, error)

    def of_bytes(self, name: str, data: bytes) -> Iterator[Unit]:
        return self._content(name, memoryview(data), 0)

    def _content(self, name: str, data: memoryview, depth: int, path: Path | None = None) -> Iterator[Unit]:
        head = bytes(data[:64])
        try:
            if depth > limits.NESTING:
                raise InputError(f"archives nest more than {limits.NESTING} deep")
            if not head:
                raise InputError("the input is empty")
            if elf.is_cubin(head):
                limits.check_size("the cubin", len(data), limits.CUBIN_BYTES)
                yield Unit(name, None, data.tobytes)
            elif head.startswith(elf.MAGIC):
                host = elf.Elf(data)
                # Beside linked code, the pre-link section holds the same functions again.
                section = host.named.get(".nv_fatbin") or host.named.get("__nv_relfatbin")
                found = fatbin.fatbins(host.contents(section)) if section else fatbin.embedded(data)
                yield from self._fatbins(name, found)
            elif head.startswith(fatbin.MAGIC):
                yield from self._fatbins(name, fatbin.fatbins(data))
            elif head.startswith((static_library.MAGIC, static_library.THIN_MAGIC)):
                for member, body in static_library.members(data):
                    if bytes(body[:8]).startswith(_BINARY):
                        yield from self._content(f"{name}/{member}", body, depth + 1)
            elif head.startswith(_ZIP):
                yield from self._zip(name, data, depth)
            else:
                yield from self._from_text(name, data, path)
        except (DiagnoseError, OSError) as error:
            yield _broken(name, error)

    def _directory(self, root: Path) -> Iterator[Unit]:
        seen, unreadable = set(), list[OSError]()
        for folder, subfolders, files in os.walk(root, onerror=unreadable.append, followlinks=True):
            # Each folder and file is visited once, which ends link loops and skips `libx.so -> libx.so.1`.
            if (real := os.path.realpath(folder)) in seen:
                subfolders.clear()
                continue
            seen.add(real)
            subfolders[:] = sorted(
                (s for s in subfolders if s != ".git" and _stays_inside(Path(folder, s), root)), key=str
            )
            paths = sorted((Path(folder, file) for file in files), key=lambda path: (path.is_symlink(), path))
            cubins = {_first_stem(path) for path in paths if path.suffix == ".cubin"}
            for path in paths:
                name = str(path.relative_to(root))
                try:
                    if stat.S_ISREG(path.stat().st_mode) and (real := os.path.realpath(path)) not in seen:
                        seen.add(real)
                        with path.open("rb") as file:
                            if _is_wanted_member(path, file.read(_HEAD), cubins) or path.suffix == ".cubin":
                                yield from self._content(name, mapped(file), 1)
                except FileNotFoundError:
                    pass  # a dangling link holds no code
                except OSError as error:
                    yield _broken(name, error)
        yield from (_broken(str(error.filename), error) for error in unreadable)

    def _zip(self, name: str, data: memoryview, depth: int) -> Iterator[Unit]:
        import io
        import lzma
        import zipfile
        import zlib

        damage = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OSError)
        try:
            archive = zipfile.ZipFile(io.BytesIO(data))
        except damage as error:
            raise InputError(f"truncated or corrupt zip: {error}") from error
        self._unpacked += sum(member.file_size for member in archive.infolist())
        limits.check_size("what the archives unpack to", self._unpacked, limits.UNPACKED_BYTES)
        cubins = {_first_stem(PurePath(member)) for member in archive.namelist() if member.endswith(".cubin")}
        for member in archive.infolist():
            inner = f"{name}/{member.filename}"
            try:
                with archive.open(member) as packed:
                    if not _is_wanted_member(PurePath(member.filename), head := packed.read(_HEAD), cubins):
                        continue
                    limits.check_size("the member", member.file_size, limits.MEMBER_BYTES)
                    with tempfile.TemporaryFile() as file:
                        file.write(head)
                        shutil.copyfileobj(packed, file)
                        file.flush()
                        body = mapped(file)
            except (*damage, InputError) as error:
                yield _broken(inner, InputError(f"cannot unpack: {error}"))
            else:
                yield from self._content(inner, body, depth + 1)

    def _fatbins(self, name: str, fatbins: Iterator[list[fatbin.Entry] | InputError]) -> Iterator[Unit]:
        """Cubins are numbered as `cuobjdump -lelf` numbers them."""
        stem, counts = os.path.splitext(name)[0], dict.fromkeys((fatbin.CUBIN, fatbin.PTX), 0)
        for entries in fatbins:
            if isinstance(entries, InputError):
                yield _broken(name, entries)
                continue
            found: dict[int, list[tuple[str, fatbin.Entry]]] = {kind: [] for kind in counts}
            for entry in entries:
                if entry.kind in counts:
                    counts[entry.kind] += 1
                    found[entry.kind].append((f"{stem}.{counts[entry.kind]}.{entry.arch}", entry))
            if found[fatbin.CUBIN]:
                ptx_for = {entry.arch: entry.text for _, entry in found[fatbin.PTX]}
                for label, entry in found[fatbin.CUBIN]:
                    source = Path(entry.source) if entry.source.endswith(".cu") else None
                    yield Unit(
                        f"{label}.cubin", entry.arch, entry.unpack, source=source, ptx_beside=ptx_for.get(entry.arch)
                    )
            elif found[fatbin.PTX]:
                yield from self._ptx_entries(found[fatbin.PTX])
            elif entries:
                yield _broken(name, InputError("holds only link-time IR; diagnose the linked program or library"))

    def _ptx_entries(self, entries: list[tuple[str, fatbin.Entry]]) -> Iterator[Unit]:
        """Like the driver, take the newest PTX that the GPU can run."""
        entries.sort(key=lambda pair: -architectures.number(pair[1].arch))
        each: list[tuple[str, ...]] = [(arch,) for arch in self._options.archs]
        for wanted in each or [()]:
            runnable = (
                p for p in entries if all(architectures.number(p[1].arch) <= architectures.number(a) for a in wanted)
            )
            label, entry = next(runnable, entries[-1])
            (arch,) = ptxas.architectures_for(entry.arch, wanted)
            yield self._ptx_unit(f"{label}.ptx", arch, entry.unpack)

    def _ptx_unit(self, name: str, arch: str, load: Callable[[], bytes]) -> Unit:
        def ptx() -> str:
            return _text(load()).rstrip("\0")

        return Unit(name, arch, _once(lambda: self._assemble(ptx(), arch)), ptx=ptx)

    def _assemble(self, ptx: str, arch: str) -> bytes:
        options = ["-lineinfo"] if re.search(r"^\s*\.loc\s", ptx, re.MULTILINE) else []
        if re.search(r"^\s*\.target\s.*\bdebug\b", ptx, re.MULTILINE):
            options = ["-g"] if ".debug_info" in ptx else options
        # Calls to functions of other files, or a file with no kernel, only assemble as relocatable code.
        external = set(re.findall(r"\.extern\s+\.func\s*(?:\([^)]*\))?\s*([\w$]+)", ptx))
        if external - {"vprintf", "__assertfail", "malloc", "free"} or ".entry" not in ptx:
            options.append("-c")
        return ptxas.assemble(ptx, arch, options, self._options.timeout).cubin

    def _from_text(self, name: str, data: memoryview, path: Path | None) -> Iterator[Unit]:
        if bytes(data[:2]) in (b"\xff\xfe", b"\xfe\xff"):
            raise InputError("the text is UTF-16; save it as UTF-8")
        text = "" if b"\0" in bytes(data[:64]) else _text(data)
        named_as_source = path is not None and path.suffix in (".cu", ".cuh")
        is_source = path is not None and bool(_SOURCE.search(text))
        if _LISTING.search(text) and not (named_as_source and is_source):
            yield Unit(name, None, lambda: text)
        elif _PTX.search(text) and (target := ptxas.target_of(text)):
            for arch in ptxas.architectures_for(target, self._options.archs):
                yield self._ptx_unit(name, arch, text.encode)
        elif path and text and (named_as_source or is_source):
            for build in builds_for(path, self._options):
                compiled = functools.partial(compilers.compile_source, build, self._options.timeout)
                yield Unit(name, build.arch, _once(compiled), build, source=build.source)
        else:
            raise InputError(
                "not CUDA code: expected a cubin, a file that holds one, a SASS listing, PTX or CUDA source"
            )


def _stays_inside(folder: Path, root: Path) -> bool:
    return folder.resolve().is_relative_to(root.resolve())


def builds_for(path: Path, options: Options) -> list[compilers.Build]:
    """Return one build an architecture, with the project's flags first and the user's after them."""
    from diagnose.inputs import compile_database

    source = Path(os.path.abspath(path))
    command = compile_database.command_for(source, options.compile_commands)
    if options.compile_commands and not command:
        raise InputError(f"{options.compile_commands} has no command for {path}")
    project_archs, project_flags = compilers.split_architectures(command.flags if command else [])
    user_archs, user_flags = compilers.split_architectures(options.compiler_flags)
    flags = (*project_flags, *(f"-I{os.path.abspath(f[2:])}" if f[:2] == "-I" and f[2:] else f for f in user_flags))
    built = user_archs or project_archs
    wanted = [next((b for b in built if architectures.selects((arch,), b)), arch) for arch in options.archs]
    directory, nvcc = (command.directory, command.nvcc) if command else (Path.cwd(), "")
    return [
        compilers.Build(source, directory, flags, arch, nvcc) for arch in wanted or built or [architectures.DEFAULT]
    ]
