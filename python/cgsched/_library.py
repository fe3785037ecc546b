"""Finds libcgsched, and declares those of its functions that the package calls."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Iterator
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint, c_uint64
from ctypes import c_void_p as handle
from typing import Any

from ._errors import Error

_NAME = "libcgsched.so.1"
PACKAGE = os.path.dirname(os.path.realpath(__file__))

FutureHandler = ctypes.CFUNCTYPE(None, handle, handle)
NoticeHandler = ctypes.CFUNCTYPE(None, c_char_p, handle)


class End(ctypes.Structure):
    """cgsched_end: how a call of a stream ended."""

    _fields_ = [
        ("ticket", c_int64),
        ("id", c_uint64),
        ("cause", c_uint64),
        ("data", handle),
        ("size", c_uint64),
        ("error", c_char_p),
        ("message", c_char_p),
        ("reason", c_char_p),
    ]


# The type of the result, and then those of the arguments. See lib/cgsched.h.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "open": (c_int, c_char_p, c_uint, handle),
    "close": (None, handle),
    "error_name": (c_char_p, handle),
    "error_message": (c_char_p, handle),
    "set_notice_handler": (None, handle, handle, handle),
    "fd": (c_int, handle),
    "process": (c_int, handle),
    "begin": (c_int, handle, c_char_p, handle, FutureHandler, handle, handle),
    "future_check": (c_int, handle, handle),
    "future_free": (None, handle),
    "options_new": (handle,),
    "options_new_step": (handle, c_char_p),
    "options_free": (None, handle),
    "options_set_flag": (c_int, handle, c_char_p, c_bool),
    "options_set_int": (c_int, handle, c_char_p, c_int64),
    "options_set_double": (c_int, handle, c_char_p, c_double),
    "options_set_bytes": (c_int, handle, c_char_p, c_char_p, c_size_t),
    "options_set_strings": (c_int, handle, c_char_p, handle),
    "options_set_fd": (c_int, handle, c_char_p, c_int),
    "options_set_options": (c_int, handle, c_char_p, handle),
    "stream_new": (c_int, handle, c_uint64, handle),
    "stream_free": (None, handle),
    "stream_submit": (c_int64, handle, handle, c_char_p, c_size_t, handle, c_size_t),
    "stream_id": (c_uint64, handle, c_int64),
    "stream_next": (POINTER(End), handle),
    "record_key": (c_char_p, handle, c_size_t),
    "record_type": (c_int, handle, c_char_p),
    "record_flag": (c_bool, handle, c_char_p),
    "record_int": (c_int64, handle, c_char_p, c_int64),
    "record_double": (c_double, handle, c_char_p, c_double),
    "record_is_text": (c_bool, handle, c_char_p),
    "record_string": (c_char_p, handle, c_char_p),
    "record_bytes": (handle, handle, c_char_p, handle),
    "record_strings": (POINTER(c_char_p), handle, c_char_p),
    "record_ids": (POINTER(c_uint64), handle, c_char_p, handle),
    "record_fd": (c_int, handle, c_char_p),
    "record_child": (handle, handle, c_char_p),
    "record_count": (c_uint64, handle, c_char_p),
    "record_at": (handle, handle, c_char_p, c_size_t),
}
_WORKER_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "worker_new": (c_int, handle),
    "worker_next": (c_int, handle, handle, handle),
    "worker_set_wakeup_fd": (None, handle, c_int),
    "worker_id": (c_uint64, handle),
    "worker_inputs": (POINTER(c_char_p), handle, handle),
    "worker_finish": (c_int, handle, c_char_p, handle, c_size_t),
    "worker_answer": (c_int, handle, c_char_p, c_size_t),
    "worker_exit_code": (c_int, handle),
}


def _folders() -> Iterator[str]:
    """Where the library that belongs to this package may be, best first."""
    yield os.path.join(PACKAGE, "_native", "lib")  # a wheel has an installed tree there
    prefix = PACKAGE.removesuffix("/share/cgsched/python/cgsched")
    if prefix != PACKAGE:
        yield os.path.join(prefix, "lib")
    for folder in os.get_exec_path():
        program = os.path.join(folder, "cgsched")
        if os.path.isfile(program):
            programs = os.path.dirname(os.path.realpath(program))
            yield programs
            yield os.path.join(programs, "..", "lib")
            return


@functools.cache
def library_path() -> str:
    paths = (os.path.join(folder, _NAME) for folder in _folders())
    return next((os.path.abspath(path) for path in paths if os.path.exists(path)), _NAME)


class _Library:
    """Has each function as an attribute, without "cgsched_"."""

    def __init__(
        self, loader: type[ctypes.CDLL], path: str, prototypes: dict[str, tuple[Any, ...]]
    ) -> None:
        try:
            loaded = loader(path)
            for name, (result, *arguments) in prototypes.items():
                function = getattr(loaded, f"cgsched_{name}")
                function.restype, function.argtypes = result, arguments
                setattr(self, name, function)
        except (OSError, AttributeError) as failure:
            raise Error(
                "Unreachable",
                f"cannot use libcgsched: {failure}\n"
                "install the wheel, or put the cgsched of this package's release in PATH",
            ) from None


@functools.cache
def library() -> Any:
    """The functions of a client, loaded on first use so that importing the package needs none.

    None of them blocks, so they keep the GIL. Handing it to another thread at each call would cost
    far more than the call.
    """
    return _Library(ctypes.PyDLL, library_path(), _PROTOTYPES)


def worker_library(path: str) -> Any:
    """The functions of a worker. They block, so they release the GIL for an actor's threads."""
    return _Library(ctypes.CDLL, path, _WORKER_PROTOTYPES)
