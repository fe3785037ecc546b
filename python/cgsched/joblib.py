"""A back end for joblib, and so for scikit-learn's `n_jobs`. Importing this registers it.

    import cgsched.joblib

    with joblib.parallel_backend("cgsched", mem="2G"):
        search.fit(X, y)

The keywords that joblib does not know are options for each task, as in Executor.options().
"""

from __future__ import annotations

import collections
import concurrent.futures
import functools
import mmap
import multiprocessing
import os
import sys
import threading
import weakref
import zlib
from collections.abc import Callable
from typing import Any

import joblib  # type: ignore[import]
from joblib.parallel import AutoBatchingMixin, ParallelBackendBase  # type: ignore[import]

from ._executor import Executor
from ._future import Future, Stored
from ._options import Value, name_of

__all__ = ["Backend"]

_SMALLEST_SHARED_ARRAY = 1 << 20
# What Parallel() passes to any back end.
_OF_JOBLIB = {"context", "max_nbytes", "mmap_mode", "prefer", "require", "temp_folder", "verbose"}


@functools.cache
def _shared_executor() -> Executor:
    """One for all, so that workers stay warm from one Parallel() to the next."""
    return Executor()


class _Job(concurrent.futures.Future[Any]):
    """A batch of joblib's calls, which may have to wait for one of the `n_jobs` places."""

    def __init__(self, batch: Any, parallel: Any) -> None:
        super().__init__()
        self.batch = batch
        self._parallel = parallel

    def is_aborted(self) -> bool:
        """Several Parallel() can share a back end, and joblib does not tell it which one aborts."""
        return getattr(self._parallel, "_aborting", True)

    def get(self, timeout: float | None = None) -> Any:
        """How joblib before 1.3 waits."""
        if not concurrent.futures.wait([self], timeout).done:
            raise multiprocessing.TimeoutError
        if (exception := self.exception()) is not None:
            raise exception
        return self.result()


class _FileView:
    """A view of a numpy.memmap, which arrives as the same view of the same file."""

    def __init__(self, array: Any, whole: Any) -> None:
        mode = "r+" if array.flags.writeable else "r"
        start = array.ctypes.data - whole.ctypes.data
        self._file = str(whole.filename), "u1", mode, whole.offset, whole.nbytes
        self._view = type(array), array.shape, array.dtype, start, array.strides

    def __reduce__(self) -> tuple[Any, ...]:
        return _open_view, (self._file, *self._view)


def _open_view(file: Any, cls: type, shape: Any, dtype: Any, start: int, strides: Any) -> Any:
    numpy = sys.modules["numpy"]  # which `cls` has imported
    whole = numpy.memmap(*file)
    view = numpy.ndarray.__new__(cls, shape, dtype, whole, start, strides)
    if cls is numpy.memmap:
        view.__array_finalize__(whole)  # gives it the file's name and mode
    return view


def _shared_memmap(numpy: Any, array: Any) -> Any:
    """The numpy.memmap that holds the array's memory, if a worker is to map it too. Else None."""
    whole = array
    while whole is not None and not isinstance(getattr(whole, "base", None), mmap.mmap):
        whole = getattr(whole, "base", None)
    if not isinstance(whole, numpy.memmap) or whole.mode == "c" or not array.size:
        return None
    if whole.filename and os.path.exists(whole.filename):
        return whole
    if array.flags.writeable:
        raise ValueError(
            "the file of a writable numpy.memmap has no name, so workers cannot write to it: "
            "use a named file, or pass numpy.array() of it"
        )
    return None


class _Arrays:
    """Stores each large array once, however many batches have it.

    One that lies in a file is shared instead, as programs for joblib collect results in those.
    """

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._stored: dict[int, tuple[object, Stored[Any], weakref.ref[Any]]] = {}

    def __call__(self, array: Any) -> Any:
        numpy = sys.modules.get("numpy")
        if not numpy or type(array) not in (numpy.ndarray, numpy.memmap):
            return NotImplemented
        if (whole := _shared_memmap(numpy, array)) is not None:
            return _FileView(array, whole)
        if type(array) is not numpy.ndarray or array.nbytes < _SMALLEST_SHARED_ARRAY:
            return NotImplemented
        if array.dtype.hasobject or not array.flags.forc:
            return NotImplemented

        # A generator may change an array between two batches, so its identity is not enough.
        checksum = zlib.crc32(array.ravel("K").view("u1"))
        key, contents = id(array), (array.shape, array.strides, array.dtype, checksum)
        if key not in self._stored or self._stored[key][0] != contents:
            watch = weakref.ref(array, lambda _: self._stored.pop(key, None))
            self._stored[key] = contents, self._executor.put(array, durable=False), watch
        return self._stored[key][1]

    def clear(self) -> None:
        self._stored.clear()


class Backend(AutoBatchingMixin, ParallelBackendBase):  # type: ignore[misc]
    """Runs each of joblib's batches as a task, through `executor` or else one that it keeps.

    `n_jobs` is how many run at once, and -1, the default, is as many as the scheduler has CPUs for.
    """

    default_n_jobs = -1
    supports_timeout = True
    supports_retrieve_callback = True
    supports_sharedmem = uses_threads = False

    def __init__(
        self, executor: Executor | None = None, nesting_level: int | None = None, **options: Value
    ) -> None:
        super().__init__(nesting_level=nesting_level)
        self._executor = self._base = (executor or _shared_executor()).options(**options)
        self._lock = threading.Lock()  # guards the members below
        self._n_jobs = 1
        self._waiting: collections.deque[_Job] = collections.deque()
        self._running: dict[Future[Any], _Job] = {}
        self._arrays = _Arrays(self._executor)

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        """How many batches run at once. -2 is all but one, and so on."""
        if n_jobs == 0:
            raise ValueError("n_jobs == 0 in Parallel has no meaning")
        if n_jobs is None or n_jobs == -1:
            # Told 1, joblib would run the calls in this process, under none of their limits.
            return max(self._executor._max_workers, 2)
        return n_jobs if n_jobs > 0 else max(self._executor._max_workers + 1 + n_jobs, 1)

    def configure(self, n_jobs: int | None = 1, parallel: Any = None, **keywords: Any) -> int:
        """Begins a Parallel(). From joblib 1.5 that takes options too."""
        options = {name: value for name, value in keywords.items() if name not in _OF_JOBLIB}
        self._executor = self._base.options(**options)
        self.parallel = parallel
        self._n_jobs = self.effective_n_jobs(n_jobs)
        return self._n_jobs

    def submit(self, func: Any, callback: Callable[[Any], object] | None = None) -> _Job:
        """Queues a batch."""
        job = _Job(func, getattr(callback, "parallel", None))
        if callback:
            job.add_done_callback(callback)
        with self._lock:
            self._waiting.append(job)
        self._start_jobs()
        return job

    def apply_async(self, func: Any, callback: Callable[[Any], object] | None = None) -> _Job:
        """The name of submit() before joblib 1.5."""
        return self.submit(func, callback)

    def retrieve_result_callback(self, out: _Job) -> Any:
        """The results of a batch that has ended."""
        return out.get()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        """Cancels the batches of a Parallel() that has failed, and returns once they are gone."""
        with self._lock:
            self._waiting = collections.deque(job for job in self._waiting if not job.is_aborted())
            aborted = [future for future, job in self._running.items() if job.is_aborted()]
            for future in aborted:
                del self._running[future]
        if aborted:
            self._executor._owner.session().cancel(aborted)
        self._start_jobs()

    def terminate(self) -> None:
        """Ends a Parallel()."""
        self._executor = self._base
        self._arrays.clear()
        self.reset_batch_stats()

    def _start_jobs(self) -> None:
        while True:
            with self._lock:
                if not self._waiting or len(self._running) >= self._n_jobs:
                    return
                job = self._waiting.popleft()
                try:
                    name = name_of(_unwrapped(job.batch.items[0][0]))
                    future = self._executor._call(job.batch, (), {}, name, self._arrays)
                except Exception as failure:  # such as an argument that cannot be pickled
                    # The job's callback may submit the next, so calling it here could recurse.
                    threading.Thread(target=job.set_exception, args=[failure]).start()
                    continue
                self._running[future] = job
            job.batch = None
            future.add_done_callback(functools.partial(self._finish, job))

    def _finish(self, job: _Job, future: Any) -> None:
        with self._lock:
            if future not in self._running:  # it was aborted
                return
            del self._running[future]
        try:
            result = future.result()
        except BaseException as failure:
            job.set_exception(failure)
        else:
            job.set_result(result)
        self._start_jobs()


def _unwrapped(function: Any) -> Any:
    """scikit-learn wraps each function in an object that carries its configuration."""
    return getattr(function, "__wrapped__", function)


joblib.register_parallel_backend("cgsched", Backend)
