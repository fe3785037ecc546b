"""Ties the life of a session to the handles that a program has of it."""

from __future__ import annotations

import os
import threading
import weakref

from . import _process
from ._client import Client
from ._session import Session


class Owner:
    """What an executor shares with its actors, and with the executors that options() makes of it.

    Once none of them is left, the session is shut down. That takes an object apart from the
    session, which its own thread keeps alive.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None,
        max_workers: int | None,
        initializer: bytes = b"",
    ) -> None:
        self.client = Client(_process.scheduler_folder(folder))
        self.max_workers = max_workers
        self.initializer = initializer
        self._is_shut_down = False
        self._session: Session | None = None
        self._finalizer: weakref.finalize | None = None
        self._lock = threading.Lock()

    def session(self) -> Session:
        """Begins one anew after a fork() or a halt, and in a worker for each call."""
        session = self._session
        if session and not session.is_shut_down and session.pid == os.getpid():
            return session
        with self._lock:
            if self._is_shut_down:
                raise RuntimeError("cannot schedule new futures after shutdown")
            if self._session is session:
                self._session = new = Session(self.client, self.max_workers, self.initializer)
                if self._finalizer:
                    self._finalizer.detach()
                self._finalizer = weakref.finalize(self, new.later, new.shutdown, False, False)
                self._finalizer.atexit = False
            assert self._session
            return self._session

    def shutdown(self, wait: bool, cancel: bool) -> None:
        with self._lock:
            self._is_shut_down = True
        if self._session and self._session.pid == os.getpid():
            self._session.shutdown(wait, cancel)
