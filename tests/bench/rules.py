"""What many users and queues, with their caps, pre-emption and bookings, add to the cost of a start."""

import os
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass

from figures import ROUNDS, Figure, compare, heading
from scale import FIRST_UID, MILLION, cpu_seconds, processes
from tools import SLOTS, TRUE, Cgsched, wait_until

LAB = 60_500  # a group that all the users are in
WARM_UP = 300  # tasks


@dataclass
class Case:
    users: int = 100
    queues: int = 10
    each_queue: str = ""  # settings; {} is the queue's number
    more: str = ""
    top: str = ""  # general settings
    scavengers: int = 0  # tasks that run throughout, and would yield if that gained anything
    bookings: int = 0
    pool: int = SLOTS  # CPUs; more where a cap is to be what limits the tasks


CASES = {
    "100 users, 10 queues": Case(),
    "the queues differ in priority": Case(each_queue="priority = {}"),
    "caps on queues, users and a group": Case(
        each_queue="running = 1\ncpus = 1", more=f"[users]\ncpus = 1\n[group.{LAB}]\ncpus = {SLOTS}",
        pool=4 * SLOTS,
    ),
    "50 preemptible tasks run": Case(more="[queue.spare]\npriority = -1\npreemptible = requeue", scavengers=50),
    "all tasks are preemptible": Case(each_queue="preemptible = requeue"),
    "20 bookings lie ahead": Case(top="default-time = 1h", bookings=20),
}


def prepare(case: Case, stack: ExitStack) -> Cgsched:
    """A drained scheduler, on which each user has an equal part of a million tasks in each queue."""
    cgsched = Cgsched(case.pool, shared=True)
    sections = (f"[queue.q{n}]\n{case.each_queue.format(n)}\n" for n in range(case.queues))
    cgsched.state.mkdir(mode=0o700)
    (cgsched.state / "cgsched.conf").write_text(case.top + "\n" + "".join(sections) + case.more + "\n")
    stack.enter_context(cgsched)
    if case.scavengers:
        cgsched("submit", "--queue=spare", "--cpus=0", f"--array=1-{case.scavengers}", "sleep", "3600")
    for day in range(1, case.bookings + 1):
        cgsched("reserve", f"--from={day}d", f"--until={day}d1h", "--cpus=1", f"--for={FIRST_UID + day}",
                stderr=subprocess.DEVNULL)
    cgsched("drain")
    for uid in range(FIRST_UID, FIRST_UID + case.users):
        for queue in range(case.queues):
            cgsched("submit", f"--queue=q{queue}", f"--array=1-{MILLION // case.users // case.queues}", TRUE,
                    user=uid, group=LAB)
    return cgsched


def count_done(cgsched: Cgsched) -> float:
    return float(MILLION - cgsched.json("info")["unfinished"])


def cost_of_a_start(cgsched: Cgsched, seconds: float = 2) -> tuple[float, float]:
    """Returns the time, and the daemon's CPU time, for each task, once every user has had some turns."""
    daemon = processes(cgsched)[0]
    done = count_done(cgsched)
    cgsched("undrain")
    wait_until(lambda: count_done(cgsched) > done + WARM_UP)
    done, used, began = count_done(cgsched), cpu_seconds(daemon), time.perf_counter()
    time.sleep(seconds)
    done, used, elapsed = count_done(cgsched) - done, cpu_seconds(daemon) - used, time.perf_counter() - began
    cgsched("drain")
    return elapsed / done, used / done


def rules() -> None:
    if os.geteuid() != 0:
        print("\nThe part 'rules' needs root, to submit as many users.")
        return
    cases = {"plain": Case(1, 1), "unprefetched": Case(1, 1, top="send-ahead = 0"), **CASES}
    times, cpu_times = ({name: Figure([]) for name in cases} for _ in range(2))
    with ExitStack() as stack:
        schedulers = {name: prepare(case, stack) for name, case in cases.items()}
        for _ in range(2 * ROUNDS):
            for name, cgsched in schedulers.items():
                elapsed, used = cost_of_a_start(cgsched)
                times[name].samples.append(elapsed)
                cpu_times[name].samples.append(used)
    heading("time for a start, a million queued", "cgsched", "against", "ratio", "target")
    for name in CASES:
        compare(name, times[name], "1 user, 1 queue", times["plain"], "ms", 1e3, most=1.5)
    # Starts are prefetched only within one sweep, so never where users take turns.
    heading("daemon CPU for a start, a million queued", "cgsched", "against", "ratio", "target")
    compare("1 user, 1 queue, without prefetching", cpu_times["unprefetched"], "with it", cpu_times["plain"], "ms", 1e3)
    for name in CASES:
        compare(name, cpu_times[name], "1 user, without prefetching", cpu_times["unprefetched"], "ms", 1e3, most=1.5)
