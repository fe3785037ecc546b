"""The handles of tasks: futures of commands and calls, and stored values."""

from __future__ import annotations

import concurrent.futures
import functools
import os
from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

from . import _files, _locking
from ._client import Client
from ._errors import Error, Record, TaskFailed
from ._options import explain_bare_number
from ._reference import Reference

if TYPE_CHECKING:
    from ._actor import Address
    from ._session import Session
    from ._stream import Ended, Stream

T = TypeVar("T")

_CANCELS = {"Cancelled", "Halted"}  # the kinds of error that cancel a future
_CANCELLED = concurrent.futures.CancelledError()


@functools.cache
def pickling() -> Any:
    """The module _pickling, imported on first use, as commands do not need cloudpickle."""
    from . import _pickling

    return _pickling


def _fetch(client: Client, task_id: int, errors: bool = False) -> memoryview:
    request = {"ids": task_id, "passive": True, "errors": errors or None}
    return _files.view_of_result(client.call("Fetch", request)["results"][0])


def _refuse_pickle(name: str) -> NoReturn:
    raise TypeError(f"a cgsched.{name} can be pickled only as part of a call to a cgsched.Executor")


class Future(_locking.Future[T], Reference):
    """A task: a call to a function or an actor, or a command.

    A call's result is what it returned, and its exception what it raised. A command's result is
    the bytes that it wrote to $CGSCHED_RESULT. Any other failure is a TaskFailed.

    Given to a call, anywhere in its arguments, a future makes the call wait, and arrives as its
    result. It can be awaited in asyncio.
    """

    __module__ = "cgsched"
    _is_pickle = False
    _session: Session | None = None
    _request: Mapping[str, Any] = {}  # the options that the task was given

    def __init__(self, client: Client, task_id: int) -> None:
        super().__init__()
        self._id = task_id
        self._client = client

    @property
    def id(self) -> int:
        """The task's id. For a call, this waits until the scheduler has accepted it."""
        return self._id

    def result(self, timeout: float | None = None) -> T:
        """Waits for the task, and returns its result or raises its exception."""
        self._check_process()
        value = super().result(timeout)
        # The base class overlooks an exception that is false, as one with a length of 0 is.
        if value is None and self._exception is not None:
            raise self._exception
        return value

    def cancel(self) -> bool:
        """Ends the task, even if it runs, and returns once it is gone. False if it had ended."""
        if not self.done() and self._is_accepted():
            rows = self._client.call("Cancel", {"ids": self.id}).get("tasks", [])
            if all(row["killed"] for row in rows) and self.record()["state"] == "cancelled":
                return super().cancel()
        return self.cancelled()

    def running(self) -> bool:
        """Whether the task is running now."""
        if self.done() or not self._is_accepted():
            return False
        return self.record()["state"] in ("running", "cancelling")

    def record(self) -> Record:
        """The task as it stands now, with the keys of `cgsched show --json`."""
        return dict(self._client.call("List", {"ids": self.id})["tasks"][0])

    def stdout(self) -> bytes:
        """What the task has printed so far."""
        return self._log("stdout")

    def stderr(self) -> bytes:
        """What the task has written to its standard error so far."""
        return self._log("stderr")

    def __repr__(self) -> str:
        task = f"task {self._id}" if self._id else "a call"
        state = "cancelled" if self.cancelled() else "finished" if self.done() else "unfinished"
        return f"<cgsched.Future of {task}, {state}>"

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio

        return asyncio.wrap_future(self).__await__()

    def __reduce__(self) -> NoReturn:
        _refuse_pickle("Future")

    def _check_process(self) -> None:
        """A forked child lacks the threads that would complete it."""
        if self._session and self._session.pid != os.getpid() and not self.done():
            raise RuntimeError(
                "this future was unfinished when the process forked, so only the parent can use it: "
                "wait for it before the fork"
            )

    def _may_run(self) -> bool:
        """Whether a task that takes its result may have to wait for it."""
        return not self.done() or bool(self._request.get("pure"))

    def _is_accepted(self) -> bool:
        try:
            return self.id > 0
        except Error:
            return False

    def _log(self, stream: str) -> bytes:
        reply = self._client.call("OpenLog", {"id": self.id, "stream": stream})
        if "path" not in reply and "fd" not in reply:
            return b""
        with reply.get("fd") or open(os.fsdecode(reply["path"]), "rb") as file:
            return bytes(file.read())

    def _mark_cancelled(self) -> None:
        if super().cancel():
            self.set_running_or_notify_cancel()

    def _explain(self, error: Error) -> Error:
        """Adds the task's record to a failure."""
        if error.kind != "TaskFailed":
            return error
        try:
            record = self.record()
        except Error:
            return error
        advice = explain_bare_number(self._request, record)
        return TaskFailed(f"{error}{advice}", record)


class CommandFuture(Future[bytes]):
    def _settle(self, fetched: concurrent.futures.Future[Record]) -> None:
        try:
            self.set_result(bytes(_files.view_of_result(fetched.result()["results"][0])))
        except Error as error:
            if error.kind in _CANCELS:
                self._mark_cancelled()
            else:
                self.set_exception(self._explain(error))
        except OSError as error:
            self.set_exception(error)


class CallFuture(Future[T]):
    """Until the daemon has answered, it has no id, but a ticket of its stream."""

    _is_pickle = True
    _stream: Stream
    _ticket = 0
    _awaits_input = False
    _refusal: Error | None = None
    # These handles must live until the call has ended.
    _actor: Address | None = None
    _inputs: object = None

    @property
    def id(self) -> int:
        if not self._id:
            self._check_process()
        return self._id or self._stream.await_id(self)

    def _settle(self, end: Ended) -> None:
        actor, self._actor = self._actor, None
        if not self._request.get("pure"):  # else it needs them to be rebuilt
            self._inputs = None
        try:
            failure = self._failure(end, end.error, actor) if end.error else None
            value: Any = None if end.error else self._value(end)
        except BaseException as exception:  # unpickling runs the user's code
            failure = exception
        if failure is _CANCELLED:
            self._mark_cancelled()
        elif failure is not None:
            self.set_exception(failure)
        else:
            self.set_result(value)

    def _value(self, end: Ended) -> Any:
        if end.data is not None:
            return pickling().load_value(end.data)
        if self._session and self._request.get("temporary", True):
            self._session.evict_with(self)
        return pickling().load_value(_fetch(self._client, self._id))

    def _failure(self, end: Ended, error: Error, actor: Address | None) -> BaseException:
        is_refused = not self._id
        if error.kind in _CANCELS or (is_refused and self._session and self._session.is_aborted):
            return _CANCELLED
        if is_refused and actor and error.kind == "NoSuchTask":
            return actor.explain_end(self._client)
        raised = self._raised(end, error)
        if raised is not None:
            return raised
        failure = self._explain(error)
        if actor and not end.cause and getattr(failure, "reason", None) == "dependency":
            return actor.explain_end(self._client)  # it was queued when the worker ended
        return failure

    def _raised(self, end: Ended, error: Error) -> BaseException | None:
        """The exception that this call raised, or the call where its failure began."""
        data: bytes | memoryview | None = end.data
        if not data and (end.size or end.cause):
            try:
                data = _fetch(self._client, self._id if end.size else end.cause, errors=True)
            except Error:
                return None
        return pickling().load_exception(data, lambda: self._explain(error)) if data else None


class Stored(Reference, Generic[T]):
    """A value that Executor.put() has stored. Given to a call, it arrives as that value."""

    __module__ = "cgsched"

    def __init__(self, session: Session, task_id: int) -> None:
        self._session = session
        self._id = task_id

    @property
    def id(self) -> int:
        """The id of the task whose result is the value."""
        return self._id

    def result(self) -> T:
        """Reads the value back."""
        value: T = pickling().load_value(_fetch(self._session.client, self._id))
        return value

    def __repr__(self) -> str:
        return f"<cgsched.Stored as task {self._id}>"

    def __reduce__(self) -> NoReturn:
        _refuse_pickle("Stored")
