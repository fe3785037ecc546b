"""What this process hands on to its tasks, and what must happen when it ends."""

from __future__ import annotations

import atexit
import marshal
import os
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._errors import Record
from ._library import PACKAGE, library_path
from ._modules import Modules

if TYPE_CHECKING:
    from ._session import Session

TASK_ID = b"CGSCHED_TASK_ID"
# Precedes the payload of a call whose last input is its executor's initializer.
HAS_INITIALIZER = b"I"
_LONGEST_VARIABLE = 120 << 10  # Linux takes up to 128 KiB

# The sizes of the thread pools of numerical libraries. A worker sets them from its CPUs.
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)

# The sessions that have not ended.
sessions: set[Session] = set()
os.register_at_fork(after_in_child=sessions.clear)

# In a pool's worker: the pool's name, and the context that it gives its calls.
own_pool: dict[str, Context] = {}


def _environ() -> dict[bytes, bytes]:
    """The dictionary behind os.environ. Going through the mapping takes longer than a call."""
    return os.environ._data  # type: ignore[attr-defined,no-any-return]


class Context:
    """The folder, environment, arguments, import path and modules of this process right now."""

    def __init__(self) -> None:
        self.folder, self.environ, self.path = os.getcwd(), dict(_environ()), list(sys.path)
        self.argv, self.modules = list(sys.argv), Modules()

    def is_current(self) -> bool:
        if TASK_ID in self.environ:  # in a worker it changes with each call, and is not handed on
            self.environ[TASK_ID] = _environ().get(TASK_ID, b"")
        return (
            self.path == sys.path
            and self.argv == sys.argv
            and self.environ == _environ()
            and self.folder == os.getcwd()
            and self.modules.are_current()
        )


def scheduler_folder(folder: str | os.PathLike[str] | None) -> str | None:
    """Settles which scheduler is meant, so that a later chdir() cannot lead to another."""
    folder = folder or os.environ.get("CGSCHED_DIR")
    return os.path.realpath(folder) if folder else None


def is_call_on_cluster() -> bool:
    """Whether this is the worker of a call with on="slurm". cgsched marks its jobs' names."""
    is_alone = os.environ.get("CGSCHED_PROTOCOL") == "once"
    return is_alone and ".cgsched-" in os.environ.get("SLURM_JOB_NAME", "")


def _umask() -> int:
    """Reads the umask from /proc, as os.umask() would change it for a moment in all threads."""
    with open("/proc/self/status", "rb") as status:
        return int(status.read().partition(b"\nUmask:")[2].split()[0], 8)


def command_request(without: tuple[str, ...] = ()) -> Record:
    """The keys that run a command in this folder and environment, `without` some variables."""
    dropped = {name.encode() for name in without}
    variables = os.environb.items()
    return {
        "cwd": os.getcwd(),
        "umask": _umask(),
        "environ": [name + b"=" + value for name, value in variables if name not in dropped],
    }


def worker_request(kind: str) -> Record:
    """The keys that start a worker with this interpreter, its flags, arguments and import path."""
    import subprocess

    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    path = [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]
    if os.path.dirname(PACKAGE) not in path:
        path.append(os.path.dirname(PACKAGE))
    paths = "\x1e".join([library_path(), *path])  # a path may have a colon in it
    request = command_request(without=THREAD_VARIABLES)
    request["environ"].append(os.fsencode(f"CGSCHED_PYTHON_PATHS={paths}"))
    # A module that parses sys.argv as it is imported would otherwise take its defaults.
    argv = marshal.dumps([str(word) for word in sys.argv], 2).hex()
    if len(argv) <= _LONGEST_VARIABLE:
        request["environ"].append(f"CGSCHED_PYTHON_ARGV={argv}".encode())
    return {**request, "argv": [sys.executable, *flags, os.path.join(PACKAGE, "_boot.py"), kind]}


def call_each(function: Callable[..., Any], rows: list[tuple[Any, ...]]) -> Any:
    """What a task of map() runs if it has a chunk of calls: their values, or a coroutine of them."""
    values = [function(*row) for row in rows]
    return _await_each(values) if types.CoroutineType in map(type, values) else values


async def _await_each(values: list[Any]) -> list[Any]:
    return [await each if isinstance(each, types.CoroutineType) else each for each in values]


def end_sessions(succeeded: bool) -> None:
    """Ends the executors that a call has left open. After a success, their calls finish first."""
    if succeeded:
        _await_calls()
    for session in list(sessions):
        session.shutdown(wait=True, cancel=True)


def _await_calls() -> None:
    for session in list(sessions):
        session.await_calls()


@atexit.register
def _at_exit() -> None:
    """Lets calls finish, as concurrent.futures does, unless an exception is ending the program.

    The daemon cancels whatever is left once this process is gone.
    """
    if not hasattr(sys, "last_value"):
        _await_calls()
