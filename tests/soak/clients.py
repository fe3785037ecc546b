"""Clients that run a user's everyday commands, and record what the scheduler acknowledged."""

import time
from dataclasses import dataclass
from random import Random
from typing import Any

from scheduler import PATIENCE, Scheduler

# Each line is one write to a file that is open for appending, so lines never mix.
SCRIPT = """\
note() {{ echo "$1 $CGSCHED_TASK_ID $2" >>ledger; }}
note start {name}
{body}
note end {code}
exit {code}
"""
HOLD_GPU = """\
[ -n "$CUDA_VISIBLE_DEVICES" ] || note clash none
flock --nonblock "gpu-$CUDA_VISIBLE_DEVICES" sleep 0.05 || note clash "$CUDA_VISIBLE_DEVICES"\
"""


@dataclass
class Claim:
    """One submit, and the reason for which its tasks must end."""

    name: str
    reason: str
    count: int = 1
    after: int | None = None


class Client:
    def __init__(self, scheduler: Scheduler, name: str, random: Random) -> None:
        self.scheduler = scheduler
        self.name = name
        self.random = random
        self.claims: list[Claim] = []
        self.faults: list[str] = []
        self.stopping = False

    def work(self) -> None:
        actions = [self.wait, self.sweep, self.burst, self.chain, self.gpu, self.run, self.follow]
        actions += [self.fetch, self.cancel, self.time_out, self.pause, self.preempt]
        while not self.stopping and not self.faults:
            action = self.random.choice(actions)
            try:
                action()
            except Exception as error:
                self.faults.append(f"{action.__name__} {self.claims[-1].name}: {error}")

    def command(self, claim: Claim, body: str, code: int) -> list[str]:
        claim.name = f"{self.name}-{len(self.claims)}"
        self.claims.append(claim)
        script = SCRIPT.format(name=claim.name, body=body, code=code)
        return ["--name", claim.name, "--", "sh", "-c", script]

    def submit(self, body: str, *flags: str, code: int = 0, claim: Claim | None = None) -> str:
        command = self.command(claim or Claim("", "exit"), body, code)
        return self.scheduler.output("submit", *flags, *command).strip()

    def nap(self) -> str:
        return f"sleep {self.random.uniform(0, 0.1):.3f}"

    def record(self, task: str) -> Any:
        return self.scheduler.json("show", task)

    def is_lost(self, task: str) -> bool:
        """Whether it ended as lost. judge.py checks that a death of the keeper explains that."""
        return bool(self.record(task)["reason"] == "lost")

    def await_start(self, task: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while f"start {task} {self.claims[-1].name}" not in self.scheduler.lines("ledger"):
            assert time.monotonic() < deadline, f"task {task} never started"
            if self.record(task)["reason"]:
                return
            time.sleep(0.02)

    def wait(self) -> None:
        code = self.random.choice([0, 0, 1, 3, 200])
        task = self.submit(f"(setsid sleep 999 &); {self.nap()}", code=code)
        result = self.scheduler.run("wait", task)
        assert result.returncode == (code != 0 or self.is_lost(task)), result

    def sweep(self) -> None:
        count = self.random.randint(2, 20)
        tasks = self.submit("", "--array", f"1-{count}", code=5, claim=Claim("", "exit", count))
        result = self.scheduler.run("wait", tasks)
        assert result.returncode == 1, result

    def burst(self) -> None:
        """Brief tasks that succeed, so that starts are prefetched."""
        claim = Claim("", "exit", 80)
        tasks = self.submit("", "--array=1-80", "--cpus=0", "--max-running=1", claim=claim)
        self.scheduler.run("wait", tasks)

    def chain(self) -> None:
        first = self.submit(self.nap(), code=self.random.choice([0, 0, 2]))
        self.submit("", "--after", first, claim=Claim("", "exit", after=int(first)))

    def gpu(self) -> None:
        claim = Claim("", "exit", 3)
        self.scheduler.run("wait", self.submit(HOLD_GPU, "--gpus=1", "--array=1-3", claim=claim))

    def run(self) -> None:
        code = self.random.randint(0, 9)
        command = self.command(Claim("", "exit"), f"echo a; {self.nap()}; echo b", code)
        result = self.scheduler.run("run", *command)
        if (result.returncode, result.stdout) != (code, "a\nb\n"):
            [task] = self.scheduler.json("list", "--name", self.claims[-1].name)
            assert task["reason"] == "lost" and result.returncode == 125, result

    def follow(self) -> None:
        task = self.submit(f"echo a; {self.nap()}; echo b; {self.nap()}; echo c")
        result = self.scheduler.run("logs", "-f", task)
        assert result.stdout == "a\nb\nc\n" or self.is_lost(task), result

    def fetch(self) -> None:
        count = self.random.choice([3, 50000])
        task = self.submit(f'seq {count} >"$CGSCHED_RESULT"')
        result = self.scheduler.run("fetch", task)
        whole = "".join(f"{n + 1}\n" for n in range(count))
        assert result.stdout == whole or self.is_lost(task), (result.stderr, len(result.stdout))

    def cancel(self) -> None:
        body = "trap '' TERM; (setsid sleep 999 &); sleep 999"
        task = self.submit(body, "--cpus=0", "--grace=100ms", claim=Claim("", "cancel"))
        if self.random.random() < 0.7:
            self.await_start(task)
        flags = ["--force"] if self.random.random() < 0.5 else []
        self.scheduler.output("cancel", *flags, task)
        assert self.record(task)["reason"], f"task {task} outlived its cancel"

    def time_out(self) -> None:
        body = "trap '' TERM; sleep 999"
        self.submit(body, "--cpus=0", "--time=200ms", "--grace=100ms", claim=Claim("", "timeout"))

    def pause(self) -> None:
        go = self.scheduler.folder / f"go-{self.name}-{len(self.claims)}"
        task = self.submit(f"until [ -e {go.name} ]; do sleep 0.02; done", "--cpus=0")
        self.await_start(task)
        self.scheduler.output("pause", task)
        time.sleep(self.random.uniform(0, 0.3))
        state = self.record(task)["state"]
        go.touch()
        self.scheduler.output("resume", task)
        assert state == "paused" or self.is_lost(task), f"task {task} was {state} while paused"

    def preempt(self) -> None:
        """The victim exits with 0 when it is warned, which must never be taken for its success."""
        go = self.scheduler.folder / f"go-{self.name}-{len(self.claims)}"
        flags = ("--cpus=0", "--resource=turn=1", "--grace=100ms")
        body = f"trap 'exit 0' USR1; until [ -e {go.name} ]; do sleep 0.02; done"
        self.await_start(self.submit(body, *flags, "--preemptible", "--signal=USR1@300ms"))
        self.scheduler.run("wait", self.submit(self.nap(), *flags, "--priority=1"))
        go.touch()
