"""The package's exceptions."""

from __future__ import annotations

import os
from typing import Any

Record = dict[str, Any]


class Error(Exception):
    """A refusal or a failure. `kind` is the end of its D-Bus name, such as "NeverFits"."""

    __module__ = "cgsched"

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kind, str(self)), self.__dict__


class TaskFailed(Error):
    """A task did not succeed. `record` has the keys of `cgsched show --json`."""

    __module__ = "cgsched"

    def __init__(self, message: str, record: Record) -> None:
        super().__init__("TaskFailed", message)
        self.record = record
        self.reason: str | None = record.get("reason")
        self.exit_code: int | None = record.get("exit_code")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.record), self.__dict__


class RemoteTraceback(Exception):
    """The `__cause__` of an exception that a call raised. Its text is the worker's traceback."""

    __module__ = "cgsched"


def error_named(name: bytes, message: bytes) -> Error:
    """Makes an Error from what the library reports."""
    return Error(name.decode().rpartition(".")[2], message.decode(errors="replace"))


def checked(status: int) -> int:
    """Raises a negative errno from the library as an OSError."""
    if status < 0:
        raise OSError(-status, os.strerror(-status))
    return status
