"""Sends calls to workers and learns of their ends, through the library's cgsched_stream."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from . import _locking, _records
from ._client import Connection, closed_error
from ._errors import Error, Record, error_named
from ._future import CallFuture, Future, Stored

_MOST_CACHED_OPTIONS = 256


class Ended(NamedTuple):
    future: CallFuture[Any]
    size: int  # of what the worker answered: a value, or with an `error` an exception
    data: bytes | None  # that answer, unless it is so large that it must be fetched
    error: Error | None
    cause: int  # the prerequisite where the failure began, or 0


class Stream(Connection):
    """`on_ends` gets the calls that have ended. It runs under the lock, and so must only queue."""

    def __init__(
        self, folder: str | None, driver: int, on_ends: Callable[[list[Ended]], object]
    ) -> None:
        self._driver = driver
        self._on_ends = on_ends
        self._stream = ctypes.c_void_p()
        self._futures: dict[int, CallFuture[Any]] = {}  # by ticket, until their ends are taken
        self._options: dict[Hashable, int] = {}
        super().__init__(folder)

    def _prepare(self) -> None:
        self._progress = _locking.Condition(self._lock)
        if self._c.stream_new(self._client, self._driver, ctypes.byref(self._stream)) < 0:
            raise self._last_error()

    def submit(
        self,
        future: CallFuture[Any],
        key: Hashable,
        make_request: Callable[[], Record],
        payload: bytes,
        inputs: Sequence[Future[Any] | Stored[Any]],
    ) -> None:
        """Queues a call, and does not wait. Calls with equal `key` have the same request."""
        with self._lock:
            if self._is_closed:
                raise closed_error()
            options = self._options.get(key) or self._cache(key, make_request())
            edges = None
            if inputs:
                numbers = [self._number(task) for task in inputs]
                if 0 in numbers:
                    refused = inputs[numbers.index(0)]
                    assert isinstance(refused, CallFuture)
                    future._refusal = refused._refusal
                    self._on_ends([Ended(future, 0, None, future._refusal, 0)])
                    return
                edges = (ctypes.c_int64 * len(numbers))(*numbers)
            ticket = self._c.stream_submit(
                self._stream, options, payload, len(payload), edges, len(inputs)
            )
            if ticket < 0:
                raise self._last_error()
            future._ticket = ticket
            self._futures[ticket] = future

    def await_id(self, future: CallFuture[Any]) -> int:
        """Waits until the daemon has accepted the call, or raises its refusal."""
        with self._lock:
            while not (future._id or future._refusal):
                future._id = self._c.stream_id(self._stream, future._ticket)
                if not future._id:
                    self._progress.wait()
        if not future._id:
            assert future._refusal
            raise future._refusal
        return future._id

    def _number(self, task: Future[Any] | Stored[Any]) -> int:
        """How the library knows a task: by its id, or by minus its ticket. 0 if it was refused."""
        if isinstance(task, CallFuture) and not task._id:
            return 0 if task._refusal else -task._ticket
        return task.id

    def _cache(self, key: Hashable, request: Record) -> int:
        if len(self._options) >= _MOST_CACHED_OPTIONS:
            self._free_options()
        options = self._options[key] = _records.encode(request)
        return options

    def _free_options(self) -> None:
        while self._options:
            self._c.options_free(self._options.popitem()[1])

    def _collect(self) -> None:
        ends = []
        while pointer := self._c.stream_next(self._stream):
            end = pointer[0]
            future = self._futures.pop(end.ticket, None)
            if future is None:  # Ctrl-C came within submit()
                continue
            future._id = end.id
            error = error_named(end.error, end.message or b"") if end.error else None
            if not future._id:
                future._refusal = error
            data = ctypes.string_at(end.data, end.size) if end.data else None
            ends.append(Ended(future, end.size, data, error, end.cause))

        if self._is_closed:
            for future in self._futures.values():
                future._refusal = closed_error()
                ends.append(Ended(future, 0, None, future._refusal, 0))
            self._futures.clear()
            self._c.stream_free(self._stream)
            self._free_options()
        self._progress.notify_all()
        if ends:
            self._on_ends(ends)
