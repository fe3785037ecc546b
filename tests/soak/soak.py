#!/usr/bin/env python3
"""Kills the daemon and the keeper again and again while clients use them, then judges the result.

The seed fixes what is asked for and which kills are made. Their timing is the machine's, so a
failure keeps its folder. The report is in TAP.
"""

import argparse
import ctypes
import os
import shutil
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from random import Random

sys.dont_write_bytecode = True

from clients import Client  # noqa: E402
from judge import judge  # noqa: E402
from killer import Killer  # noqa: E402
from scheduler import PATIENCE, Scheduler  # noqa: E402

PR_SET_CHILD_SUBREAPER = 36
N_CLIENTS = 5
# A search by name reads all of the history. In a much longer round it would take longer than a
# daemon lives, and its client would give up.
KILLS_PER_ROUND = 500


def soak(folder: Path, seed: int, kills: int) -> bool:
    scheduler = Scheduler(folder)
    killer = Killer(scheduler, Random(seed))
    clients = [Client(scheduler, f"c{n}", Random(f"{seed}/{n}")) for n in range(N_CLIENTS)]
    threads = [threading.Thread(target=client.work, daemon=True) for client in clients]
    began = time.monotonic()
    try:
        info = scheduler.json("info")
        root = Path(info["cgroup"] or f"{info['state_dir']}/trees")
        assert root.is_dir(), root
        for thread in threads:
            thread.start()
        while scheduler.n_daemon_kills() < kills and not any(c.faults for c in clients):
            killer.kill_once()
        for client in clients:
            client.stopping = True
        for thread in threads:
            thread.join()
        scheduler.run("wait", "--all", "--quiet")
        tasks = scheduler.json("list", "--all")
        resources = scheduler.json("resources")
    finally:
        scheduler.arm(None)
        scheduler.run("halt", "--force")

    print(
        f"# seed {seed}: {scheduler.n_daemon_kills()} daemon kills, {killer.summary()}\n"
        f"# {len(tasks)} tasks, {sum(task['reason'] == 'lost' for task in tasks)} lost with a "
        f"keeper, in {time.monotonic() - began:.0f} s"
    )
    passed = True
    for promise, faults in judge(scheduler, clients, killer, tasks, resources, root):
        passed &= report(promise, faults)
    return passed


def report(promise: str, faults: list[str]) -> bool:
    print("not ok" if faults else "ok", "-", promise)
    for fault in faults[:10]:
        print("#  ", fault)
    sys.stdout.flush()
    return not faults


def reap_one(folder: Path, flags: int = 0) -> tuple[int, int] | None:
    """Notes how each of our programs ended, for the killer and the judge."""
    child = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT | flags)
    if child is None:
        return None
    name = Path(f"/proc/{child.si_pid}/comm").read_text().strip()
    code = os.waitstatus_to_exitcode(os.waitpid(child.si_pid, 0)[1])
    if name.startswith("cgsched"):
        with open(folder / "deaths", "a") as deaths:
            print(name, code, file=deaths)
    return child.si_pid, code


def find_strays(folder: Path) -> list[str]:
    deadline = time.monotonic() + PATIENCE
    try:
        while time.monotonic() < deadline:
            if reap_one(folder, os.WNOHANG) is None:
                time.sleep(0.02)
    except ChildProcessError:
        return []
    return Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()


def run_round(seed: int, kills: int) -> bool:
    folder = Path(tempfile.mkdtemp(prefix="cgsched-soak-"))
    worker = os.fork()
    if worker == 0:
        try:
            os._exit(not soak(folder, seed, kills))
        except BaseException:
            report("the soak runs to its end", traceback.format_exc().splitlines()[-10:])
            os._exit(1)

    while (ended := reap_one(folder)) is None or ended[0] != worker:
        pass
    if report("no process is left", find_strays(folder)) and ended[1] == 0:
        shutil.rmtree(folder)
        return True
    print(f"# the store, the logs and the ledger are in {folder}")
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="of the first round; each has the next")
    parser.add_argument("--kills", type=int, default=50, help="of the daemon")
    arguments = parser.parse_args()

    # This process stands in for init, so whatever outlives its parent is seen here.
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        sys.exit("cannot become a subreaper")
    kills_left = range(arguments.kills, 0, -KILLS_PER_ROUND)
    return not all(run_round(seed, min(left, KILLS_PER_ROUND)) for seed, left in enumerate(kills_left, arguments.seed))


if __name__ == "__main__":
    sys.exit(main())
