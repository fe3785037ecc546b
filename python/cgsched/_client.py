"""The scheduler's D-Bus methods, called through libcgsched from any thread."""

from __future__ import annotations

import concurrent.futures
import contextlib
import ctypes
import itertools
import logging
import os
import select
import threading
import time
import weakref
from collections.abc import Mapping
from typing import Any, Callable, Union

from . import _locking, _records
from ._errors import Error, Record, checked, error_named
from ._library import FutureHandler, NoticeHandler, library

# A client gives up a little after a timeout, and never before a healthy daemon could answer.
_ANSWER_MARGIN_SECONDS = 0.25
_SHORTEST_TIMEOUT_SECONDS = 1.0
_LONGEST_POLL_SECONDS = 3600.0
_RETIRE = b"\1"  # written to the pipe that wakes the receiver

Outcome = Union[Record, Exception]
Callback = Callable[[Outcome], object]


class Connection:
    """A client of the library, and the thread that receives its replies."""

    def __init__(self, folder: str | None, logs_start: bool = False) -> None:
        """With `logs_start`, notices are logged until the first reply. A daemon that the connection
        starts says only once that it has no cgroups."""
        self._c = library()
        self._client = ctypes.c_void_p()
        checked(self._c.open(folder and os.fsencode(folder), 0, ctypes.byref(self._client)))
        self._poll_fd = self._c.fd(self._client)
        if self._poll_fd < 0:
            raise self._last_error()

        self.pid = os.getpid()
        self._lock = threading.RLock()  # guards the library's client, and the members below
        self._is_closed = self._is_retired = False
        self._serials = itertools.count(1)
        self._calls: dict[int, tuple[ctypes.c_void_p, Callback]] = {}  # with the library's future
        self._deadlines: dict[int, float] = {}
        self._answered: list[int] = []
        self._handler = FutureHandler(lambda _, serial: self._answered.append(serial))
        self._notices: list[bytes] = []
        self._notice_handler = NoticeHandler(lambda text, _: self._notices.append(text))
        if logs_start:
            self._c.set_notice_handler(self._client, self._notice_handler, None)
        self._wake_reader, self._wake_writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
        self._prepare()
        threading.Thread(target=self._receive, name="cgsched-receiver", daemon=True).start()

    def send(
        self,
        method: str,
        request: Mapping[str, Any],
        callback: Callback,
        timeout: float | None = None,
    ) -> bool:
        """Calls `callback` once, with the reply or an error. It may send, but must not block.

        Returns False, and does nothing, if the connection has been closed.
        """
        options = _records.encode(request)
        future, serial = ctypes.c_void_p(), next(self._serials)
        failure = None
        with self._lock:
            is_open = not self._is_closed
            if is_open:
                self._calls[serial] = future, callback
                arguments = (options, self._handler, serial, ctypes.byref(future))
                if self._c.begin(self._client, method.encode(), *arguments) < 0:
                    failure = self._last_error()
                    del self._calls[serial]
                elif timeout is not None:
                    patience = max(timeout + _ANSWER_MARGIN_SECONDS, _SHORTEST_TIMEOUT_SECONDS)
                    self._deadlines[serial] = time.monotonic() + patience
                    self._wake()
        self._c.options_free(options)
        if failure:
            callback(failure)
        return is_open

    def close(self) -> None:
        """Hangs up, which fails the calls that have no answer yet."""
        with self._lock:
            if not self._is_closed:
                self._is_closed = True
                self._wake()

    def retire(self) -> None:
        """Hangs up once all calls are answered. Call either this or close(), and only once.

        It takes no lock, as a finalizer calls it.
        """
        if self.pid == os.getpid():
            self._wake(_RETIRE)

    def _prepare(self) -> None:
        """For a subclass: the client is open, and the thread has not started."""

    def _collect(self) -> None:
        """For a subclass: the library has read from the daemon. The lock is held."""

    def _wake(self, byte: bytes = b"\0") -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._wake_writer, byte)

    def _last_error(self) -> Error:
        return error_named(self._c.error_name(self._client), self._c.error_message(self._client))

    def _outcome(self, serial: int) -> Outcome:
        reply = ctypes.c_void_p()
        if self._c.future_check(self._calls[serial][0], ctypes.byref(reply)) < 0:
            return self._last_error()
        try:
            return _records.decode(reply.value or 0)
        except (OSError, MemoryError) as failure:
            return failure

    def _end(self, serial: int, outcome: Outcome) -> tuple[Callback, Outcome]:
        future, callback = self._calls.pop(serial)
        self._deadlines.pop(serial, None)
        self._c.future_free(future)
        return callback, outcome

    def _advance(self) -> bool:
        """Ends the calls that are answered or overdue. Returns False once it has hung up."""
        with self._lock:
            self._c.process(self._client)
            ended = [self._end(serial, self._outcome(serial)) for serial in self._answered]
            self._answered.clear()
            notices, self._notices = self._notices, []
            if ended:
                self._c.set_notice_handler(self._client, None, None)
            self._collect()
            now = time.monotonic()
            for serial in [serial for serial, at in self._deadlines.items() if at <= now]:
                expired = Error("Timeout", "the scheduler does not answer; timed out")
                ended.append(self._end(serial, expired))
            self._is_closed |= self._is_retired and not self._calls
            is_open = not self._is_closed
            if not is_open:
                ended += [self._end(serial, closed_error()) for serial in list(self._calls)]
                self._c.close(self._client)
                os.close(self._wake_reader)
                os.close(self._wake_writer)
        for notice in notices:
            logging.getLogger("cgsched").warning("%s", os.fsdecode(notice))
        for callback, outcome in ended:
            callback(outcome)
        return is_open

    def _receive(self) -> None:
        poll = select.poll()
        poll.register(self._poll_fd, select.POLLIN)
        poll.register(self._wake_reader, select.POLLIN)
        while self._advance():
            timeout_ms = None
            if deadlines := list(self._deadlines.values()):
                left = min(deadlines) - time.monotonic()
                timeout_ms = 1000 * min(max(left, 0), _LONGEST_POLL_SECONDS)
            if (self._wake_reader, select.POLLIN) in poll.poll(timeout_ms):
                self._is_retired |= _RETIRE in os.read(self._wake_reader, 4096)


def closed_error() -> Error:
    return Error("Unreachable", "the connection ended before the scheduler answered")


class Client:
    """Calls the scheduler's methods, from any thread, and goes on across restarts of the daemon.

    `folder` selects a scheduler as $CGSCHED_DIR does. The first call connects, and starts a private
    scheduler if none runs.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._folder = None if folder is None else os.path.abspath(folder)
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._finalizer: weakref.finalize | None = None

    def call(
        self, method: str, request: Mapping[str, Any] | None = None, timeout: float | None = None
    ) -> Record:
        """Returns the reply. Descriptors in it, and in the request, are open files.

        After `timeout` seconds, or the request's own "timeout", it raises an Error of the kind
        "Timeout", whatever the daemon does. A change that timed out may still take effect.
        """
        return self.begin(method, request or {}, timeout).result()

    def begin(
        self, method: str, request: Mapping[str, Any], timeout: float | None = None
    ) -> concurrent.futures.Future[Record]:
        """Like call(), but does not wait. The future's callbacks must not wait for the client."""
        reply: concurrent.futures.Future[Record] = _locking.Future()

        def finish(outcome: Outcome) -> None:
            with contextlib.suppress(concurrent.futures.InvalidStateError):  # it was cancelled
                if isinstance(outcome, Exception):
                    reply.set_exception(outcome)
                else:
                    reply.set_result(outcome)

        while not self._connect().send(method, request, finish, timeout):
            pass  # another thread has just closed that connection
        return reply

    def close(self) -> None:
        """Hangs up, which fails the calls that wait. A later call connects again."""
        if connection := self._detach():
            connection.close()

    def _retire(self) -> None:
        """Like close(), but lets other threads' calls finish."""
        if connection := self._detach():
            connection.retire()

    def _detach(self) -> Connection | None:
        with self._lock:
            connection, self._connection = self._connection, None
            if self._finalizer:
                self._finalizer.detach()
        return connection if connection and connection.pid == os.getpid() else None

    def _connect(self) -> Connection:
        with self._lock:
            # A forked child has neither the parent's thread nor a right to its socket.
            if not self._connection or self._connection.pid != os.getpid():
                self._connection = Connection(self._folder, logs_start=True)
                self._finalizer = weakref.finalize(self, self._connection.retire)
                self._finalizer.atexit = False
            return self._connection
