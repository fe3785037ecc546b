"""Has a worker that is stopped between two calls exit as a program does.

It then runs its atexit functions and finalizers, and writes out its open files. Within a call,
SIGTERM keeps its usual effect, as a handler in Python would have to wait for a long call into C.
"""

from __future__ import annotations

import _signal  # type: ignore[import]
import atexit
import contextlib
import gc
import io
import os
import sys
from typing import Any

_BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


class IdleExit:
    """It uses _signal, as the wrappers in `signal` would add microseconds to each call."""

    def __init__(self) -> None:
        self._in_calls: Any = _signal.SIG_DFL  # the handler that the user's code has set
        self._pid = os.getpid()
        self._has_children = False
        # Readable once a signal has come, whose handler runs only when Python has control again.
        self.wakeup_fd, writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
        _signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        atexit.register(_flush_files)  # the first to be registered runs last

    def arm(self) -> None:
        """Call this before answering, as the worker may be stopped as soon as it has."""
        self._has_children = _has_children()
        self._in_calls = _signal.signal(_signal.SIGTERM, self._exit)

    def disarm(self) -> None:
        _signal.signal(_signal.SIGTERM, self._in_calls)

    def clear_wakeup(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.read(self.wakeup_fd, 4096)

    def _exit(self, number: int, frame: object) -> None:
        self.disarm()
        if os.getpid() != self._pid:  # a thread has forked while the worker was idle
            _signal.raise_signal(number)
            return
        if callable(self._in_calls):
            self._in_calls(number, frame)
        if self._has_children:
            # They have had the signal too. A multiprocessing.Pool starts others in their place, and
            # its finalizer waits for ever for a lock that one of the dead holds.
            _flush_files()
            _signal.signal(number, _signal.SIG_DFL)
            os.killpg(0, number)  # the task has a process group of its own
        sys.exit(128 + number)


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _flush_files() -> None:
    """Python may drop the buffer of a file that only a reference cycle holds, and the globals of a
    function that travelled by value are such a cycle."""
    for each in gc.get_objects():
        if issubclass(type(each), _BUFFERED):
            with contextlib.suppress(OSError, ValueError):  # as when it has been closed
                each.flush()
