"""Reads sealed results, and writes the files that become them."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import os
import weakref
from collections.abc import Iterable
from typing import Any, BinaryIO

from ._errors import Error, Record

# Smaller results are copied, as a process can have only about 65,000 mappings.
_SMALLEST_MAPPED = 1 << 20
_MFD_CLOEXEC = 1
_MAP_NORESERVE = 0x4000
_MAP_FAILED = ctypes.c_void_p(-1).value


@functools.cache
def libc() -> Any:
    libc = ctypes.CDLL(None, use_errno=True)
    region = (ctypes.c_void_p, ctypes.c_size_t)
    libc.mmap.restype = ctypes.c_void_p
    libc.mmap.argtypes = (*region, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
    libc.munmap.argtypes = region
    return libc


def view_of(file: BinaryIO) -> memoryview:
    """A file's bytes. They can be written to, which copies a page and leaves the file alone.

    The mmap module would hold a descriptor for each mapping, and so run out after a thousand.
    """
    size = os.fstat(file.fileno()).st_size
    if size < _SMALLEST_MAPPED:
        return memoryview(bytearray(os.pread(file.fileno(), size, 0)))
    protection, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | _MAP_NORESERVE
    address = libc().mmap(None, size, protection, flags, file.fileno(), 0)
    if address == _MAP_FAILED:
        number = ctypes.get_errno()
        raise OSError(number, f"cannot map a result of {size} bytes: {os.strerror(number)}")
    mapping = (ctypes.c_char * size).from_address(address)
    weakref.finalize(mapping, libc().munmap, address, size).atexit = False
    return memoryview(mapping).cast("B")


def view_of_result(result: Record) -> memoryview:
    """The bytes of one of the results in a reply to Fetch."""
    if "fd" in result:
        with result["fd"] as file:
            view = view_of(file)
    else:
        view = memoryview(result.get("data", b""))
    if len(view) != result["size"]:
        raise Error("ResultGone", f"the result of task {result['id']} has changed its size")
    return view


def _create_unnamed(data_folder: bytes) -> int:
    """In the scheduler's data folder, the file can become a result without a copy."""
    for folder in (os.path.join(data_folder, b"%d" % os.geteuid()), data_folder):
        with contextlib.suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600)
    # The os module lacks this function in interpreters that were built for an old C library.
    descriptor: int = libc().memfd_create(b"cgsched", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def unnamed_file(parts: Iterable[bytes | memoryview], data_folder: bytes) -> BinaryIO:
    """A file with these bytes, for Put with "move"."""
    file = open(_create_unnamed(data_folder), "w+b")
    try:
        file.writelines(parts)
        file.flush()
    except BaseException:
        file.close()
        raise
    return file
