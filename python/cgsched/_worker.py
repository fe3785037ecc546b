"""The program of a worker: it serves a pool's calls to functions, or one actor's calls."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import functools
import os
import sys
import types
from collections.abc import Callable, Collection, Sequence
from typing import Any

from . import _files, _pickling, _process
from ._errors import checked
from ._exiting import IdleExit
from ._initializer import Initializer
from ._library import worker_library

_LONGEST_MESSAGE = 500


class _Buffer(ctypes.Structure):
    """Py_buffer. ctypes has no other way to the address of memory that is read-only."""

    _fields_ = [("address", ctypes.c_void_p), ("rest", ctypes.c_void_p * 15)]


def _address(part: _pickling.Part) -> int:
    """Where the bytes are, for as long as `part` lives."""
    buffer = _Buffer()
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(part), ctypes.byref(buffer), 0)
    address: int = buffer.address or 0
    ctypes.pythonapi.PyBuffer_Release(ctypes.byref(buffer))
    return address


def _read(path: bytes) -> memoryview:
    with open(path, "rb") as file:
        return _files.view_of(file)


def _load(
    payload: bytes,
    paths: Sequence[bytes],
    settled: Collection[type] = (),
    on_function: _pickling.OnFunction = None,
    resets_classes: bool = False,
) -> Any:
    """A call that was too large to be the payload is the last input."""
    inputs = [functools.partial(_read, path) for path in paths]
    data = payload or inputs.pop()()
    return _pickling.load_call(data, inputs, settled, on_function, resets_classes)


@functools.cache
def _event_loop() -> Any:
    """One loop for all calls, as an actor's members may be bound to it."""
    import asyncio

    return asyncio.new_event_loop()


def _finished(value: Any) -> Any:
    is_coroutine = isinstance(value, types.CoroutineType)
    return _event_loop().run_until_complete(value) if is_coroutine else value


def _finished_alone(value: Any) -> Any:
    """Also cancels the asyncio tasks that a call leaves, which would go on within a later one."""
    if not isinstance(value, types.CoroutineType):
        return value
    import asyncio

    loop = _event_loop()
    initializers = asyncio.all_tasks(loop)
    try:
        return loop.run_until_complete(value)
    finally:
        while left := asyncio.all_tasks(loop) - initializers:
            for task in left:
                task.cancel()
            loop.run_until_complete(asyncio.wait(left))


class _Functions:
    def __init__(self) -> None:
        self._folder = os.getcwd()
        self._initializer: Initializer | None = None
        # A worker for one call may have been given another folder or environment than its pool's.
        if os.environ["CGSCHED_PROTOCOL"] != "once":
            _process.own_pool[os.environ["CGSCHED_ACTOR"]] = _process.Context()

    def run(self, payload: bytes, paths: Sequence[bytes]) -> list[_pickling.Part]:
        """A call is like a program: its executors end with it, and its chdir() is its own."""
        succeeded = False
        try:
            os.chdir(self._folder)
            function, args, kwargs = self._load(payload, paths)
            parts = _pickling.dump_value(_finished_alone(function(*args, **kwargs)))
            succeeded = True
            return parts
        finally:
            if self._initializer:
                self._initializer.take_back()
            if _process.sessions:
                _process.end_sessions(succeeded)

    def _load(self, payload: bytes, paths: Sequence[bytes]) -> Any:
        if not payload.startswith(_process.HAS_INITIALIZER):
            return _load(payload, paths, resets_classes=True)
        if not self._initializer:
            self._initializer = Initializer(_read(paths[-1]), _finished)
            self._folder = os.getcwd()
        payload = payload.removeprefix(_process.HAS_INITIALIZER)
        classes, lend = self._initializer.classes, self._initializer.lend
        return _load(payload, paths[:-1], classes, lend, resets_classes=True)


class _Methods:
    def __init__(self) -> None:
        with open(os.environ["CGSCHED_INPUTS"], "rb") as file:
            paths = file.read().splitlines()
        self._failure = None
        try:
            cls, args, kwargs = _load(b"", paths)
            self._instance = cls(*args, **kwargs)
        except BaseException as exception:
            self._failure = exception, exception.__traceback__

    def run(self, payload: bytes, paths: Sequence[bytes]) -> list[_pickling.Part]:
        if self._failure:
            raise self._failure[0].with_traceback(self._failure[1])
        name, args, kwargs = _load(payload, paths, type(self._instance).__mro__)
        # A call without a name only keeps others in order: see _actor.Address.
        value = getattr(self._instance, name)(*args, **kwargs) if name else None
        return _pickling.dump_value(_finished(value))


def _describe(exception: BaseException) -> tuple[bytes, list[_pickling.Part]]:
    """Returns a line for the task's record, and the exception for the caller."""
    text = _pickling.format_exception(exception)
    with contextlib.suppress(OSError):
        os.write(2, text.encode(errors="backslashreplace"))
    line = type(exception).__name__
    with contextlib.suppress(Exception):  # __str__ is the user's
        line += f": {str(exception).splitlines()[0]}"
    message = line[:_LONGEST_MESSAGE].replace("\0", " ").encode(errors="backslashreplace")
    return message, _pickling.dump_exception(exception, text)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except Exception:  # the call has closed or replaced it
            pass
    _files.libc().fflush(None)


def _serve(
    c: Any, worker: ctypes.c_void_p, run: Callable[[bytes, list[bytes]], Any], idle: IdleExit
) -> None:
    pid = os.getpid()
    data, size, count = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
    ret_data, ret_size, ret_count = map(ctypes.byref, (data, size, count))
    idle.arm()
    while status := c.worker_next(worker, ret_data, ret_size):
        if status == -errno.EINTR:
            idle.clear_wakeup()
            continue
        checked(status)
        idle.disarm()
        paths = c.worker_inputs(worker, ret_count)[: count.value]
        os.environb[_process.TASK_ID] = b"%d" % c.worker_id(worker)
        message = None
        try:
            parts = run(ctypes.string_at(data, size.value), paths)
        except SystemExit as exception:
            if os.getpid() != pid:
                raise
            message, parts = _describe(exception)
        except BaseException as exception:
            message, parts = _describe(exception)
        _flush()
        if os.getpid() != pid:  # a child that the call forked must not answer it
            os._exit(1 if message else 0)

        idle.arm()
        if message is None and len(parts) == 1:
            checked(c.worker_answer(worker, parts[0], len(parts[0])))
        else:
            words = [word for part in parts for word in (_address(part), len(part))]
            iovecs = (ctypes.c_size_t * len(words))(*words)
            checked(c.worker_finish(worker, message, iovecs, len(parts)))
        del parts  # an idle worker keeps no result


def main(kind: str, library_path: str) -> None:
    """`kind` is "pool" or "actor". _boot.py calls this."""
    threads = str(max(1, int(float(os.environ["CGSCHED_CPUS"]))))
    for name in _process.THREAD_VARIABLES:
        os.environ.setdefault(name, threads)
    # A call that is killed still has its lines in its log.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[attr-defined]

    c, worker = worker_library(library_path), ctypes.c_void_p()
    checked(c.worker_new(ctypes.byref(worker)))
    idle = IdleExit()
    c.worker_set_wakeup_fd(worker, idle.wakeup_fd)
    _serve(c, worker, _Functions().run if kind == "pool" else _Methods().run, idle)
    sys.exit(c.worker_exit_code(worker))
