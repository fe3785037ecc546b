"""The tasks of one executor: their driver, their pool of workers, and the thread that settles
their futures."""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import itertools
import logging
import os
import queue
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any

from . import _files, _locking, _process
from ._client import Client
from ._errors import Error, Record
from ._future import CallFuture, CommandFuture, Future, Stored, pickling
from ._lending import Lender
from ._options import check_for_call
from ._stream import Ended, Stream

if TYPE_CHECKING:
    from ._actor import Address
    from ._pickling import Call, Part, Reducer

# A larger call is stored as a file, so that it stays out of the daemon's memory and its store.
_LARGEST_PAYLOAD = 128 << 10
_MOST_POOLS = 8  # that are remembered, for a program that goes back to an earlier folder

_log = logging.getLogger("cgsched")


class Session:
    def __init__(self, client: Client, max_workers: int | None, initializer: bytes) -> None:
        if _process.is_call_on_cluster():
            raise Error(
                "NotSupported",
                "a call that runs on Slurm cannot make calls, as a node cannot reach the scheduler\n"
                "submit them from the program, and pass their futures to this call",
            )
        self.client = client
        self.pid = os.getpid()
        self.is_shut_down = self.is_aborted = False
        self.kept: list[object] = []  # handles that must live as long as the session
        self._max_workers = max_workers
        self._initializer = initializer  # pickled, or empty
        self._stored_initializer: Stored[Any] | None = None
        self._driver = client.call("BeginDriver")["driver"]
        self._scheduler = client._folder
        self._serials = itertools.count(1)

        self._lock = threading.RLock()  # guards `is_shut_down` and the members below
        self._settled = _locking.Condition(self._lock)  # notified after each round of the settler
        self._unsettled: set[Future[Any]] = set()
        self._stream: Stream | None = None
        self._lender: Lender | None = None
        self._pools: dict[str, _process.Context] = {}  # the newest first
        if not (max_workers or initializer) and self._scheduler == _process.scheduler_folder(None):
            self._pools.update(_process.own_pool)

        # Its put() is safe in a finalizer, which can run while any lock is held.
        self._jobs: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._has_ended = False
        # Held until the end. Ctrl-C can break Thread.join() and Event.wait(), but not a bare lock.
        self._alive = threading.Lock()
        self._alive.acquire()
        self._settler = threading.Thread(target=self._run, name="cgsched-settler", daemon=True)
        self._settler.start()
        _process.sessions.add(self)

    def later(self, function: Callable[..., object], *args: object) -> None:
        """Calls the function on the settler's thread, unless the session ends first."""
        if not self._has_ended:
            self._jobs.put(functools.partial(function, *args))

    def submit_command(self, request: Record, timeout: float | None) -> Future[bytes]:
        with self._lock:
            self._check_open()
            reply = self.client.call("Submit", {"driver": self._driver, **request}, timeout)
            future = CommandFuture(self.client, reply["ids"][0][0])
            future._session = self
            future._request = {key: request.get(key) for key in ("mem", "gpu-mem", "time", "pure")}
            fetch = self.client.begin("Fetch", {"ids": future.id})
            # In this order, Ctrl-C cannot leave a future that is waited for but never settled.
            fetch.add_done_callback(lambda fetched: self.later(self._settle, future, fetched))
            self._unsettled.add(future)
        _warn(future.id, reply)
        return future

    def submit_call(
        self,
        actor: Address | None,
        call: Call,
        name: str,
        request: Record,
        request_key: Hashable,
        reducer: Reducer | None = None,
    ) -> CallFuture[Any]:
        """Queues a call to an actor, or else to the pool. `request_key` identifies `request`."""
        self._check_open()
        if request:
            check_for_call(request)
        parts, inputs = pickling().dump_call(call, self._is_edge, reducer)
        if sum(map(len, parts)) > _LARGEST_PAYLOAD:
            inputs.append(self.put(parts, {"name": f"{name} (arguments)"}))
            parts = []
        if self._initializer and not actor:
            if not self._stored_initializer:
                self._stored_initializer = self.put([self._initializer], {"name": "(initializer)"})
            inputs.append(self._stored_initializer)
            parts = [_process.HAS_INITIALIZER, *parts]

        future: CallFuture[Any] = CallFuture(self.client, 0)
        future._session, future._actor, future._inputs = self, actor, inputs
        if inputs:
            future._awaits_input = any(
                isinstance(each, Future) and each._may_run() for each in inputs
            )
        future._request = {**actor.limits, **request} if actor else request
        with self._lock:
            self._check_open()
            target = actor.actor if actor else self._current_pool()
            future._stream = self._stream or self._open_stream()
            future._stream.submit(
                future,
                (target, name, request_key),
                lambda: {"name": name, "temporary": True, **request, "actor": target},
                b"".join(parts),
                inputs,
            )
            self._unsettled.add(future)
            if self._lender:
                self._lender.add(future)
        if inputs and any(each._session is not self for each in inputs):
            future._is_accepted()  # from then on its inputs outlast their own executor
        return future

    @functools.cached_property
    def _data_folder(self) -> bytes:
        return os.fsencode(self.client.call("Info")["data_dir"])

    def put(self, parts: Iterable[Part], request: Record) -> Stored[Any]:
        self._check_open()
        with _files.unnamed_file(parts, self._data_folder) as file:
            request = {"temporary": True, **request, "fd": file, "move": True}
            request["driver"] = self._driver
            stored: Stored[Any] = Stored(self, self.client.call("Put", request)["ids"][0][0])
        if request["temporary"]:
            self.evict_with(stored)
        return stored

    def evict_with(self, handle: Future[Any] | Stored[Any]) -> None:
        """Has a temporary result evicted once the program has let go of its handle."""
        evict = (self.client.begin, "Evict", {"ids": handle.id})
        weakref.finalize(handle, self.later, *evict).atexit = False

    def start_actor(self, name: str, request: Record, constructor: Any) -> tuple[str, int, object]:
        """Returns the actor's unique name, the id of its worker, and the constructor's inputs."""
        check_for_call(request)
        parts, inputs = pickling().dump_call(constructor, self._is_edge)
        inputs.append(self.put(parts, {"name": f"{name} (arguments)"}))
        request = {"name": name, **request, "input": ",".join(str(task.id) for task in inputs)}
        defaults = {"protocol": "task", "restarts": 0, "cpus": 0}
        return (*self._start("actor", {**defaults, **request}), inputs)

    def cancel(self, futures: Iterable[Future[Any]], wait: bool = True) -> None:
        """Cancels the tasks. Without `wait`, it waits for neither them nor a stuck daemon."""
        unfinished = [future for future in futures if not future.done()]
        if not wait and not all(future._id for future in unfinished):
            threading.Thread(target=self._cancel_quietly, args=[unfinished], daemon=True).start()
            return
        ids = ",".join(str(future.id) for future in unfinished if future._is_accepted())
        if ids and wait:
            self.client.call("Cancel", {"ids": ids})
        elif ids:
            self.client.begin("Cancel", {"ids": ids, "no-wait": True}, timeout=0).exception()

    def await_calls(self) -> None:
        """Waits for the calls, but not the commands, and for calls that their callbacks make."""
        with self._settled:
            self._settled.wait_for(
                lambda: not any(isinstance(each, CallFuture) for each in self._unsettled)
            )

    def shutdown(self, wait: bool, cancel: bool) -> None:
        with self._lock:
            self.is_shut_down = True
            unsettled = self._unsettled.copy()
        self.later(lambda: None)  # wakes the settler
        if cancel and unsettled:
            # Ending the driver also stops the calls that have not been sent, but spares "detach".
            self.is_aborted = True
            self.cancel(each for each in unsettled if isinstance(each, CommandFuture))
            self.client.call("EndDriver", {"driver": self._driver})
        if wait and threading.current_thread() is not self._settler:
            with self._alive:
                pass

    def _check_open(self) -> None:
        if self.is_shut_down:
            raise RuntimeError("cannot schedule new futures after shutdown")

    def _is_edge(self, task: Any) -> bool:
        """Whether the scheduler can hand this task's result to a call. Else a copy is sent."""
        other = task._session
        if other is self:
            return True
        if not other or other.is_shut_down or other._scheduler != self._scheduler:
            return False
        return not isinstance(task, Future) or task._is_accepted()

    def _cancel_quietly(self, futures: list[Future[Any]]) -> None:
        with contextlib.suppress(Error):
            self.cancel(futures)

    def _start(self, kind: str, request: Record) -> tuple[str, int]:
        actor = f"python.{self._driver}.{next(self._serials)}"
        request = {**_process.worker_request(kind), **request}
        reply = self.client.call("StartActor", {**request, "actor": actor, "driver": self._driver})
        worker = reply["ids"][0][0] if reply.get("ids") else 0
        _warn(worker, reply)
        return actor, worker

    def _current_pool(self) -> str:
        """A pool whose workers have this process's context. The workers of others idle out."""
        for pool, context in self._pools.copy().items():
            if context.is_current():
                return pool
        context = _process.Context()
        request = {"pool": True, "name": "python", "max-running": self._max_workers}
        pool, task_id = self._start("pool", request)
        self._pools = dict([(pool, context), *self._pools.copy().items()][:_MOST_POOLS])
        ended = self.client.begin("Wait", {"ids": task_id, "passive": True})
        ended.add_done_callback(functools.partial(self._forget_pool, pool))
        return pool

    def _forget_pool(self, pool: str, ended: concurrent.futures.Future[Record]) -> None:
        """A notebook goes on working after `cgsched cancel --all`, or `cgsched halt`."""
        error = ended.exception()
        if error is None:
            self._pools.pop(pool, None)
        elif isinstance(error, Error) and error.kind == "Halted":
            self.later(self.shutdown, False, False)

    def _open_stream(self) -> Stream:
        if "CGSCHED_TASK_ID" in os.environ:
            self._lender = Lender(self.client)
        on_ends = functools.partial(self.later, self._settle_calls)
        self._stream = Stream(self._scheduler, self._driver, on_ends)
        return self._stream

    def _settle_calls(self, ends: list[Ended]) -> None:
        for end in ends:
            self._settle(end.future, end)

    def _settle(self, future: CallFuture[Any] | CommandFuture, outcome: Any) -> None:
        try:
            future._settle(outcome)
        except concurrent.futures.InvalidStateError:
            if future.cancelled():  # by cancel(), which leaves it to us to tell wait()
                future._mark_cancelled()
        except BaseException:  # a callback raised SystemExit, say; other futures must go on
            _log.exception("task %d: exception in a callback of its future", future._id)
        with self._lock:
            self._unsettled.discard(future)

    def _run(self) -> None:
        """Completes the futures, on a thread of its own so that callbacks can call the client."""
        while not self.is_shut_down or self._unsettled:
            try:
                self._jobs.get()()
            except Exception:
                _log.exception("the executor could not clean up")
            with self._settled:
                self._settled.notify_all()
        if self._lender:
            self._lender.close()
        with contextlib.suppress(Error):
            self.client.call("EndDriver", {"driver": self._driver})
        if self._stream:
            self._stream.close()
        self.client._retire()
        _process.sessions.discard(self)
        self._has_ended = True
        self._alive.release()
        # The finalizers of handles refer to the session, so it must not refer to handles.
        self.kept.clear()
        self._stored_initializer = None
        self._jobs = queue.SimpleQueue()


def _warn(task_id: int, reply: Record) -> None:
    for warning in reply.get("warnings", []):
        _log.warning("task %d: %s", task_id, os.fsdecode(warning))
