"""How the time of a large request grows with its size, and how long it makes another client wait.

GROWTH_CASES names the cases to run, such as 'dag cancel-all'. GROWTH_SCALE multiplies their sizes.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from random import Random
from threading import Event

from figures import Figure, heading, row, verdict
from history import add_history, limit_queue, submit_and_cancel
from scale import MILLION
from tools import TRUE, Cgsched, Step, timed, wait_until

SCALE = float(os.environ.get("GROWTH_SCALE", "1"))
STOCK = 2000  # held tasks for the other client to cancel; they have the first ids
MOST_WAIT_MS = 200
HELD: Step = {"argv": [TRUE], "hold": True}

Request = Callable[[], object]


@dataclass
class Case:
    what: str  # {} stands for the size
    size: int
    prepare: Callable[[Cgsched, int], Request]  # fills the queue, and returns what is to be timed
    selects_all: bool = False  # so the other client can have no held tasks


def quietly(cgsched: Cgsched, line: str) -> Request:
    """A command whose output is dropped, as Python would be slow to read it."""
    return partial(cgsched.repeat, 1, f"{cgsched.program} {line}")


def apply(cgsched: Cgsched, steps: list[Step]) -> list[str]:
    return cgsched("apply", cgsched.plan(steps)).split()


def starts(cgsched: Cgsched, size: int) -> Request:
    cgsched("drain")
    ids = apply(cgsched, [{"argv": [TRUE], "time": 60 + time} for time in Random(1).sample(range(size), size)])
    return lambda: (cgsched("undrain"), cgsched("wait", ids[:1000][-1]), cgsched("drain"))


def one_offs(cgsched: Cgsched, size: int, padding: int = 0) -> Request:
    return partial(add_history, cgsched, size, padding)


def clean(cgsched: Cgsched, size: int) -> Request:
    """The tasks are archived at either size, as those that are still in memory cost much less."""
    (cgsched.state / "cgsched.conf").write_text("history-cache = 0\n")
    cgsched.shut_down()
    cgsched.start()
    add_history(cgsched, size)
    wait_until(lambda: cgsched.json("info")["submits_in_memory"] <= 1)
    return quietly(cgsched, f"clean {STOCK + 1}-{STOCK + size}")


def rounds(cgsched: Cgsched, size: int) -> Request:
    limit_queue(cgsched, STOCK + size)
    return partial(submit_and_cancel, cgsched, size)


def over_a_sweep(line: str, cgsched: Cgsched, size: int) -> Request:
    cgsched("submit", "--hold", "--name=task-{}", f"--array=1-{size}", TRUE)
    return quietly(cgsched, line)


def archived_sweep(line: str, cgsched: Cgsched, size: int) -> Request:
    """Each task fails for a prerequisite of its own, and so has its own row, like one that ran."""
    first = cgsched("submit", "--hold", f"--array=1-{size}", TRUE)
    tasks = cgsched("submit", f"--after-each={first}", f"--array=1-{size}", TRUE)
    cgsched("cancel", first)
    (cgsched.state / "cgsched.conf").write_text("history-cache = 0\n")
    cgsched.shut_down()
    cgsched.start()
    wait_until(lambda: cgsched.json("info")["submits_in_memory"] <= 1)
    return quietly(cgsched, line.format(ids=tasks, job=tasks.split("-")[1]))


def dependents(cgsched: Cgsched, size: int) -> Request:
    first = cgsched("submit", "--hold", TRUE)
    cgsched("submit", f"--after={first}", f"--array=1-{size}", TRUE)
    return quietly(cgsched, f"cancel {first}")


def apply_set(cgsched: Cgsched, size: int) -> Request:
    first = int(cgsched("submit", "--hold", f"--array=1-{size}", TRUE).split("-")[0])
    steps: list[Step] = [{"op": "set", "ids": first + i, "changes": {"priority": i + 1}} for i in range(size)]
    return quietly(cgsched, f"apply {cgsched.plan(steps)}")


def apply_cancel(cgsched: Cgsched, size: int) -> Request:
    apply(cgsched, [{**HELD, "name": f"task-{i}"} for i in range(size)])
    steps: list[Step] = [{"op": "cancel", "name": f"task-{i}"} for i in range(0, size, 10)]
    return quietly(cgsched, f"apply {cgsched.plan(steps)}")


def dag(cgsched: Cgsched, size: int) -> Request:
    ids = [task for first in range(0, size, 50_000) for task in apply(cgsched, [HELD] * min(50_000, size - first))]
    cgsched("submit", f"--after={ids[0]}-{ids[-1]}", f"--array=1-{size}", TRUE)
    return quietly(cgsched, "dag")


def fetch(cgsched: Cgsched, size: int) -> Request:
    task = cgsched("submit", "--shell", f'head -c {size} /dev/zero >"$CGSCHED_RESULT"')
    cgsched("wait", task)
    return quietly(cgsched, f"fetch --json {task}")


CASES = {
    "starts": Case("the first 1,000 starts of {} tasks, each with its own `--time`", 50_000, starts),
    "one-offs": Case("queueing and cancelling {} one-off tasks", 100_000, one_offs),
    "environments": Case("the same for {} with distinct 5 KB environments", 10_000, partial(one_offs, padding=5000)),
    "clean": Case("`clean` of {} archived one-off tasks", 100_000, clean),
    "rounds": Case("four rounds of submitting and cancelling {}", MILLION, rounds),
    "list-name": Case("`list --name '*x*'` over {}", 4 * MILLION, partial(over_a_sweep, "list --name '*x*' 2>/dev/null")),
    "list-csv": Case("`list --csv` of an archived sweep of {}", 100_000, partial(archived_sweep, "list --csv {ids}")),
    "sacct": Case("`sacct` of an archived array of {}", 100_000, partial(archived_sweep, "sacct -j {job}")),
    "cancel-all": Case("`cancel --all` of {}", 4 * MILLION, partial(over_a_sweep, "cancel --all"), selects_all=True),
    "set-all": Case("`set --priority` of {}", MILLION, partial(over_a_sweep, "set --name '*-*' --priority 1")),
    "dependents": Case("a cancel that fails {} dependents", MILLION, dependents),
    "apply-set": Case("`apply` of {} `set` steps", 30_000, apply_set),
    "apply-cancel": Case("`apply` that cancels a tenth of {} tasks by name", 30_000, apply_cancel),
    "dag": Case("`dag` of {} tasks and as large a sweep after them all", 30_000, dag),
    "fetch": Case("`fetch --json` of {} NULs", 200 * MILLION, fetch),
}


def longest_wait(cgsched: Cgsched, done: Event) -> float:
    """Runs `info` and `cancel` in turn until `done` is set. Past the stock's end, it cancels ended tasks."""
    longest, turn = 0.0, 0
    while turn == 0 or not done.is_set():
        for argv in (["info"], ["cancel", str(turn % STOCK + 1)]):
            longest = max(longest, timed(partial(cgsched, *argv, stderr=subprocess.DEVNULL)))
        turn += 1
    return longest


def measure(case: Case, size: int) -> tuple[float, float]:
    """The seconds that the request takes, and the longest that a command of the other client takes."""
    with Cgsched() as cgsched, ThreadPoolExecutor(1) as pool:
        stock = cgsched("submit", "--hold", f"--array=1-{STOCK}", TRUE)
        if case.selects_all:
            cgsched("cancel", stock)
        request = case.prepare(cgsched, size)
        done = Event()
        other = pool.submit(longest_wait, cgsched, done)
        try:
            seconds = timed(request)
        finally:
            done.set()
        return seconds, other.result()


def growth() -> None:
    names = os.environ.get("GROWTH_CASES", "").replace(",", " ").split() or list(CASES)
    for name in names:
        if name not in CASES:
            sys.exit(f"GROWTH_CASES: there is no case '{name}': choose from {', '.join(CASES)}")

    heading("request", "time", "at a tenth of the size", "ratio", "longest wait of another client", "at a tenth", "target")
    for name in names:
        case = CASES[name]
        size = max(int(case.size * SCALE), 10)
        (small, small_wait), (large, wait) = measure(case, size // 10), measure(case, size)
        row(
            case.what.format(f"{size:,}"),
            *(Figure([seconds]).text("s") for seconds in (large, small)),
            f"{large / small:.1f}",
            *(Figure([seconds]).text("ms", 1e3) for seconds in (wait, small_wait)),
            verdict(max(wait, small_wait) * 1e3, most=MOST_WAIT_MS, unit=" ms"),
        )
