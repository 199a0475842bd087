"""Entries on disk, by key. Whatever goes wrong here is a miss, never an error."""

import contextlib
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

MOST_BYTES = 512 << 20
# Each shard, named by a key's first hex digit, keeps to its share of the limit. So a write never lists the whole cache.
_SHARDS = 16
_BLOCK_BYTES = 4096  # the least that a file takes
_GZIP = 31  # zlib's number for the format that has a CRC


def folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME", "")
    return Path(home if os.path.isabs(home) else os.path.expanduser("~/.cache"), "why-local")


@contextlib.contextmanager
def _shard(key: str, *, create: bool = False) -> Iterator[int]:
    """Open the folder of a key. Entries quote source and are believed, so nobody else may have a way into it."""
    path = folder() / key[0]
    if not path.is_absolute():
        raise FileNotFoundError("there is no home folder")
    if create:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        status = os.fstat(descriptor)
        if status.st_uid != os.geteuid() or status.st_mode & 0o077:
            raise PermissionError(f"{path} is not private")
        yield descriptor
    finally:
        os.close(descriptor)


def load(key: str) -> bytes | None:
    try:
        with _shard(key) as shard, open(os.open(key, os.O_RDONLY, dir_fd=shard), "rb") as file:
            with contextlib.suppress(OSError):  # a cache that cannot be written still serves
                os.utime(file.fileno())
            return zlib.decompress(file.read(), _GZIP)
    except (OSError, zlib.error):
        return None


def save(key: str, data: bytes) -> None:
    """Call `trim` when a run has saved its last entry."""
    draft = f"{key}.{os.urandom(6).hex()}"
    with contextlib.suppress(OSError), _shard(key, create=True) as shard:
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=shard), "wb") as file:
                file.write(zlib.compress(data, 1, _GZIP))
            os.replace(draft, key, src_dir_fd=shard, dst_dir_fd=shard)
        except BaseException:
            os.unlink(draft, dir_fd=shard)
            raise


def trim(keys: set[str]) -> None:
    """Drop the entries beside these that went unused the longest, until the limit holds."""
    for digit in {key[0] for key in keys}:
        with contextlib.suppress(OSError), _shard(digit) as shard:
            room = MOST_BYTES // _SHARDS
            for status, name in sorted(_entries(shard), key=lambda entry: -entry[0].st_mtime_ns):
                size = max(status.st_size, _BLOCK_BYTES)
                if size <= room:
                    room -= size
                else:
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(name, dir_fd=shard)


def _entries(shard: int) -> Iterator[tuple[os.stat_result, str]]:
    for name in os.listdir(shard):
        with contextlib.suppress(FileNotFoundError):  # another run has dropped it
            yield os.stat(name, dir_fd=shard), name
