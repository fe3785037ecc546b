"""Clients that run a user's everyday commands, and record what the scheduler acknowledged."""

import shlex
import time
from dataclasses import dataclass
from random import Random
from typing import Any

from scheduler import BUILD, PATIENCE, Scheduler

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
    count: int | None = 1  # None if its client checks that
    after: int | None = None
    may_not_run: bool = False  # its client checks whether it was right not to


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
        actions += [self.gather, self.redo, self.recur]
        actions += [self.call, self.cancel_call, self.count, self.temporary]
        pool = ("--pool", "--idle=300ms", "--", str(BUILD / "tests/programs/call-worker"))
        self.scheduler.output("actor", "start", self.name, *pool)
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

    def gather(self) -> None:
        """--after-tree waits for a child, and learns of its failure."""
        code = self.random.choice([0, 0, 2])
        child = shlex.join([str(self.scheduler.folder / "cgsched"), "submit", *self.command(Claim("", "exit", None), self.nap(), code)])
        name = self.claims[-1].name
        parent = self.submit(f"{child}")
        task = self.submit("", "--after-tree", parent, claim=Claim("", "exit", may_not_run=True))
        self.scheduler.run("wait", task)
        tree = [self.record(parent), *self.scheduler.json("list", "--name", name)]
        is_done = len(tree) == 2 and all(member["state"] == "done" for member in tree)
        assert is_done == (self.record(task)["reason"] != "dependency"), (tree, self.record(task))

    def redo(self) -> None:
        """The same command three times, with a new input for the last."""
        name = f"{self.name}-{len(self.claims)}"
        source, copy = self.scheduler.folder / f"{name}.in", self.scheduler.folder / f"{name}.out"
        command = self.command(Claim("", "exit", 3, may_not_run=True), f"{self.nap()}; cp {source} {copy}", 0)
        states = []
        for text in ("old", "old", "new"):
            source.write_text(text)
            task = self.scheduler.output("submit", f"--reads={source}", f"--writes={copy}", *command).strip()
            self.scheduler.run("wait", task)
            states.append(self.record(task))
            assert self.is_lost(task) or copy.read_text() == text, states
        assert "up_to_date" not in states[2], states
        is_recorded = states[0]["state"] == "done" and "unrecorded" not in states[0]
        assert "up_to_date" not in states[1] or is_recorded, states
        assert "up_to_date" in states[1] or not is_recorded or self.is_lost(str(states[1]["id"])), states

    def recur(self) -> None:
        """Runs that fail do not end the series, and no second has two."""
        series = self.submit(self.nap(), "--every=1s", "--cpus=0", code=1, claim=Claim("", "exit", None))
        deadline = time.monotonic() + PATIENCE
        while len(self.scheduler.json("list", "--name", self.claims[-1].name)) < 3:
            assert time.monotonic() < deadline, f"task {series} does not recur"
            time.sleep(0.3)
        self.scheduler.output("pause", series)
        first, *runs = self.scheduler.json("list", "--name", self.claims[-1].name)
        self.scheduler.run("wait", *(str(run["id"]) for run in runs))
        self.scheduler.output("cancel", series)
        seconds = {int(run["submitted_at"] - first["submitted_at"]) for run in runs}
        assert len(seconds) == len(runs), runs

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

    def start_call(self, body: str, *flags: str, code: int = 0, reason: str = "exit") -> str:
        _, name, *_, script = self.command(Claim("", reason), body, code)
        line = f"CGSCHED_TASK_ID=$ID; {script}"
        return self.scheduler.output("call", "--async", "--name", name, *flags, self.name, line).strip()

    def call(self) -> None:
        """Calls to a worker pool, of which the second has the first as its input."""
        count = self.random.choice([3, 50000])
        first = self.start_call(f"{self.nap()}; seq {count} >&3")
        flags = ["--io-weight=100"] if self.random.random() < 1 / 3 else []  # which needs a worker of its own
        second = self.start_call('echo $ID; cat "$1" >&3', "--input", first, *flags)
        self.claims[-1].after = int(first)
        result = self.scheduler.run("fetch", second)
        if not self.is_lost(first) and not self.is_lost(second):
            assert result.stdout == "".join(f"{n + 1}\n" for n in range(count)), result.stderr
            assert self.scheduler.output("logs", second) == f"{second}\n"

    def count(self) -> None:
        """Brief calls to an actor, so that they are prefetched. Each answers with its own number."""
        actor = f"{self.name}-counter"
        worker = self.scheduler.output("actor", "start", actor, "--protocol=task", "--restarts=0", "--cpus=0",
                                       "--", str(BUILD / "tests/programs/call-worker")).strip()
        result = self.scheduler.run_program("stream-calls", actor, input="name=count:+\n" * 200)
        ends = [line.split() for line in result.stdout.splitlines()]
        numbers = [int(end[3]) for end in ends if end[0] == "done"]
        assert numbers == list(range(1, len(numbers) + 1)), ends
        is_whole = len(numbers) == 200 or "cannot start the scheduler" in result.stderr
        assert is_whole or self.record(worker)["state"] != "running", (result.stderr, ends)
        self.scheduler.output("cancel", worker)

    def temporary(self) -> None:
        """A temporary result is whole for the call that reads it, and goes when its driver ends."""
        group = f"{self.name}-temporary-{self.random.getrandbits(64)}"
        daemon = self.scheduler.json("info").get("pid")
        options = f"name=temporary:group={group}:"
        calls = f'{options}temporary=true:seq 50000 >&3\n<1:{options}{self.nap()}; wc -l <"$1" >&3\n'
        result = self.scheduler.run_program("stream-calls", self.name, input=calls)
        if "cannot start the scheduler" in result.stderr:
            return
        tasks = self.scheduler.json("list", "--group", group)
        if any(task["reason"] == "lost" for task in tasks):
            return
        assert result.stdout.split()[-1:] == ["50000"], (result, tasks)

        # The file may stay if the daemon stops just as the driver ends.
        deadline = time.monotonic() + PATIENCE
        while self.record(str(tasks[0]["id"]))["result"]["present"] and self.scheduler.json("info").get("pid") == daemon:
            assert time.monotonic() < deadline, f"the result of task {tasks[0]['id']} outlived its driver"
            time.sleep(0.05)

    def cancel_call(self) -> None:
        body = "trap '' TERM; (setsid sleep 999 &); sleep 999"
        task = self.start_call(body, "--cpus=0", "--grace=100ms", reason="cancel")
        if self.random.random() < 0.7:
            self.await_start(task)
        self.scheduler.output("cancel", task)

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
