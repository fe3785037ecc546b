"""Inside a task, gives the task's CPUs back while calls that it has made are unfinished.

The daemon does that for a task that is blocked in Wait. Python has too many ways to block on a
future to send a Wait from each, so a thread keeps one open.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import queue
import threading
from typing import Any

from ._client import Client
from ._errors import Error
from ._future import Future

_MOST_IDS = 4096
_REFUSALS = {"WaitOnSelf", "WaitOnDownstream", "WaitCycle", "WaitStarved"}


class Lender:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._futures: queue.SimpleQueue[Future[Any] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="cgsched-lender", daemon=True)
        self._thread.start()

    def add(self, future: Future[Any]) -> None:
        self._futures.put(future)

    def close(self) -> None:
        """Call this once all the futures are done. The task then has its CPUs again."""
        self._futures.put(None)
        self._thread.join()

    def _run(self) -> None:
        is_open = True
        while is_open:
            taken = [self._futures.get()]
            while len(taken) < _MOST_IDS and not self._futures.empty():
                taken.append(self._futures.get())
            is_open = None not in taken
            self._wait([each for each in taken if each and not each.done() and each._is_accepted()])

    def _wait(self, futures: list[Future[Any]]) -> None:
        """A call that could never end while this task waits is cancelled, and fails with why."""
        if not futures:
            return
        try:
            self._client.call("Wait", {"ids": ",".join(str(future.id) for future in futures)})
        except Error as error:
            if error.kind not in _REFUSALS:
                return
            if len(futures) > 1:
                self._wait(futures[: len(futures) // 2])
                self._wait(futures[len(futures) // 2 :])
                return
            with contextlib.suppress(concurrent.futures.InvalidStateError, Error):
                futures[0].set_exception(error)
                self._client.call("Cancel", {"ids": futures[0].id})
