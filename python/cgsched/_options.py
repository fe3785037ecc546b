"""Turns keyword arguments such as `mem="4G"` into the keys of a request."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import pwd
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Union

from ._errors import Record
from ._reference import Reference

if TYPE_CHECKING:
    import datetime

    from ._future import Future, Stored

Word = Union[str, bytes, "os.PathLike[str]"]
Command = Union[str, Sequence[Word]]
_Task = Union["Future[Any]", "Stored[Any]"]
_Time = Union["datetime.timedelta", "datetime.datetime"]
Value = Union[None, float, Word, _Time, _Task, Sequence[Union[int, Word, _Task]], Mapping[str, Any]]

EDGES = {"after", "after-any", "after-fail", "after-each", "after-tree", "input", "input-each"}

_NOT_FOR_CALLS = {
    "input": "give a call its inputs as arguments",
    "input-each": "give a call its inputs as arguments",
    "key": "a call cannot outlive its executor, so a later run could not find it",
    "detach": "a call cannot outlive its executor",
}
_LONGEST_NAME = 200

# For a task that failed for a reason: the option that may have been too small, the unit that a
# bare number has there, and one that may have been meant.
_UNITS = {"oom": ("mem", "bytes", "M"), "timeout": ("time", "seconds", "m")}
# A bare number of bytes above this was meant as bytes.
_LARGEST_MISTAKEN_SIZE = 1 << 20


def _translate(key: str, value: Any) -> Any:
    if key in EDGES and not isinstance(value, str):
        tasks: Any = [value] if isinstance(value, (int, Reference)) else value
        return ",".join(str(getattr(task, "id", task)) for task in tasks) or None
    if key in ("env", "resource", "tag") and isinstance(value, Mapping):
        return [f"{name}={text}" for name, text in value.items()]
    if key in ("mem", "gpu-mem", "io-max") and isinstance(value, float) and value >= 1 << 20:
        return int(value)  # as in 4e9
    if hasattr(value, "total_seconds"):  # a timedelta; as text, so that it is no bare number
        return f"{round(value.total_seconds() * 1000)}ms"
    if hasattr(value, "timestamp"):  # a datetime
        return value.timestamp()
    if key in ("initializer", "initargs"):
        raise TypeError(f"'{key}' applies to all of an executor's workers: give it to Executor()")
    if key in ("mp-context", "max-tasks-per-child"):
        raise TypeError(
            f"there is no option '{key.replace('-', '_')}': leave it out, "
            "as the scheduler starts and ends the workers"
        )
    if key in ("array", "rows", "rows-fd", "dry-run"):
        raise TypeError(f"a future is one task, so '{key}' does not apply: use map() or Client")
    if key == "every":
        raise TypeError("a recurring task never ends, so it has no future: submit it with Client")
    if key in ("reads", "writes") and isinstance(value, (str, bytes, os.PathLike)):
        return [value]
    if key == "cwd":
        return os.path.abspath(value)
    if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
        return list(value)  # options serve many tasks, and an iterator can be read only once
    return value


def to_request(options: Mapping[str, Value], base: Record | None = None) -> Record:
    """Returns `base` with the options on top. One that is None takes its key away."""
    request = dict(base or {})
    for name, value in options.items():
        key = name.replace("_", "-")
        if value is None:
            request.pop(key, None)
        else:
            request[key] = _translate(key, value)
    if any("%" in str(request.get(key)) for key in ("output", "error")):
        with contextlib.suppress(KeyError):  # a uid need not have a name
            request.setdefault("user-name", pwd.getpwuid(os.geteuid()).pw_name)
    return request


def with_declared_files(function: Any, request: Record) -> Record:
    """If a call declares files, its function's module counts as one that it reads.

    A call names such a function without holding its code, so an edit would otherwise go unnoticed.
    Its result also stays, as a later run takes that in place of running it again.
    """
    if "reads" not in request and "writes" not in request:
        return request
    request = {"temporary": False, **request}
    while isinstance(function, functools.partial):
        function = function.func
    module = getattr(function, "__module__", "__main__")
    source = None if module == "__main__" else getattr(sys.modules.get(module), "__file__", None)
    if source is None or not os.path.isfile(source):
        return request
    return {**request, "reads": [*request.get("reads", []), os.path.abspath(source)]}


def check_for_call(request: Record) -> None:
    """Refuses what only a command can have, where the daemon would not say why."""
    for key, advice in _NOT_FOR_CALLS.items():
        if request.get(key):
            raise TypeError(f"the option '{key}' is for commands: {advice}")


def name_of(function: Any) -> str:
    """The name of the tasks that call a function, or another callable."""
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None)
    if not isinstance(name, str):
        name = type(function).__qualname__
    return name.rpartition("<locals>.")[2][:_LONGEST_NAME]


def explain_bare_number(request: Mapping[str, Any], record: Record) -> str:
    """A line to add to the failure in `record`, if its limit was a number without a unit. Otherwise ""."""
    if record.get("reason") not in _UNITS:
        return ""
    key, unit, suffix = _UNITS[record["reason"]]
    if key == "mem" and "GPU memory" in record.get("message", ""):
        key = "gpu-mem"
    value = request.get(key)
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return ""
    if number <= 0 or (unit == "bytes" and number > _LARGEST_MISTAKEN_SIZE):
        return ""
    key = key.replace("-", "_")
    return (
        f"\n{key}={value!r} means {value} {unit}; for another unit, "
        f'write a string such as {key}="{value}{suffix}"'
    )
