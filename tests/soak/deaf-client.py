#!/usr/bin/env python3
"""Asks the scheduler at a socket for its list 2,000 times, and never reads an answer."""

import os
import signal
import socket
import struct
import sys
from contextlib import suppress

NAME = "org.cgsched.Scheduler1"


def pad(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def field(code: int, kind: str, text: str) -> bytes:
    length = struct.pack("B" if kind == "g" else "<I", len(text))
    return bytes([code, 1, ord(kind), 0]) + length + text.encode() + b"\0"


def call(serial: int) -> bytes:
    fields = pad(field(1, "o", "/" + NAME.replace(".", "/"))) + pad(field(2, "s", NAME))
    fields += pad(field(3, "s", "List")) + field(8, "g", "a{sv}")
    return pad(b"l\1\0\1" + struct.pack("<III", 8, serial, len(fields)) + fields) + bytes(8)


with socket.socket(socket.AF_UNIX) as peer:
    peer.connect(sys.argv[1])
    peer.sendall(b"\0AUTH EXTERNAL %s\r\n" % str(os.geteuid()).encode().hex().encode())
    assert peer.recv(256).startswith(b"OK")
    peer.sendall(b"BEGIN\r\n" + call(1))
    assert peer.recv(2, socket.MSG_PEEK) == b"l\2", "the call is not answered with a list"
    peer.settimeout(1)
    with suppress(OSError):
        for serial in range(2, 2001):
            peer.sendall(call(serial))
    print("asked", flush=True)
    signal.pause()
