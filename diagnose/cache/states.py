"""Two ways to tell whether a file has changed."""

import hashlib
import os
import stat
import time

_MISSING = "missing"
_NO_PLAIN_FILE = "no plain file"
_MOST_HASHED = 64 << 20
# File systems count time in ticks, so two writes within one get the same stamp. Some tick only in seconds.
_TICK = 0.05
_SLOW_TICK = 2.0


def by_content(path: str, built_at: float | None) -> str:
    """It outlasts a new save or checkout. A file that is newer than the binary is other evidence than an older one."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MOST_HASHED:
            return by_stamp(path)
        with open(path, "rb") as file:
            content = hashlib.sha256(file.read()).hexdigest()
    except (OSError, ValueError):
        return _MISSING
    return f"{content}, newer" if built_at and status.st_mtime > built_at else content


def by_stamp(path: str) -> str:
    """It reads nothing. Any write changes a file's ctime, which no program can set back."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return _MISSING
    if not stat.S_ISREG(status.st_mode):
        return _NO_PLAIN_FILE
    if time.time() - status.st_ctime < (_SLOW_TICK if status.st_ctime.is_integer() else _TICK):
        return os.urandom(8).hex()  # too fresh to tell, so it equals no other state
    return f"{status.st_dev} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
