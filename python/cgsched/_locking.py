"""Futures and conditions whose locks a Ctrl-C does not leave held.

KeyboardInterrupt can be raised at the start of any Python function, and after any call. The `with`
of a threading.Condition goes through two such functions, so an interrupted thread may keep the
lock. The thread that would complete the future then blocks for ever, and all other futures with it.
"""

from __future__ import annotations

import concurrent.futures
import operator
import threading
import weakref
from concurrent.futures._base import CANCELLED_AND_NOTIFIED, FINISHED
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
        except BaseException:
            if not self._is_owned():  # it came just after the lock was given up
                self._lock.acquire()
            raise


class _State(Condition):
    """A future's condition, and the state that it guards.

    wait() and as_completed() acquire() all their futures in a loop, read their states, add a waiter
    to each, and release() them in another loop. Nothing releases them if they are interrupted. So
    here acquire() keeps no lock: it takes a snapshot of the state for that thread to read, and
    _Waiters makes up for any change since. All other code uses `with`.
    """

    value: str
    snapshots: dict[int, str]  # by thread

    def acquire(self, *_: Any) -> bool:
        with self:
            self.snapshots[threading.get_ident()] = self.value
        return True

    def release(self) -> None:
        self.snapshots.pop(threading.get_ident(), None)

    def snapshot(self) -> str:
        return self.snapshots.get(threading.get_ident(), self.value)


class _Waiters(list[Any]):
    """Those that wait() and as_completed() have added to a future."""

    def __init__(self, future: Future[Any]) -> None:
        self._future = weakref.ref(future)  # a cycle would keep its result until a collection

    def append(self, waiter: Any) -> None:
        if type(waiter.event._cond) is not Condition:
            waiter.event._cond = Condition(threading.RLock())
        future = self._future()
        assert future is not None
        with future._condition:
            super().append(waiter)
            state = future._state
            if state == future._condition.snapshot():
                return
            if state == CANCELLED_AND_NOTIFIED:
                waiter.add_cancelled(future)
            elif state == FINISHED and future._exception is not None:
                waiter.add_exception(future)
            elif state == FINISHED:
                waiter.add_result(future)


class Future(concurrent.futures.Future[T]):
    _condition: Any
    _exception: BaseException | None

    def __init__(self) -> None:
        super().__init__()
        state = self._condition  # converting it is quicker than making another
        state.__class__, state.snapshots = _State, {}
        del state.acquire, state.release  # the lock's methods, which would hide those of _State
        self._waiters = _Waiters(self)

    @property
    def _state(self) -> str:
        state: _State = self._condition
        return state.value if self._condition._is_owned() else state.snapshot()

    @_state.setter
    def _state(self, value: str) -> None:
        self._condition.value = value
