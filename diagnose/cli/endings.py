"""End the run on a signal, by an exception, so that tools are stopped and temporary files removed."""

import signal
import sys
from collections.abc import Callable
from typing import NoReturn

SIGNAL_BASE = 128
_RETRY_SECONDS = 0.01

_received: list[int] = []


def _end(number: int, _: object) -> NoReturn:
    _received.append(number)
    sys.exit(SIGNAL_BASE + _received[0])


def _end_again(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that lands in a finalizer, and every import runs some."""
    if _received and isinstance(dropped.exc_value, SystemExit):
        signal.signal(signal.SIGALRM, _end)
        signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)
    else:
        sys.__unraisablehook__(dropped)


def status_of(command: Callable[[], int]) -> int:
    sys.unraisablehook = _end_again
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup, or in a shell's background
            signal.signal(ending, _end)
    try:
        status = command()
    except Exception:
        # An exit that lands in the making of a class or a C module comes out as another error.
        if not _received:
            raise
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return SIGNAL_BASE + _received[0] if _received else status
