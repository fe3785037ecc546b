"""A D-Bus client that takes all that it is given, for quotas.bats.

greedy-client.py SOCKET CASE prints how the scheduler stopped it, and then keeps what it has until it is killed.
"""

import array
import fcntl
import importlib
import os
import signal
import socket
import struct
import sys
from collections.abc import Callable
from typing import Any

# Debian has no type stubs for jeepney.
jeepney = importlib.import_module("jeepney")
blocking = importlib.import_module("jeepney.io.blocking")

NAME = "org.cgsched.Scheduler1"
SCHEDULER = jeepney.DBusAddress("/org/cgsched/Scheduler1", NAME, NAME)
MIB = 1 << 20
connections: list[Any] = []


class Refused(Exception):
    pass


def connect() -> Any:
    connections.append(blocking.open_dbus_connection(f"unix:path={sys.argv[1]}", enable_fds=True))
    return connections[-1]


def message(method: str, request: dict[str, Any]) -> Any:
    return jeepney.new_method_call(SCHEDULER, method, "a{sv}", (request,))


def body_of(reply: Any) -> Any:
    if reply.header.message_type == jeepney.MessageType.error:
        raise Refused(f"{reply.header.fields[jeepney.HeaderFields.error_name].split('.')[-1]}: {reply.body[0]}")
    return reply.body[0]


def call(method: str, request: dict[str, Any]) -> Any:
    return body_of(connections[0].send_and_get_reply(message(method, request)))


def send_start_of_message(connection: Any, size: int) -> None:
    """The fixed part of a header, for a method call with a body of that size."""
    connection.sock.setblocking(True)
    connection.sock.sendall(struct.pack("<cBBBIII", b"l", 1, 0, 1, size, 9, 0))


def sealed_rows(size: int, tail: bytes = b"") -> Any:
    fd = os.memfd_create("rows", os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    os.pwrite(fd, tail, size - len(tail))
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE | fcntl.F_SEAL_SHRINK)
    return ("h", fd)


def drivers() -> None:
    for _ in range(2000):
        call("BeginDriver", {})


def foreground() -> None:
    null = ("h", os.open("/dev/null", os.O_RDWR))
    for _ in range(2000):
        call("Submit", {"argv": ("as", ["true"]), "hold": ("b", True), "foreground": ("b", True), "stdin": null})


def put() -> None:
    call("Put", {"fd": ("h", os.open(sys.argv[3], getattr(os, sys.argv[4])))})


def tokens() -> None:
    for n in range(4200):
        connections[0].send(message("Cancel", {"all": ("b", True), "token": ("s", str(n))}))
        if n % 100 == 99:
            for _ in range(100):
                body_of(connections[0].receive())


def submit_with_token() -> None:
    print(call("Submit", {"argv": ("as", ["true"]), "token": ("s", "mine")})["ids"][1][0][0], end=" ")


def waits() -> None:
    """Two connections, as each has a limit of its own."""
    wait = message("Wait", {"ids": ("s", "1")}).serialise(serial=9)
    for connection in connections[0], connect():
        connection.sock.setblocking(True)
        connection.sock.sendall(wait * 32769)
        body_of(connection.send_and_get_reply(message("Info", {})))


def waits_with_descriptors() -> None:
    """The descriptors are in the messages, but no option names them."""
    wait = message("Wait", {"ids": ("s", "1")})
    wait.header.fields[jeepney.HeaderFields.unix_fds] = 50
    for _ in range(40):
        connections[0].sock.sendmsg(
            [wait.serialise(serial=9)], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [0] * 50))]
        )
        call("Info", {})


def descriptors_in_half_a_message() -> None:
    send_start_of_message(connections[0], MIB)
    for _ in range(2000):
        connections[0].sock.sendmsg([bytes(1)], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [0] * 9))])
    connections[0].sock.recv(1)
    raise ConnectionResetError


def half_messages() -> None:
    for _ in range(10):
        send_start_of_message(connect(), 61 * MIB)
        for _ in range(60):
            connections[-1].sock.sendall(bytes(MIB))


def unread_results() -> None:
    """Task 1 is held, so that all the fetches are answered at once."""
    for _ in range(2000):
        connections[0].send(message("Fetch", {"ids": ("s", "1")}))
    call("Info", {})
    connect().send_and_get_reply(message("Resume", {"ids": ("s", "1")}))


def rows_in_each_step() -> None:
    step = {"argv": ("as", ["true"]), "rows-fd": sealed_rows(200 * MIB)}
    call("Apply", {"steps": ("aa{sv}", [step] * 10)})


def keys_in_each_step() -> None:
    step = {"argv": ("as", ["true"]), "array": ("s", "1-100000"), "key": ("s", "{}")}
    call("Apply", {"steps": ("aa{sv}", [step, step | {"array": ("s", "1-4000000")}] * 1000)})


def many_sets() -> None:
    step = {"op": ("s", "set"), "all": ("b", True)}
    steps = [step | {"changes": ("a{sv}", {"priority": ("x", n)})} for n in range(1, 200)]
    call("Apply", {"steps": ("aa{sv}", steps)})


def repeated_last() -> None:
    call("Count", {"ids": ("s", "last," * 2_000_000)})


def overview() -> None:
    for row in call("Overview", {"all-users": ("b", True), "fields": ("as", ["argv"])})["batches"][1]:
        print("unfolded" if "tasks" in row else "folded", end=" ")


def main() -> None:
    case: Callable[[], None] = globals()[sys.argv[2]]
    connect()
    try:
        case()
        print("granted", flush=True)
    except Refused as refusal:
        print(refusal, flush=True)
    except ConnectionError:
        print("disconnected", flush=True)
    signal.pause()


main()
