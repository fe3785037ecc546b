"""What ended tasks cost: in memory, at a restart, to other commands and on disk.

HISTORY_TASKS replaces the million, and scales the other counts with it.
"""

import os
import time
from collections.abc import Iterator
from functools import partial

from figures import ROUNDS, SHORT_ROUNDS, Figure, compare, heading, interleave, row
from scale import MILLION, bounded, cpu_seconds, resident
from tools import TRUE, Cgsched, Step, timed, wait_until

TASKS = int(os.environ.get("HISTORY_TASKS", MILLION))
STEPS_IN_A_FILE = 50_000  # a request holds 64 MiB
BYTES_IN_A_FILE = 20_000_000
MOST_MIB = 30
MIB = 2**20


def one_off_steps(numbers: range, padding: int = 0) -> Iterator[Step]:
    """Held tasks, each with an environment of its own that is `padding` bytes longer than it must be."""
    for number in numbers:
        environ = ["PATH=/usr/bin:/bin", f"RUN={number}"]
        if padding:
            environ.append("PADDING=" + os.urandom(padding // 2).hex())
        yield {"argv": [TRUE], "hold": True, "environ": environ}


def add_history(cgsched: Cgsched, count: int, padding: int = 0) -> None:
    """Queues one-off tasks, a file at a time, and cancels them."""
    size = min(STEPS_IN_A_FILE, BYTES_IN_A_FILE // max(padding, 1))
    for first in range(0, count, size):
        ids = cgsched("apply", cgsched.plan(one_off_steps(range(first, min(first + size, count)), padding))).split()
        cgsched("cancel", f"{ids[0]}-{ids[-1]}")


def limit_queue(cgsched: Cgsched, count: int) -> None:
    """Restarts the scheduler with a cap on unfinished tasks."""
    (cgsched.state / "cgsched.conf").write_text(f"[users]\nqueued = {count}\n")
    cgsched.shut_down()
    cgsched.start()


def submit_and_cancel(cgsched: Cgsched, count: int, rounds: int = 4) -> None:
    for _ in range(rounds):
        cgsched("cancel", cgsched("submit", "--hold", f"--array=1-{count}", TRUE))


def settle(cgsched: Cgsched) -> int:
    """Waits until the daemon has used no CPU for two seconds, and returns its pid."""
    pid: int = cgsched.json("info")["pid"]

    def is_idle() -> bool:
        before = cpu_seconds(pid)
        time.sleep(2)
        return cpu_seconds(pid) == before

    wait_until(is_idle, patience=600)
    return pid


def memory(what: str, cgsched: Cgsched) -> None:
    bounded(f"{what}, resident", Figure([resident(settle(cgsched)) / MIB]), "MiB", MOST_MIB)


def memory_across_restart(what: str, cgsched: Cgsched) -> None:
    memory(what, cgsched)
    cgsched.shut_down()
    cgsched.start()
    memory("the same after a restart", cgsched)


def store_size(what: str, cgsched: Cgsched) -> None:
    """The write-ahead log counts as a part of the store."""
    settle(cgsched)
    size = sum(path.stat().st_size for path in cgsched.state.rglob("store.db*"))
    row(f"the store's files {what}, with 4 MiB of reserved space", Figure([size / MIB]).text("MiB"), "")


def restarts(cgsched: Cgsched) -> None:
    for what, end in {"a clean stop": cgsched.shut_down, "`kill -9`": cgsched.crash}.items():
        figure = Figure([])
        for _ in range(ROUNDS):
            end()
            figure.samples.append(timed(cgsched.start))
        bounded(f"restarting after {what}", figure, "s", 0.3)


def commands(full: Cgsched) -> None:
    def command(line: str, cgsched: Cgsched) -> float:
        return timed(lambda: cgsched.repeat(100, f"{cgsched.program} {line}")) / 100

    heading(f"with {TASKS:,} ended", "cgsched", "against", "ratio", "target")
    with Cgsched() as empty:
        for what, line in {"`list`": "list 2>/dev/null", "`show`": "show 1"}.items():
            if what == "`show`":
                add_history(empty, 1)
            rivals = {"full": partial(command, line, full), "empty": partial(command, line, empty)}
            times = interleave(rivals, SHORT_ROUNDS)
            compare(what, times["full"], "empty", times["empty"], "ms", 1e3, most=1.2)


def history() -> None:
    with Cgsched() as cgsched:
        add_history(cgsched, TASKS)
        heading(f"{TASKS:,} ended one-off tasks", "cgsched", "target")
        memory("the daemon", cgsched)
        restarts(cgsched)
        memory("the daemon after the restarts", cgsched)
        commands(cgsched)

        heading("measure", "cgsched", "target")
        store_size("with them", cgsched)
        cgsched("clean")
        store_size("after `clean`", cgsched)

    with Cgsched() as cgsched:
        count = max(TASKS // 100, 1)
        add_history(cgsched, count, padding=5000)
        memory_across_restart(f"{count:,} ended, with distinct 5 KB environments", cgsched)

    with Cgsched() as cgsched:
        limit_queue(cgsched, TASKS)
        submit_and_cancel(cgsched, TASKS)
        memory_across_restart(f"four rounds of submitting and cancelling {TASKS:,}", cgsched)
