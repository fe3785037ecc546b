"""cgsched and its peers behind one interface, each in a scratch folder with the same slots."""

import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

BUILD = Path(os.environ.get("BUILD_DIR", "build")).resolve()
PORTABLE = Path(os.environ["PORTABLE"]).resolve() if os.environ.get("PORTABLE") else None
SLOTS = len(os.sched_getaffinity(0))
TRUE = "/bin/true"

Step = dict[str, object]  # a line of a file for `cgsched apply`


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def wait_until(condition: Callable[[], object], patience: float = 120) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("a condition of the benchmark never came true")
        time.sleep(0.02)


def kill(pid: int, number: int = signal.SIGKILL) -> None:
    """Sends a signal, and waits until the process has ended."""
    pidfd = os.pidfd_open(pid)
    signal.pidfd_send_signal(pidfd, number)
    select.select([pidfd], [], [])
    os.close(pidfd)


class Tool:
    """A runner without a daemon. Leaving the `with` block ends whatever it started."""

    name = ""
    program = ""
    share = 1  # a slow tool gets this many times fewer tasks
    patience = 3  # seconds that its cancel may take

    def __init__(self, slots: int = SLOTS) -> None:
        self.slots = slots
        self.folder = Path(tempfile.mkdtemp(prefix="cgsched-bench-"))
        self.folder.chmod(0o755)
        self.env = dict(os.environ, HOME=str(self.folder))
        self.process: subprocess.Popen[bytes] | None = None

    @classmethod
    def is_there(cls) -> bool:
        return shutil.which(cls.program) is not None

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self.process:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.folder)

    def run(self, *argv: object, **more: Any) -> str:
        options: dict[str, Any] = dict(env=self.env, cwd=self.folder, check=True, text=True) | more
        output: str = subprocess.run([str(a) for a in argv], stdout=subprocess.PIPE, **options).stdout
        return output.strip()

    def repeat(self, count: int, line: str) -> None:
        """Runs a shell line many times, without Python's cost of starting a process."""
        self.run("sh", "-ec", f"i=0; while [ $i -lt {count} ]; do {line} >/dev/null; i=$((i+1)); done")

    def spawn(self, *argv: object) -> None:
        quiet = subprocess.DEVNULL
        self.process = subprocess.Popen(
            [str(a) for a in argv], env=self.env, cwd=self.folder, stdin=quiet, stdout=quiet,
            stderr=quiet, start_new_session=True,
        )

    def start(self) -> None:
        """Brings its daemon up."""

    def stop(self) -> None:
        """Ends its daemon."""

    def sweep(self, count: int) -> None:
        """Runs /bin/true that many times by its best means, and returns after the last.

        It must get no argument: with one it loads the locale, and takes longer.
        """
        raise NotImplementedError

    def begin(self, script: Path) -> None:
        """Starts one task."""
        raise NotImplementedError

    def cancel(self) -> None:
        """Cancels that task in the tool's usual way."""
        assert self.process
        os.killpg(self.process.pid, signal.SIGTERM)

    def queue_after_crash(self, count: int) -> int | None:
        """How many queued tasks are there after `kill -9`; None if it keeps no queue."""
        return None


class Xargs(Tool):
    name = program = "xargs"

    def sweep(self, count: int) -> None:
        self.run("xargs", "-I{}", f"-P{self.slots}", TRUE, input="x\n" * count)

    def begin(self, script: Path) -> None:
        self.spawn("xargs", script)


class Parallel(Tool):
    name, program, share = "GNU parallel", "parallel", 20

    def sweep(self, count: int) -> None:
        self.run("parallel", "--will-cite", "-N0", f"-j{self.slots}", TRUE, input="x\n" * count)

    def begin(self, script: Path) -> None:
        self.spawn("parallel", "--will-cite", script, ":::", "x")


class TaskSpooler(Tool):
    name, program, share = "task-spooler", "tsp", 20

    def start(self) -> None:
        self.env |= {"TS_SOCKET": str(self.folder / "socket"), "TMPDIR": str(self.folder)}
        self.run("sh", "-c", f"tsp -S {self.slots} >/dev/null")

    def stop(self) -> None:
        self.run("tsp", "-K")
        wait_until(lambda: not (self.folder / "socket").exists())

    def sweep(self, count: int) -> None:
        self.repeat(count, f"tsp {TRUE}")
        self.run("tsp", "-w")

    def begin(self, script: Path) -> None:
        self.repeat(1, f"tsp {script}")

    def cancel(self) -> None:
        self.run("tsp", "-k", "0")

    def queue_after_crash(self, count: int) -> int | None:
        self.repeat(self.slots + count, "tsp sleep 1 2>/dev/null")
        listening = self.run("ss", "-xlpH", "src", self.folder / "socket")
        kill(int(listening.split("pid=")[1].split(",")[0]))
        self.start()
        return self.run("tsp").count("queued")


class Pueue(Tool):
    name, program, share = "pueue", "pueue", 1000

    def start(self) -> None:
        self.env |= {"XDG_RUNTIME_DIR": str(self.folder)}
        self.spawn("pueued")
        wait_until(lambda: self.run("pueue", "parallel", self.slots, check=False, stderr=subprocess.DEVNULL))

    def sweep(self, count: int) -> None:
        self.repeat(count, f"pueue add {TRUE}")
        self.run("pueue", "wait")

    def begin(self, script: Path) -> None:
        self.run("pueue", "add", script)

    def cancel(self) -> None:
        self.run("pueue", "kill", "0")

    def queue_after_crash(self, count: int) -> int | None:
        self.repeat(count, f"pueue add --stashed {TRUE}")
        assert self.process
        self.process.kill()
        self.process.wait()
        self.start()
        return len(json.loads(self.run("pueue", "status", "--json"))["tasks"])


class Slurm(Tool):
    """The private cluster that tests/slurm/cluster has started around the benchmark."""

    name, program, share = "Slurm", "sbatch", 1000
    patience = 35  # it sends SIGKILL after 30

    @classmethod
    def is_there(cls) -> bool:
        return "CLUSTER_DIR" in os.environ

    def stop(self) -> None:
        self.run("scancel", "--me", "--signal=KILL")
        wait_until(lambda: not self.run("squeue", "-h"))

    def sweep(self, count: int) -> None:
        self.run("sbatch", f"--array=1-{count}", "-o/dev/null", "--wrap", TRUE)
        wait_until(lambda: not self.run("squeue", "-h"), patience=1800)

    def begin(self, script: Path) -> None:
        self.job = self.run("sbatch", "--parsable", "-o/dev/null", script)

    def cancel(self) -> None:
        self.run("scancel", self.job)

    def queue_after_crash(self, count: int) -> int | None:
        self.run("sbatch", "--hold", f"--array=1-{count}", "--wrap", TRUE)
        time.sleep(10)  # it saves its state in the background, up to 5 s later
        kill(int((Path(os.environ["CLUSTER_DIR"]) / "controller.pid").read_text()))
        self.run(Path(__file__).resolve().parent.parent / "slurm/cluster", "--start")
        left = len(self.run("squeue", "-h", "-r").splitlines())
        self.run("scancel", "--me")
        return left


class Cgsched(Tool):
    name, program = "cgsched", str(BUILD / "cgsched")

    def __init__(self, slots: int = SLOTS, *, slow_sync: bool = False, shared: bool = False) -> None:
        super().__init__(slots)
        self.state = self.folder / "scheduler"
        self.env |= {"CGSCHED_DIR": str(self.state)}
        self.program = str(shutil.copy(self.program, self.folder))  # where any user can run it
        self.daemon = [str(BUILD / "cgschedd"), "--background", *(["--shared"] if shared else [])]
        self.preload = {"LD_PRELOAD": str(BUILD / "tests/bench/slow-sync.so")} if slow_sync else {}

    def __call__(self, *argv: object, **more: Any) -> str:
        return self.run(self.program, *argv, **more)

    def json(self, *argv: object) -> Any:
        return json.loads(self(argv[0], "--json", *argv[1:]))

    def start(self) -> None:
        self.run(*self.daemon, env=self.env | self.preload)
        self("start", "--cpus", self.slots, stderr=subprocess.DEVNULL)

    def stop(self) -> None:
        self("halt", "--force", stderr=subprocess.DEVNULL)

    def crash(self) -> None:
        kill(self.json("info")["pid"])

    def shut_down(self) -> None:
        """Stops the daemon cleanly, and waits until it has ended. The queue stays."""
        kill(self.json("info")["pid"], signal.SIGTERM)

    def plan(self, steps: Iterable[Step]) -> Path:
        """Writes a file for `apply`, over the previous one."""
        path = self.folder / "plan"
        path.write_text("".join(json.dumps(step) + "\n" for step in steps))
        return path

    def sweep(self, count: int, *options: str) -> None:
        self("wait", self("submit", f"--array=1-{count}", *options, "--", TRUE))

    def begin(self, script: Path) -> None:
        self("submit", "--grace=1s", "--", script)

    def cancel(self) -> None:
        self("cancel", "last")

    def queue_after_crash(self, count: int) -> int | None:
        self("submit", "--hold", f"--array=1-{count}", "--", TRUE)
        self.crash()
        self.start()
        return len(self.json("list", "--state=paused"))


class Limited(Cgsched):
    """Each task has a memory limit and a CPU limit."""

    def sweep(self, count: int, *options: str) -> None:
        super().sweep(count, "--mem=100M", "--cpus=1", *options)


class BareLoop(Cgsched):
    """The scheduler only provides the cgroup, with the controllers that its tasks would get."""

    def start(self) -> None:
        super().start()
        self.cgroup = Path(self.json("info")["cgroup"]) / "tasks"

    def sweep(self, count: int, *options: str) -> None:
        self.run(BUILD / "tests/bench/bare-loop", self.cgroup, self.slots, count, TRUE)


class Filtered(Cgsched):
    """Under a seccomp filter like Docker's, so with epoll and clone."""

    def start(self) -> None:
        self.daemon[:0] = [str(BUILD / "tests/confine"), "--same-user"]
        super().start()


class Contained(Cgsched):
    """The same as the user nobody, so without cgroups too. It takes root."""

    def start(self) -> None:
        for program in ("cgschedd", "cgsched-keeper"):
            shutil.copy(BUILD / program, self.folder)
        shutil.chown(self.folder, "nobody")
        self("start", "--cpus", self.slots, stderr=subprocess.DEVNULL)

    def __call__(self, *argv: object, **more: Any) -> str:
        return self.run(BUILD / "tests/confine", self.program, *argv, **more)


class Portable(Cgsched):
    """The programs of the portable build, from the folder that $PORTABLE names."""

    program = f"{PORTABLE}/bin/cgsched"

    def start(self) -> None:
        self.daemon[0] = f"{PORTABLE}/bin/cgschedd"
        super().start()


class Relay(Tool):
    """The floor of a scheduler behind sd-bus; see relay.c."""

    program = str(BUILD / "tests/bench/relay")

    def start(self) -> None:
        self.spawn(self.program, "serve", "socket")
        wait_until(lambda: self.run(self.program, "Call", "socket", 1, check=False, stderr=subprocess.DEVNULL))


KNOWN: list[type[Tool]] = [Cgsched, Xargs, TaskSpooler, Parallel, Pueue, Slurm]
TOOLS = [tool for tool in KNOWN if tool.is_there()]
