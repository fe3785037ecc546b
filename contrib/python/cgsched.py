"""Runs commands through cgsched, in the manner of concurrent.futures. Needs jeepney.

    with cgsched.Executor() as executor:
        future = executor.submit(["./train", "--seed", "1"], cpus=4, mem="8G", time="2h")
        print(future.result())  # what the command wrote to $CGSCHED_RESULT

It speaks D-Bus on the scheduler's own socket, and runs `cgsched info` only to find or start it.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import json
import logging
import os
import pwd
import queue
import re
import socket
import subprocess
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Union

# jeepney has no type hints.
# mypy: disable-error-code="import"
import jeepney
import jeepney.io.blocking

__all__ = ["Client", "Error", "Executor", "Future", "TaskFailed"]

Word = Union[str, bytes, "os.PathLike[str]"]
Command = Union[str, Sequence[Word]]
Value = Union[None, float, Word, "Future", Sequence[Union[int, Word, "Future"]], Mapping[str, str]]
Record = dict[str, Any]

_NAME = "org.cgsched.Scheduler1"
_ADDRESS = jeepney.DBusAddress("/org/cgsched/Scheduler1", bus_name=_NAME, interface=_NAME)
_EDGES = {"after", "after-any", "after-fail", "after-each", "input", "input-each"}
# With an idempotency token, these take effect once however often they are sent.
_TAKES_TOKEN = {"Submit", "Apply", "Cancel", "Retry"}
_WAITS = {"Wait", "Fetch"}
_MOST_SENDS = 10
_STOPPED_POLL_SECONDS = 0.2
# The daemon enforces the timeout of a wait. The client gives up a little later, and never before a
# healthy daemon could answer a timeout of 0.
_ANSWER_MARGIN_SECONDS = 0.25
_SHORTEST_TIMEOUT_SECONDS = 1.0
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Error(Exception):
    """A refusal or a failure. `kind` is the end of its D-Bus name, such as "NeverFits"."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class TaskFailed(Error):
    """A task did not succeed. `record` has the keys of `cgsched show --json`."""

    def __init__(self, message: str, record: Record) -> None:
        super().__init__("TaskFailed", message)
        self.record = record
        self.reason: str | None = record.get("reason")
        self.exit_code: int | None = record.get("exit_code")


def _encode(value: Any) -> tuple[str, Any]:
    if isinstance(value, bool):
        return "b", value
    if isinstance(value, int):
        return "x", value
    if isinstance(value, float):
        return "d", value
    if isinstance(value, (str, bytes, os.PathLike)):
        return "ay", os.fsencode(value)
    if isinstance(value, Mapping):
        return "a{sv}", {key: _encode(item) for key, item in value.items() if item is not None}
    if value and all(isinstance(item, Mapping) for item in value):
        return "aa{sv}", [_encode(item)[1] for item in value]
    words = [os.fsencode(item) for item in value]
    if any(b"\0" in word for word in words):
        raise ValueError("embedded null byte")
    return "aay", words


def _decode(signature: str, value: Any) -> Any:
    if signature == "a{sv}":
        return {key: _decode(*item) for key, item in value.items()}
    if signature == "aa{sv}":
        return [_decode("a{sv}", item) for item in value]
    return value.to_file("rb") if signature == "h" else value


def _read_all(reply: Record) -> bytes:
    if "fd" not in reply:
        return bytes(reply.get("data", b""))
    with reply["fd"] as file:
        return bytes(file.read())


def _seconds(time_limit: Any) -> float | None:
    """Reads a number, or text such as "1h30m". Other spellings are left to the daemon."""
    if isinstance(time_limit, (int, float)):
        return time_limit
    term = r"(\d+\.?\d*)(ms|[smhd])"
    if not isinstance(time_limit, str) or not re.fullmatch(f"(?:{term})+", time_limit):
        return None
    return sum(float(n) * _UNIT_SECONDS[unit] for n, unit in re.findall(term, time_limit))


@dataclass
class _Call:
    method: str
    message: Any
    reply: concurrent.futures.Future[Record] = field(default_factory=concurrent.futures.Future)
    sends: int = 0

    def finish(self, outcome: Record | Error) -> None:
        """Only the first outcome counts: an answer may come after the call has timed out."""
        with contextlib.suppress(concurrent.futures.InvalidStateError):
            if isinstance(outcome, Error):
                self.reply.set_exception(outcome)
            else:
                self.reply.set_result(outcome)


class Client:
    """Calls the scheduler's methods, from any thread, and goes on across restarts of the daemon.

    `folder` selects a scheduler as $CGSCHED_DIR does. The first call connects.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._folder = None if folder is None else os.path.abspath(folder)
        self._path = Path()
        self._lock = threading.Lock()
        self._connection: Any = None
        self._calls: dict[int, _Call] = {}  # those of this connection, by serial

    def call(
        self, method: str, request: Mapping[str, Any] | None = None, timeout: float | None = None
    ) -> Record:
        """Returns the reply. Descriptors in it are open files.

        After `timeout` seconds, or the request's own "timeout", it raises an Error of the kind
        "Timeout", whatever the daemon does. A change that timed out may still take effect.
        """
        return self.begin(method, request or {}, timeout).result()

    def begin(
        self, method: str, request: Mapping[str, Any], timeout: float | None = None
    ) -> concurrent.futures.Future[Record]:
        """Like call(), but does not wait. The future's callbacks must not call the client."""
        if method in _TAKES_TOKEN:
            request = {"token": uuid.uuid4().hex, **request}
        message = jeepney.new_method_call(_ADDRESS, method, "a{sv}", (_encode(request)[1],))
        call = _Call(method, message)
        if timeout is None:
            timeout = _seconds(request.get("timeout"))
        if timeout is None:
            self._send(call)
            return call.reply

        # Connecting and sending can block too, so they are left to a thread.
        patience = max(timeout + _ANSWER_MARGIN_SECONDS, _SHORTEST_TIMEOUT_SECONDS)
        expired = Error("Timeout", "the scheduler does not answer; timed out")
        timer = threading.Timer(patience, call.finish, (expired,))
        timer.daemon = True
        timer.start()
        call.reply.add_done_callback(lambda _: timer.cancel())
        threading.Thread(target=self._send_or_fail, args=(call, False), daemon=True).start()
        return call.reply

    def close(self) -> None:
        """Hangs up, which fails the calls that wait. A later call connects again."""
        with self._lock:
            connection, self._connection = self._connection, None
            if connection:
                with contextlib.suppress(OSError):
                    connection.sock.shutdown(socket.SHUT_RDWR)

    def _locate(self) -> None:
        environment = {**os.environ, "CGSCHED_DIR": self._folder} if self._folder else None
        try:
            info = subprocess.run(
                ["cgsched", "info", "--json"], env=environment, capture_output=True, check=True
            )
        except subprocess.CalledProcessError as failure:
            raise Error("Unreachable", os.fsdecode(failure.stderr).strip()) from None
        self._path = Path(json.loads(info.stdout)["socket"])

    def _connect(self) -> None:
        # A socket's address holds only about a hundred bytes of path.
        folder = os.open(self._path.parent, os.O_PATH)
        try:
            address = f"/proc/self/fd/{folder}/{self._path.name}"
            sock = jeepney.io.blocking.prep_socket(address, enable_fds=True, timeout=60)
        finally:
            os.close(folder)
        self._connection = jeepney.io.blocking.DBusConnectionBase(sock, enable_fds=True)
        self._calls = {}
        arguments = (self._connection, self._calls)
        threading.Thread(target=self._receive, args=arguments, daemon=True).start()

    def _send(self, call: _Call) -> None:
        with self._lock:
            try:
                if not self._connection:
                    self._locate()
                    self._connect()
            except OSError as failure:
                raise Error("Unreachable", f"cannot reach the scheduler: {failure}") from failure
            if call.reply.done():
                return
            serial = next(self._connection.outgoing_serial)
            data = call.message.serialise(serial=serial)
            call.sends += 1
            self._calls[serial] = call
            with contextlib.suppress(OSError):  # _receive() sees the break too, and resends
                self._connection.sock.sendall(data)

    def _receive(self, connection: Any, calls: dict[int, _Call]) -> None:
        stopped = False
        # jeepney raises RuntimeError if this process has no room for a descriptor that arrives.
        with contextlib.suppress(OSError, RuntimeError):
            while True:
                message = connection._receive(None)
                header = message.header.fields
                serial = header.get(jeepney.HeaderFields.reply_serial)
                kind = header.get(jeepney.HeaderFields.error_name, "").rpartition(".")[2]
                if kind == "Stopped":
                    stopped = True
                elif serial in calls and kind:
                    calls.pop(serial).finish(Error(kind, "".join(message.body[:1])))
                elif serial in calls:
                    calls.pop(serial).finish(_decode("a{sv}", message.body[0]))

        with self._lock:
            closed = self._connection is not connection
            if not closed:
                self._connection = None
            connection.close()
        if stopped and not closed and all(call.method in _WAITS for call in calls.values()):
            self._await_start(list(calls.values()))
        for call in calls.values():
            if not call.reply.done():
                self._send_or_fail(call, closed)

    def _await_start(self, calls: list[_Call]) -> None:
        """Polls until someone else starts the daemon: a wait must not undo `cgsched stop`."""
        while not all(call.reply.done() for call in calls):
            time.sleep(_STOPPED_POLL_SECONDS)
            with self._lock, contextlib.suppress(OSError):
                if not self._connection:
                    self._connect()
                return

    def _send_or_fail(self, call: _Call, closed: bool) -> None:
        try:
            if closed or (call.sends >= _MOST_SENDS and call.method not in _WAITS):
                raise Error("Unreachable", "the connection ended before the scheduler answered")
            self._send(call)
        except Error as failure:
            call.finish(failure)


class Future(concurrent.futures.Future[bytes]):
    """A task. Its result is what it wrote to $CGSCHED_RESULT; a failure raises TaskFailed."""

    def __init__(self, client: Client, task_id: int) -> None:
        super().__init__()
        self.id = task_id
        self._client = client

    def cancel(self) -> bool:
        """Ends the task, even if it runs, and returns once it is gone. False if it had ended."""
        if not self.done():
            rows = self._client.call("Cancel", {"ids": self.id}).get("tasks", [])
            if all(row["killed"] for row in rows) and self.record()["state"] == "cancelled":
                return super().cancel()
        return self.cancelled()

    def running(self) -> bool:
        return not self.done() and self.record()["state"] in ("running", "cancelling")

    def record(self) -> Record:
        """The task as it stands now, with the keys of `cgsched show --json`."""
        return dict(self._client.call("List", {"ids": self.id})["tasks"][0])

    def stdout(self) -> bytes:
        return self._log("stdout")

    def stderr(self) -> bytes:
        return self._log("stderr")

    def _log(self, stream: str) -> bytes:
        reply = self._client.call("OpenLog", {"id": self.id, "stream": stream})
        if "path" in reply:
            return Path(os.fsdecode(reply["path"])).read_bytes()
        return _read_all(reply)

    def _settle(self, fetched: concurrent.futures.Future[Record]) -> None:
        try:
            result = fetched.result()["results"][0]
            data = _read_all(result)
            if len(data) != result["size"]:
                raise Error("ResultGone", f"the result of task {self.id} has changed its size")
            self.set_result(data)
        except Error as failure:
            if failure.kind in ("Cancelled", "Halted"):
                super().cancel()
                self.set_running_or_notify_cancel()
                return
            with contextlib.suppress(Error):
                if failure.kind == "TaskFailed":
                    failure = TaskFailed(str(failure), self.record())
            self.set_exception(failure)
        except OSError as failure:
            self.set_exception(failure)


def _umask() -> int:
    """Reads the umask from /proc, as os.umask() would change it for a moment in all threads."""
    status = Path("/proc/self/status").read_bytes()
    return int(status.partition(b"\nUmask:")[2].split()[0], 8)


def _option(key: str, value: Any) -> Any:
    if key in _EDGES and not isinstance(value, str):
        tasks = [value] if isinstance(value, (int, Future)) else value
        ids = (task.id if isinstance(task, Future) else task for task in tasks)
        return ",".join(map(str, ids)) or None
    if key == "env" and isinstance(value, Mapping):
        return [f"{name}={text}" for name, text in value.items()]
    if key in ("array", "rows", "rows-fd", "dry-run"):
        raise TypeError(f"a future is one task, so '{key}' does not apply: use map() or Client")
    return os.path.abspath(value) if key == "cwd" else value


class Executor:
    """Submits commands. `defaults` are options for all of them.

    Its unfinished tasks are cancelled if this process dies, or an exception leaves its `with`.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None, **defaults: Value) -> None:
        self.client = Client(folder)
        self._defaults = defaults
        self._driver = self.client.call("BeginDriver")["driver"]
        self._lock = threading.Lock()
        self._unsettled: set[Future] = set()
        self._is_shut_down = False
        self._fetched: queue.SimpleQueue[tuple[Future, Any] | None] = queue.SimpleQueue()
        self._settler = threading.Thread(target=self._settle, daemon=True)
        self._settler.start()

    def submit(self, command: Command, **options: Value) -> Future:
        """Queues a list of words, or a string for the shell, in this folder and environment.

        Options are the flags of `cgsched submit`, with "_" for "-". Sizes and times are strings
        such as "4G" and "90s", or bytes and seconds. `after` and `input` take futures. An option that
        will have no effect gets a warning, through `logging`.
        """
        return self._submit(command, options, None)

    def _submit(
        self, command: Command, options: Mapping[str, Value], timeout: float | None
    ) -> Future:
        request: Record = {
            "argv": [command] if isinstance(command, str) else command,
            "shell": isinstance(command, str),
            "cwd": os.getcwd(),
            "umask": _umask(),
            "environ": [name + b"=" + value for name, value in os.environb.items()],
            "driver": self._driver,
        }
        for name, value in {**self._defaults, **options}.items():
            key = name.replace("_", "-")
            if value is not None:
                request[key] = _option(key, value)
        if any("%" in str(request.get(key)) for key in ("output", "error")):
            with contextlib.suppress(KeyError):  # a uid need not have a name
                request.setdefault("user-name", pwd.getpwuid(os.geteuid()).pw_name)

        with self._lock:
            if self._is_shut_down:
                raise RuntimeError("cannot schedule new futures after shutdown")
            reply = self.client.call("Submit", request, timeout)
            future = Future(self.client, reply["ids"][0][0])
            fetch = self.client.begin("Fetch", {"ids": future.id})
            self._unsettled.add(future)
        fetch.add_done_callback(lambda fetched: self._fetched.put((future, fetched)))
        for warning in reply.get("warnings", []):
            logging.getLogger(__name__).warning("task %d: %s", future.id, os.fsdecode(warning))
        return future

    def map(
        self, commands: Iterable[Command], timeout: float | None = None, **options: Value
    ) -> Iterator[bytes]:
        """Submits all, and yields their results in order. Those not taken are cancelled."""
        deadline = None if timeout is None else time.monotonic() + timeout
        futures: list[Future] = []

        def left() -> float | None:
            return None if deadline is None else deadline - time.monotonic()

        try:
            for command in commands:
                futures.append(self._submit(command, options, left()))
        except Error as failure:
            if failure.kind != "Timeout":
                raise
            self._cancel(futures, wait=False)
            raise concurrent.futures.TimeoutError(str(failure)) from failure

        def results() -> Iterator[bytes]:
            try:
                for future in futures:
                    yield future.result(left())
            finally:
                self._cancel(futures, wait=deadline is None)

        return results()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Takes no more commands. `cancel_futures` ends running tasks too."""
        with self._lock:
            self._is_shut_down = True
            unsettled = list(self._unsettled)
        self._fetched.put(None)
        if cancel_futures:
            self._cancel(unsettled)
        if wait:
            self._settler.join()

    def __enter__(self) -> Executor:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.shutdown(cancel_futures=kind is not None)

    def _cancel(self, futures: Iterable[Future], wait: bool = True) -> None:
        """Cancels the tasks. Without `wait`, it waits for neither them nor a stuck daemon."""
        ids = ",".join(str(future.id) for future in futures if not future.done())
        if ids and wait:
            self.client.call("Cancel", {"ids": ids})
        elif ids:
            self.client.begin("Cancel", {"ids": ids, "no-wait": True}, timeout=0).exception()

    def _settle(self) -> None:
        """Completes the futures, on a thread of its own so that callbacks can call the client."""
        while not self._is_shut_down or self._unsettled:
            if item := self._fetched.get():
                future, fetched = item
                with contextlib.suppress(concurrent.futures.InvalidStateError):
                    future._settle(fetched)
                with self._lock:
                    self._unsettled.discard(future)
        with contextlib.suppress(Error):
            self.client.call("EndDriver", {"driver": self._driver})
        self.client.close()
