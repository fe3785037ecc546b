"""The executor: the package's way in."""

from __future__ import annotations

import collections
import concurrent.futures
import functools
import itertools
import os
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, overload

from . import _process
from ._actor import Actor, stop_actor
from ._client import Client
from ._errors import Error, Record
from ._future import Future, Stored, pickling
from ._options import Command, Value, name_of, to_request, with_declared_files
from ._owner import Owner

if TYPE_CHECKING:
    from ._pickling import Reducer

T = TypeVar("T")

_OF_PUT = {"name", "group", "temporary"}  # the options that apply to put()
# What Dask may keep submitted when calls can go to a cluster, whose size is not known.
_CLUSTER_WORKERS = 1000


class Executor(concurrent.futures.Executor):
    """Runs functions, actors and commands as tasks. A scheduler is started if none runs.

    `folder` selects a scheduler as $CGSCHED_DIR does. `max_workers` limits how many calls to
    functions run at once; by default only their CPUs and memory do. Each worker calls
    `initializer(*initargs)` before its first function. `defaults` are options for all of its tasks,
    as in options().

    Its unfinished tasks are cancelled if this process dies, or an exception leaves its `with`.
    """

    __module__ = "cgsched"

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        max_workers: int | None = None,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
        **defaults: Value,
    ) -> None:
        if isinstance(folder, int):
            raise TypeError(f"the first argument is a folder: write Executor(max_workers={folder})")
        if max_workers is not None and max_workers <= 0:
            raise ValueError("max_workers must be greater than 0")
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        pickled = b""
        if initializer is not None:
            pickled = pickling().dump_initializer(initializer, tuple(initargs))
        self._owner = Owner(folder, max_workers, pickled)
        self._set_request(to_request(defaults))
        self._owner.session()

    @property
    def client(self) -> Client:
        """Calls any other method of the scheduler."""
        return self._owner.client

    def options(self, **options: Value) -> Executor:
        """Returns this executor with more options. Shutting either down ends both.

        Options are the flags of `cgsched submit`, with "_" for "-", such as `cpus`, `mem`, `gpus`,
        `time`, `retries`, `pure`, `name` and `on`. Sizes and times are strings such as "4G" and
        "90s", or bytes and seconds. `env` takes a dictionary, and `after` takes futures. None takes
        an option back.
        """
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other._set_request(to_request(options, self._request))
        return other

    @overload
    def submit(
        self, fn: Callable[..., Coroutine[Any, Any, T]], /, *args: Any, **kwargs: Any
    ) -> Future[T]: ...
    @overload
    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]: ...
    @overload
    def submit(self, command: Command, **options: Value) -> Future[bytes]: ...
    def submit(self, fn: Any = None, /, *args: Any, **kwargs: Any) -> Future[Any]:  # type: ignore[misc]
        """Queues `fn(*args, **kwargs)`, to run in a worker with this interpreter, folder,
        environment and import path. It does not wait for the scheduler, so a refusal, such as of
        more memory than the machine has, is the future's exception.

        In place of a function it takes a command: a list of words, or a string for the shell. The
        keywords are then options. One that will have no effect gets a warning, through `logging`.
        """
        if callable(fn):
            return self._call(fn, args, kwargs, name_of(fn))
        command = kwargs.pop("command", None) if fn is None else fn
        is_command = isinstance(command, (Iterable, os.PathLike))
        if not is_command:
            raise TypeError(
                f"submit() takes a function or a command, not {type(command).__name__}: "
                "write submit(f, x), as submit(f(x)) calls f here"
            )
        if args:
            raise TypeError(f"submit() takes a function, or a command without arguments: {fn!r}")
        return self._run(command, kwargs, None)

    @overload
    def map(
        self,
        fn: Callable[..., T],
        /,
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Iterator[T]: ...
    @overload
    def map(
        self, commands: Iterable[Command], timeout: float | None = None, **options: Value
    ) -> Iterator[bytes]: ...
    def map(self, fn: Any = None, /, *args: Any, **kwargs: Any) -> Iterator[Any]:  # type: ignore[misc]
        """Like the built-in map(), but submits all at once. Calls not taken are cancelled.

        `timeout` counts from now. Each task makes `chunksize` calls. With `buffersize`, only that
        many tasks are submitted ahead of the results that were taken.

        In place of a function and its iterables it takes commands, and options for them.
        """
        if callable(fn):
            return self._map_function(fn, args, **kwargs)
        return self._map_commands(*([] if fn is None else [fn]), *args, **kwargs)

    def put(self, value: T, *, durable: bool = True) -> Stored[T]:
        """Stores a value once, for any number of calls. Workers map its arrays without a copy.

        Without `durable` it is not synced to disk, which is faster. A power cut may then lose it.
        It is deleted once the handle is gone or the executor has ended.
        """
        request: Record = {"name": type(value).__name__}
        request.update((key, self._request[key]) for key in self._request.keys() & _OF_PUT)
        if not durable:
            request["no-sync"] = True
        return self._owner.session().put(pickling().dump_value(value), request)

    def actor(self, cls: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Actor:
        """Makes `cls(*args, **kwargs)` in a worker of its own, and returns a handle at once.

        The worker holds the executor's `cpus` (0 by default), `mem` and `gpus` for as long as it
        lives. `time`, `retries` and `retry_delay` apply to each call. With `restarts`, the object
        is made anew if its worker dies; without, later calls fail.
        """
        return Actor._start(self._owner, (cls, args, kwargs), self._request)

    def stop(self, actor: Actor) -> None:
        """Ends an actor and cancels its unfinished calls. Returns once its worker is gone."""
        stop_actor(actor)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Takes no more tasks, and ends the actors and workers once the others have ended.

        `cancel_futures` ends running tasks too.
        """
        self._owner.shutdown(wait, cancel_futures)

    def __enter__(self) -> Executor:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self.shutdown(cancel_futures=kind is not None)
        except KeyboardInterrupt:
            if kind is None:
                self.shutdown(cancel_futures=True)
            raise

    def __reduce__(self) -> tuple[Any, ...]:
        """In a call it arrives as a new executor with the same options, for nested calls."""
        return _reopen, (self.client._folder, self._request, self._owner.initializer)

    @property
    def _max_workers(self) -> int:
        """Dask reads this, and keeps that many calls submitted."""
        if self._owner.max_workers:
            return self._owner.max_workers
        if self._request.get("on") in ("slurm", "auto"):
            return _CLUSTER_WORKERS
        total = self.client.call("Resources")["cpus"]["total"]
        return max(1, int(total / (float(self._request.get("cpus", 1)) or 1)))

    def _set_request(self, request: Record) -> None:
        self._request = request
        self._request_key = repr(request)

    def _call(
        self, fn: Any, args: Any, kwargs: Any, name: str, reducer: Reducer | None = None
    ) -> Future[Any]:
        request = with_declared_files(args[0] if fn is _process.call_each else fn, self._request)
        key = self._request_key if request is self._request else repr(request)
        return self._owner.session().submit_call(
            None, (fn, args, kwargs), name, request, key, reducer
        )

    def _run(
        self, command: Command, options: Mapping[str, Value], timeout: float | None
    ) -> Future[bytes]:
        request = {
            "argv": [command] if isinstance(command, str) else command,
            "shell": isinstance(command, str),
            **_process.command_request(),
            **to_request(options, self._request),
        }
        return self._owner.session().submit_command(request, timeout)

    def _map_function(
        self,
        fn: Callable[..., T],
        iterables: tuple[Iterable[Any], ...],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Iterator[T]:
        if chunksize < 1 or (buffersize is not None and buffersize < 1):
            raise ValueError("chunksize and buffersize must be at least 1")
        left, name, rows = _countdown(timeout), name_of(fn), zip(*iterables)
        if chunksize == 1:
            futures = (self._call(fn, row, {}, name) for row in rows)
            return self._results(futures, left, buffersize)

        chunks = iter(lambda: list(itertools.islice(rows, chunksize)), [])
        futures = (self._call(_process.call_each, (fn, chunk), {}, name) for chunk in chunks)
        return (value for values in self._results(futures, left, buffersize) for value in values)

    def _map_commands(
        self, commands: Iterable[Command], timeout: float | None = None, **options: Value
    ) -> Iterator[bytes]:
        left = _countdown(timeout)
        try:
            return self._results((self._run(each, options, left()) for each in commands), left)
        except Error as failure:
            if failure.kind != "Timeout":
                raise
            raise concurrent.futures.TimeoutError(str(failure)) from failure

    def _results(
        self,
        submits: Iterator[Future[Any]],
        left: Callable[[], float | None],
        ahead: int | None = None,
    ) -> Iterator[Any]:
        """Takes `ahead` futures from `submits` now, or all, and one more for each result."""
        session = self._owner.session()
        futures: collections.deque[Future[Any]] = collections.deque()
        cancel = functools.partial(session.cancel, futures, wait=left() is None)
        try:
            futures.extend(itertools.islice(submits, ahead))
        except BaseException:
            cancel()
            raise

        def results() -> Iterator[Any]:
            try:
                while futures:
                    futures[0].result(left())
                    if ahead:
                        futures.extend(itertools.islice(submits, 1))
                    yield futures.popleft().result()
            except GeneratorExit:  # from the garbage collector perhaps, while a lock is held
                session.later(session.cancel, futures, False)
                raise
            except BaseException:
                cancel()
                raise

        return results()


def _countdown(timeout: float | None) -> Callable[[], float | None]:
    """Returns a function that gives the seconds left."""
    if timeout is None:
        return lambda: None
    deadline = time.monotonic() + timeout
    return lambda: deadline - time.monotonic()


def _reopen(folder: str | None, request: Record, initializer: bytes) -> Executor:
    executor = object.__new__(Executor)
    executor._owner = Owner(folder, None, initializer)
    executor._set_request(request)
    return executor
