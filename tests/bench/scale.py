"""What a long queue, many running tasks and no work at all cost."""

import os
import resource
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

from figures import ROUNDS, SHORT_ROUNDS, Figure, compare, heading, interleave, row, verdict
from tools import SLOTS, TRUE, Cgsched, timed, wait_until

MILLION = 1_000_000
FIRST_UID = 60_000


def status(pid: int, *keys: str) -> int:
    """The sum of some numbers in /proc/PID/task/*/status, over the threads."""
    lines = (line.split() for path in Path(f"/proc/{pid}/task").glob("*/status") for line in path.read_text().splitlines())
    return sum(int(words[1]) for words in lines if words[0].rstrip(":") in keys)


def resident(*pids: int) -> int:
    return sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids) * resource.getpagesize()


def processes(cgsched: Cgsched) -> tuple[int, int]:
    info = cgsched.json("info")
    return info["pid"], info["keeper_pid"]


def bounded(what: str, figure: Figure, unit: str, most: float) -> None:
    row(what, figure.text(unit), verdict(figure.median, most=most, unit=f" {unit}"))


def million() -> None:
    queueing, memory, restart, cancel = (Figure([]) for _ in range(4))
    for _ in range(ROUNDS):
        with Cgsched() as cgsched:
            cgsched("drain")
            before = resident(*processes(cgsched))
            queueing.samples.append(timed(lambda: cgsched("submit", f"--array=1-{MILLION}", TRUE)))
            memory.samples.append((resident(*processes(cgsched)) - before) / MILLION)
            cgsched.crash()
            restart.samples.append(timed(cgsched.start))
            cancel.samples.append(timed(lambda: cgsched("cancel", "--all")))

    heading("measure", "cgsched", "target")
    bounded("queueing a million", queueing, "s", 5)
    bounded("restarting with them", restart, "s", 5)
    bounded("cancelling them", cancel, "s", 5)
    bounded("memory for each", memory, "bytes", 300)


def fill(cgsched: Cgsched, users: int, queued: int) -> None:
    """Puts tasks at the front that do not fit: another task holds the one licence that they need."""
    cgsched("start", "--resource=licence=1")
    cgsched("submit", "--resource=licence=1", "sleep", "3600")
    for user in range(users if queued else 0):
        who = {"user": FIRST_UID + user, "group": FIRST_UID + user} if users > 1 else {}
        cgsched("submit", "--resource=licence=1", f"--array=1-{queued // users}", TRUE, **who)


def long_queue(users: int) -> None:
    def command(line: str, cgsched: Cgsched) -> float:
        return timed(lambda: cgsched.repeat(100, f"{cgsched.program} {line}")) / 100

    measures: dict[str, Callable[[Cgsched], float]] = {
        "`list`": partial(command, "list"),
        "`show`": partial(command, "show 1"),
        "dispatch, for each task": lambda cgsched: timed(lambda: cgsched.sweep(1000)) / 1000,
        "`submit`": partial(command, f"submit --hold {TRUE}"),
    }
    with Cgsched(SLOTS + 1, shared=users > 1) as full, Cgsched(SLOTS + 1, shared=users > 1) as empty:
        fill(full, users, MILLION)
        fill(empty, users, 0)
        for what, measure in measures.items():
            times = interleave({"full": partial(measure, full), "empty": partial(measure, empty)}, SHORT_ROUNDS)
            compare(f"{what}, {users} user{'s' * (users > 1)}", times["full"], "empty", times["empty"], "ms", 1e3, most=1.2)


def long_queues() -> None:
    heading("with a million queued", "cgsched", "against", "ratio", "target")
    for users in (1, 100) if os.geteuid() == 0 else (1,):
        long_queue(users)


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def cost_of_a_start(steps: list[dict[str, object]], starts: int = 1000) -> float:
    """The daemon's CPU time for each of the first starts of a queue of one-off tasks."""
    with Cgsched() as cgsched:
        cgsched("start", "--mem=8G", "--resource=licence=1")
        cgsched("submit", "--cpus=0", "--mem=4G", "--resource=licence=1", "sleep", "3600")
        cgsched("drain")
        ids = cgsched("apply", cgsched.plan({"argv": [TRUE], **step} for step in steps)).split()
        runnable = [task for task, step in zip(ids, steps, strict=True) if "resource" not in step]
        daemon = processes(cgsched)[0]
        before = cpu_seconds(daemon)
        cgsched("undrain")
        cgsched("wait", runnable[starts - 1])
        cgsched("drain")
        used = cpu_seconds(daemon) - before
        return used / len(cgsched.json("list", "--state=done"))


def shapes(count: int = 50_000) -> None:
    random = Random(1)
    alike: list[dict[str, object]] = [{"time": 3600, "mem": 100 << 20}] * count
    varied: list[dict[str, object]] = [
        {"time": 60 + time, "mem": int(2 ** random.uniform(24, 31))} for time in random.sample(range(count), count)
    ]
    # They take no CPU, so the reservation for the first of them leaves the CPUs to the rest.
    blocked = [{**step, "cpus": 0, "resource": ["licence=1"]} for step in varied[2000:]] + varied[:2000]
    queues = {"alike": alike, "varied": varied, "blocked": blocked}
    costs = interleave({name: partial(cost_of_a_start, steps) for name, steps in queues.items()})
    heading(f"daemon CPU for a start, {count:,} queued", "cgsched", "against", "ratio", "target")
    compare("all differ in time and memory", costs["varied"], "all alike", costs["alike"], "ms", 1e3, most=2)
    compare("the same, behind 48,000 that cannot fit", costs["blocked"], "all alike", costs["alike"], "ms", 1e3, most=2)


def footprint(count: int = 5000) -> None:
    heading("measure", "cgsched", "target")
    with Cgsched() as cgsched:
        cgsched.sweep(10)
        pids = processes(cgsched)
        time.sleep(1)  # the last sync
        switches = ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
        before = sum(status(pid, *switches) for pid in pids)
        time.sleep(5)
        bounded("idle for 5 s", Figure([sum(status(pid, *switches) for pid in pids) - before]), "wake-ups", 0)
        bounded("idle daemon and keeper, resident", Figure([resident(*pids) / 2**20]), "MiB", 10)

    limited = Cgsched()
    limited.daemon = ["prlimit", "--nofile=1024:4096", *limited.daemon]
    with limited as cgsched:
        pids = processes(cgsched)
        before = resident(*pids)
        cgsched("submit", "--cpus=0", f"--array=1-{count}", "sleep", "3600")
        wait_until(lambda: cgsched.json("show", count)["state"] == "running")
        running = len(cgsched.json("list", "--state=running"))
        each = Figure([(resident(*pids) - before) / count / 1024])
        bounded(f"each of {running:,} running, with 4,096 descriptors", each, "KiB", 20)


def cost_of_sampling(count: int, seconds: float = 20) -> tuple[float, float]:
    """The daemon's share of a core, and the share of the tasks that it sampled meanwhile."""
    with Cgsched() as cgsched:
        cgsched("submit", "--cpus=0", f"--array=1-{count}", "sleep", "3600")
        # Each task's first two samples are part of the cost of its start.
        wait_until(lambda: len(cgsched.json("show", count).get("series", [])) >= 2, patience=240)
        daemon = processes(cgsched)[0]

        def sampled_until() -> list[float]:
            lasts = (cgsched.json("show", task)["series"][-1] for task in range(1, count + 1, count // 20))
            return [last["at"] + last["seconds"] for last in lasts]

        earlier = sampled_until()
        before, began = cpu_seconds(daemon), time.monotonic()
        time.sleep(seconds)
        share = (cpu_seconds(daemon) - before) / (time.monotonic() - began)
        return share, sum(a < b for a, b in zip(earlier, sampled_until(), strict=True)) / len(earlier)


def sampling(count: int = 1000) -> None:
    rounds = [cost_of_sampling(count) for _ in range(ROUNDS)]
    heading("measure", "cgsched", "target")
    bounded(f"sampling {count:,} running tasks", Figure([100 * cost for cost, _ in rounds]), "% of a core", 2)
    row("of them, sampled within 20 s", Figure([100 * share for _, share in rounds]).text("%"), "")
