"""other-keeper.py SOCKET PROTOCOL ATTEMPTS: the hello and the quit of another release's keeper.

It spells the frames out byte by byte, so a change to the part that must never change fails here.
"""

import os
import pathlib
import socket
import struct
import sys


def entry(key: str, value: int | str) -> bytes:
    kind = b"x" if isinstance(value, int) else b"s"
    data = struct.pack("<q", value) if isinstance(value, int) else value.encode()
    return kind + struct.pack("<BI", len(key), len(data)) + key.encode() + b"\0" + data + b"\0"


def frame(**entries: int | str) -> bytes:
    body = b"".join(entry(key, value) for key, value in entries.items())
    return struct.pack("<II", len(body), 0) + body


path, protocol, attempts = pathlib.Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
ready = pathlib.Path("listening").absolute()
os.chdir(path.parent)
path.unlink(missing_ok=True)
listener = socket.socket(socket.AF_UNIX)
listener.bind(path.name)
listener.listen()
ready.write_text("yes")

while True:
    daemon, _ = listener.accept()
    with daemon:
        daemon.sendall(frame(op="hello", protocol=protocol, version="9.9", attempts=attempts))
        if daemon.recv(4096) == frame(op="quit"):
            listener.close()
            break
