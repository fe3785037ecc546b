"""Turns dictionaries into the library's options, and its records into dictionaries."""

from __future__ import annotations

import ctypes
import io
import os
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

from ._errors import Record
from ._library import library
from ._options import EDGES

# The values of cgsched_type.
_FLAG, _INT, _DOUBLE, _STRING, _STRINGS, _IDS, _FD, _RECORD, _RECORDS = range(1, 10)
_INT64 = range(-(1 << 63), 1 << 63)


def encode(request: Mapping[str, Any], is_step: bool = False) -> int:
    """Returns options for the caller to free. They remember a bad value, and then fail their call."""
    c = library()
    options: int | None = c.options_new_step(b"submit") if is_step else c.options_new()
    if not options:
        raise MemoryError
    try:
        for key, value in request.items():
            if value is not None:
                _set(c, options, key.encode(), value)
    except BaseException:
        c.options_free(options)
        raise
    return options


def _set(c: Any, options: int, key: bytes, value: Any) -> None:
    if isinstance(value, (bytes, str, os.PathLike)):
        data = os.fsencode(value)
        c.options_set_bytes(options, key, data, len(data))
    elif isinstance(value, bool):
        c.options_set_flag(options, key, value)
    elif isinstance(value, int):
        if int(value) not in _INT64:  # ctypes would drop the high bits
            raise OverflowError(f"{key.decode()}: {value} is too large")
        c.options_set_int(options, key, value)
    elif isinstance(value, float):
        c.options_set_double(options, key, value)
    elif isinstance(value, io.IOBase):
        c.options_set_fd(options, key, value.fileno())
    elif isinstance(value, Mapping):
        _set_nested(c, options, key, value)
    elif not isinstance(value, Iterable):
        raise TypeError(f"{key.decode()}: the value cannot be a {type(value).__name__}")
    elif (items := list(value)) and all(isinstance(item, Mapping) for item in items):
        for item in items:
            _set_nested(c, options, key, item)
    else:
        words = [_word(key, item) for item in items]
        if b"\0" in b"".join(words):
            raise ValueError("embedded null byte")
        c.options_set_strings(options, key, (ctypes.c_char_p * (len(words) + 1))(*words))


def _word(key: bytes, item: Any) -> bytes:
    if isinstance(item, (bytes, str, os.PathLike)):
        return os.fsencode(item)
    fix = "convert each with str()"
    if key.decode() in ("ids", *EDGES):
        fix = 'give the ids as one string, such as "1,2,5-9"'
    elif isinstance(item, Iterable) and not isinstance(item, Mapping):
        fix = "flatten the list"
        if key == b"rows":
            fix += ", row after row, and name the columns in 'columns'"
    raise TypeError(
        f"{key.decode()}: each item must be a str, bytes or a path, "
        f"not {type(item).__name__} ({reprlib.repr(item)}): {fix}"
    )


def _set_nested(c: Any, options: int, key: bytes, value: Mapping[str, Any]) -> None:
    nested = encode(value, is_step=key == b"steps")
    c.options_set_options(options, key, nested)
    c.options_free(nested)


def decode(record: int) -> Record:
    """Copies a record. Each descriptor in it becomes an open file."""
    c = library()
    fields: Record = {}
    while key := c.record_key(record, len(fields)):
        fields[key.decode()] = _get(c, record, key)
    return fields


def _get(c: Any, record: int, key: bytes) -> Any:
    kind = c.record_type(record, key)
    if kind == _INT:
        return c.record_int(record, key, 0)
    if kind == _STRING and c.record_is_text(record, key):
        return c.record_string(record, key).decode(errors="replace")
    if kind == _STRING:
        size = ctypes.c_size_t()
        return ctypes.string_at(c.record_bytes(record, key, ctypes.byref(size)), size.value)
    if kind == _IDS:
        size = ctypes.c_size_t()
        bounds = c.record_ids(record, key, ctypes.byref(size))
        return [(bounds[2 * i], bounds[2 * i + 1]) for i in range(size.value)]
    if kind == _FLAG:
        return c.record_flag(record, key)
    if kind == _DOUBLE:
        return c.record_double(record, key, 0)
    if kind == _STRINGS:
        return c.record_strings(record, key)[: c.record_count(record, key)]
    if kind == _FD:
        return open(os.dup(c.record_fd(record, key)), "rb")
    if kind == _RECORD:
        return decode(c.record_child(record, key))
    return [decode(c.record_at(record, key, i)) for i in range(c.record_count(record, key))]
