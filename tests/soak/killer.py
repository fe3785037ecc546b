"""Kills the daemon, the keeper or both: at a random moment, or at a point that the source names."""

import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path
from random import Random

from scheduler import SOURCE, Scheduler, outlasts

POINT_PATIENCE = 1.0  # some are on paths that this round does not take
# The first daemon of a new or upgraded store has tests of its own.
ELSEWHERE = re.compile(r"store-before-(rename|vacuum)|store-during-upgrade")


def crash_points() -> list[str]:
    sources = "".join(path.read_text() for path in (SOURCE / "daemon").rglob("*.c"))
    points = set(re.findall(r'crash_point\("([^"]+)"\)', sources))
    return sorted(point for point in points if not ELSEWHERE.fullmatch(point))


def kill(pid: int) -> None:
    if pid > 0:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


class Killer:
    def __init__(self, scheduler: Scheduler, random: Random) -> None:
        self.scheduler = scheduler
        self.random = random
        self.points = crash_points()
        self.due: list[str] = []
        self.keeper_deaths: list[tuple[float, float]] = []  # each lies between two Unix times

    def kill_once(self) -> None:
        time.sleep(self.random.uniform(0, 0.25))
        choice = self.random.random()
        if choice < 0.3:
            self.kill_at_point()
        else:
            self.kill(daemon=choice < 0.96, keeper=choice > 0.92)

    def kill(self, daemon: bool, keeper: bool, then_arm: str | None = None) -> None:
        info = self.scheduler.json("info")
        time.sleep(self.random.uniform(0, 0.02))
        began = time.time()
        self.scheduler.arm(then_arm)
        if keeper:
            kill(info.get("keeper_pid") or 0)
            self.keeper_deaths.append((began, time.time()))
        if daemon:
            kill(info["pid"])
            assert not outlasts(Path(f"/proc/{info['pid']}")), "the daemon outlives SIGKILL"

    def kill_at_point(self) -> None:
        self.due = self.due or self.random.sample(self.points, len(self.points))
        point = self.due.pop()
        in_keeper = point.startswith("keeper-")
        # A daemon passes these once, as it starts.
        count = 1 if "checkpoint" in point else self.random.randint(1, 3)
        began, n_hits = time.time(), self.n_hits(point)
        self.kill(daemon=True, keeper=in_keeper, then_arm=f"{point}:{count}")

        deadline = time.monotonic() + POINT_PATIENCE
        while self.n_hits(point) == n_hits and time.monotonic() < deadline:
            time.sleep(0.002)
        # The processes that run now may still have a crash point set.
        self.scheduler.arm(None)
        self.kill(daemon=True, keeper=in_keeper)
        if in_keeper:
            self.keeper_deaths.append((began, time.time()))

    def n_hits(self, point: str) -> int:
        return self.scheduler.logs().count(f"crash point {point}\n")

    def summary(self) -> str:
        missed = [point for point in self.points if self.n_hits(point) == 0]
        return (
            f"{sum(map(self.n_hits, self.points))} crashes at {len(self.points) - len(missed)} of "
            f"{len(self.points)} named points, {len(self.keeper_deaths)} keeper kills"
            + (f"\n# not reached: {' '.join(missed)}" if missed else "")
        )
