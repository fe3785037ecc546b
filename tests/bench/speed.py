"""What a task, a command, a call and a cancel cost beside the peers."""

import json
import os
import select
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from figures import SHORT_ROUNDS, chart, compare, heading, interleave, row
from tools import (
    BUILD,
    PORTABLE,
    TOOLS,
    TRUE,
    BareLoop,
    Cgsched,
    Contained,
    Filtered,
    Limited,
    Portable,
    Relay,
    Slurm,
    TaskSpooler,
    Tool,
    Xargs,
    timed,
    wait_until,
)

SWEEP = 20_000
COLUMNS = ("measure", "cgsched", "peer", "ratio", "target")


def rate(make: Callable[[], Tool], count: int) -> float:
    with make() as tool:
        return count / timed(lambda: tool.sweep(count))


def throughput() -> None:
    rivals = {tool.name: partial(rate, tool, SWEEP // tool.share) for tool in TOOLS}
    rivals["slow"] = partial(rate, partial(Cgsched, slow_sync=True), SWEEP)
    rivals["limited"] = partial(rate, Limited, SWEEP)
    rivals["bare"] = partial(rate, BareLoop, SWEEP)
    if os.geteuid() == 0:
        rivals["shared"] = partial(rate, partial(Cgsched, shared=True), SWEEP)
    rates = interleave(rivals)
    slow, shared = rates.pop("slow"), rates.pop("shared", None)
    limited, bare = rates.pop("limited"), rates.pop("bare")

    heading("tool", "tasks", "tasks a second")
    for tool in TOOLS:
        row(tool.name, f"{SWEEP // tool.share:,}", rates[tool.name].text(""))
    (BUILD / "throughput.svg").write_text(chart(rates))

    heading(*COLUMNS)
    compare(f"{SWEEP:,} tasks in one submit", rates["cgsched"], "xargs", rates["xargs"], "/s", least=0.95)
    compare("the same with `--mem 100M --cpus 1`", limited, "xargs", rates["xargs"], "/s", least=0.9)
    compare("the same, each sync 10 ms slower", slow, "fast syncs", rates["cgsched"], "/s", least=0.8)
    if shared:
        compare("the same, on a shared scheduler", shared, "xargs", rates["xargs"], "/s", least=0.9)
    compare("its floor: a loop with a cgroup for each task", bare, "xargs", rates["xargs"], "/s")


def container(count: int = 5000) -> None:
    if os.geteuid() != 0:
        print("\nThe part 'container' takes root.")
        return
    ways = {"with cgroups": Cgsched, "with epoll and `clone`": Filtered, "without cgroups too": Contained}
    rivals: dict[str, Callable[[], float]] = {name: partial(rate, way, count) for name, way in ways.items()}
    rates = interleave(rivals | {"xargs": partial(rate, Xargs, count)})
    heading(*COLUMNS)
    for name in ways:
        compare(f"{count:,} tasks, {name}", rates[name], "xargs", rates["xargs"], "/s")


def commands(count: int = 300) -> None:
    def submit_each(make: Callable[[], Cgsched]) -> float:
        with make() as cgsched:
            submit = timed(lambda: cgsched.repeat(count, f"{cgsched.program} submit {TRUE}"))
            return count / (submit + timed(lambda: cgsched("wait", "--all")))

    def mean_time(make: Callable[[], Tool], words: str, program: Path | None = None) -> float:
        with make() as tool:
            return timed(lambda: tool.repeat(count, f"{program or tool.program} {words}")) / count

    floor = BUILD / "tests/bench/floor"
    submits: dict[str, Callable[[], float]] = {
        "ours": partial(submit_each, Cgsched),
        "tsp": partial(rate, TaskSpooler, count),
        "floor": lambda: 1 / mean_time(Tool, "sync page", floor),
        "relay": lambda: 1 / mean_time(Relay, "Submit socket"),
    }
    runs: dict[str, Callable[[], float]] = {
        "ours": partial(mean_time, Cgsched, f"run {TRUE}"),
        "tsp": partial(mean_time, TaskSpooler, f"-f {TRUE}"),
        "floor": partial(mean_time, Tool, f"run {TRUE}", floor),
        "relay": partial(mean_time, Relay, "Run socket"),
    }
    if PORTABLE:
        submits["portable"] = partial(submit_each, Portable)
        runs["portable"] = partial(mean_time, Portable, f"run {TRUE}")
    rates, times = interleave(submits, SHORT_ROUNDS), interleave(runs, SHORT_ROUNDS)

    heading(*COLUMNS)
    spooler = ("task-spooler", rates["tsp"], "/s")
    compare("a `submit` process for each task", rates["ours"], *spooler, least=0.7)
    if PORTABLE:
        compare("the same, in the portable build", rates["portable"], *spooler, least=0.7)
    compare("its floor: load libsystemd, sync a page", rates["floor"], *spooler)
    compare("its floor with a relay, which also starts the task", rates["relay"], *spooler)
    foreground = ("`tsp -f`", times["tsp"], "ms", 1e3)
    compare("`run /bin/true`", times["ours"], *foreground, most=1.3)
    if PORTABLE:
        compare("the same, in the portable build", times["portable"], *foreground, most=1.3)
    compare("its floor: load libsystemd, run `/bin/true`", times["floor"], *foreground)
    compare("its floor with a relay, which also syncs a page", times["relay"], *foreground)


def chain(length: int = 5000) -> None:
    def linked() -> float:
        steps = [{"label": f"t{i}", "argv": [TRUE]} | ({"after": f"t{i - 1}"} if i else {}) for i in range(length)]
        plan = "\n".join(json.dumps(step) for step in steps)
        with Cgsched() as cgsched:
            return length / timed(lambda: (cgsched("apply", "-", input=plan), cgsched("wait", "--all")))

    rates = interleave({"ours": linked, "xargs": partial(rate, partial(Xargs, 1), length)})
    heading(*COLUMNS)
    compare(f"a chain of {length:,}", rates["ours"], "`xargs -P1`", rates["xargs"], "/s", least=0.7)


def kill_and_wait(cgroup: Path) -> None:
    events = os.open(cgroup / "cgroup.events", os.O_RDONLY)
    poll = select.poll()
    poll.register(events, select.POLLPRI)
    (cgroup / "cgroup.kill").write_text("1")
    while b"populated 1" in os.pread(events, 256, 0):
        poll.poll()
    os.close(events)


def cancel(size: int = 1000) -> None:
    tree = f"i=1; while [ $i -lt {size} ]; do sleep 600 & i=$((i+1)); done; touch grown; wait"

    def ours() -> float:
        with Cgsched() as cgsched:
            cgsched("submit", "--shell", tree)
            wait_until((cgsched.folder / "grown").exists)
            return timed(lambda: cgsched("cancel", "--force", "1"))

    def bare() -> float:
        with Cgsched() as cgsched:  # only to have a cgroup below which one may be made
            cgroup = Path(cgsched.json("info")["cgroup"]) / "bare"
            cgroup.mkdir()
            cgsched.spawn("sh", "-c", f"echo $$ >{cgroup}/cgroup.procs; {tree}")
            wait_until((cgsched.folder / "grown").exists)
            seconds = timed(lambda: kill_and_wait(cgroup))
            cgroup.rmdir()
            return seconds

    times = interleave({"ours": ours, "bare": bare}, SHORT_ROUNDS)
    heading(*COLUMNS)
    compare(f"`cancel --force` of {size:,} processes", times["ours"], "`cgroup.kill`", times["bare"], "ms", 1e3, most=1.5)


def calls(count: int = SWEEP) -> None:
    def with_echo(measure: Callable[[Cgsched], float]) -> float:
        with Cgsched() as cgsched:
            cgsched("actor", "start", "echo", "--", "cat")
            cgsched("call", "echo", "warm")
            return measure(cgsched)

    def each(cgsched: Cgsched) -> float:
        return count / timed(lambda: cgsched("call", "--each", "-", "echo", input="x\n" * count))

    def relayed(method: str) -> float:
        with Relay() as relay:
            return float(relay.run(relay.program, method, "socket", 2000))

    probe = BUILD / "tests/bench/round-trip"
    rates = interleave({"ours": partial(with_echo, each), "xargs": partial(rate, Xargs, count // 5)})
    times = interleave({
        "ours": partial(with_echo, lambda cgsched: float(cgsched.run(probe, "echo"))),
        "pipe": lambda: float(subprocess.check_output(probe)),
        "relay": partial(relayed, "Call"),
        "unsynced": partial(relayed, "Echo"),
    })
    heading(*COLUMNS)
    compare("`call --each` to one worker", rates["ours"], "xargs", rates["xargs"], "/s", least=5)
    pipe = ("a bare pipe", times["pipe"], "µs", 1e6)
    compare("one call and its answer", times["ours"], *pipe, most=10)
    compare("its floor: a relay that syncs a page", times["relay"], *pipe)
    compare("the same without the sync", times["unsynced"], *pipe)


def slurm(count: int = 200) -> None:
    def ours() -> float:
        with Cgsched() as cgsched:
            return timed(lambda: cgsched.sweep(count, "--on=slurm"))

    if not Slurm.is_there():
        print("\nSlurm is not measured: that needs root, and its packages.")
        return
    times = interleave({"ours": ours, "sbatch": lambda: count / rate(Slurm, count)}, rounds=1)
    heading(*COLUMNS)
    compare(f"{count} tasks `--on slurm`", times["ours"], "`sbatch --array`", times["sbatch"], "s", most=1.1)
