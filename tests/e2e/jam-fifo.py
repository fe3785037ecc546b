"""jam-fifo.py PATH: makes a FIFO that puts whoever opens it into uninterruptible sleep.

splice() holds a pipe's lock while it waits for room in a socket, and the kernel waits for that lock
without heeding signals. The sleepers wake when this process is killed.
"""

import contextlib
import os
import socket
import sys

os.mkfifo(sys.argv[1])
fifo = os.open(sys.argv[1], os.O_RDWR)
os.write(fifo, b"x")

full, _unread = socket.socketpair()
with contextlib.suppress(BlockingIOError):
    while True:
        full.send(bytes(65536), socket.MSG_DONTWAIT)

print(os.getpid(), flush=True)
os.splice(fifo, full.fileno(), 1)
