"""Futures and conditions whose locks a Ctrl-C does not leave held.

KeyboardInterrupt can be raised at the start of any Python function, and after any call. The `with`
of a threading.Condition goes through two such functions, so an interrupted thread may keep the
lock. The thread that would complete the future then blocks for ever, and all other futures with it.
"""

from __future__ import annotations

import concurrent.futures
import operator
import threading
from collections.abc import Iterable
from typing import Any, TypeVar

T = TypeVar("T")


class Condition(threading.Condition):
    """Its `with` calls the lock's methods, which are in C, directly.

    Give it an RLock: wait() takes that back without being interrupted, unlike a plain Lock.
    """

    __enter__: Any = property(operator.attrgetter("_lock.__enter__"))
    __exit__: Any = property(operator.attrgetter("_lock.__exit__"))

    def wait(self: Any, timeout: float | None = None) -> bool:
        try:
            return threading.Condition.wait(self, timeout)
        except KeyboardInterrupt:
            if not self._is_owned():  # it came just after the lock was given up
                self.acquire()
            raise


class _Waiters(list[Any]):
    """Gives each waiter of wait() and as_completed() an event with such a condition."""

    def append(self, waiter: Any) -> None:
        if type(waiter.event._cond) is not Condition:
            waiter.event._cond = Condition(threading.RLock())
        super().append(waiter)


class Future(concurrent.futures.Future[T]):
    _condition: Any

    def __init__(self) -> None:
        super().__init__()
        self._condition.__class__ = Condition
        self._waiters = _Waiters()


def release_all(futures: Iterable[Future[Any]]) -> None:
    """Releases those that this thread has locked. wait() and as_completed() lock them in a loop."""
    for future in futures:
        while future._condition._is_owned():
            future._condition.release()
