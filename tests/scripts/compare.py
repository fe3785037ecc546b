#!/usr/bin/env python3
"""Runs each script in cases/ from a shell, under `cgsched run` and under `cgsched submit`, and
compares its exit code, its output and the files that it leaves. The first two are done both with
pipes and in a terminal. It prints TAP.

Comments in a script say how it is called:

    # before: CODE          shell code that runs first, such as a ulimit
    # after: WORDS          its arguments and redirections
    # input: TEXT           piped to it, with printf's escapes
    # types: PROMPT=ANSWER  it needs a terminal, where ANSWER is typed once PROMPT shows
    # exit: CODE            what it exits with in a shell, if not 0
    # submit warns: TEXT    it cannot work as a queued task, so the submit must say TEXT
"""

import contextlib
import ctypes
import dataclasses
import json
import os
import pty
import re
import select
import shlex
import shutil
import subprocess
import sys
import tempfile
import termios
import time
import tty
from pathlib import Path

PATIENCE = 60
# On a busy machine, what a script leaves running can take longer than the default.
LINGER = "--linger 30s"
PR_SET_CHILD_SUBREAPER = 36


@dataclasses.dataclass
class Outcome:
    code: int
    stdout: bytes
    stderr: bytes
    files: dict[str, tuple[int, bytes]]


class Case:
    def __init__(self, script: Path, scratch: Path) -> None:
        self.script = script
        self.folder = scratch / "work"
        self.notes = dict(re.findall(r"^# ([a-z ]+): (.*)$", script.read_text(), re.MULTILINE))

    def prepare(self, prefix: str) -> list[str]:
        """Makes a fresh folder, and returns the shell that calls the script there."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        shutil.copy(self.script, self.folder / "case")
        pipe = f"printf {shlex.quote(self.notes['input'])} |" if "input" in self.notes else ""
        # The shell's own report of a signal goes nowhere; the script's stderr stays as it is.
        call = f"{pipe} {prefix} ./case 2>&8 8>&- {self.notes.get('after', '')}"
        return ["bash", "-c", f"{self.notes.get('before', '')}\nexec 8>&2 2>/dev/null\n{call}\nexit"]

    def finish(self, code: int, stdout: bytes, stderr: bytes, *, is_task: bool) -> Outcome:
        """A task's files must be whole as it ends. A shell's are once its children have ended."""
        if not is_task or ">(" in self.notes.get("after", ""):
            await_orphans()
        files = {
            str(path.relative_to(self.folder)): (path.stat().st_mode, path.read_bytes())
            for path in self.folder.rglob("*")
            if path.is_file()
        }
        await_orphans()
        # `run` names the signal that ended a task, as the shell would have.
        stdout, stderr = (
            re.sub(rb"cgsched: task \d+ failed: killed by signal .*\n", b"", text)
            for text in (stdout, stderr)
        )
        return Outcome(code, stdout, stderr, files)

    def with_pipes(self, prefix: str) -> Outcome:
        done = capture(self.prepare(prefix), self.folder)
        return self.finish(done.returncode, done.stdout, done.stderr, is_task=bool(prefix))

    def in_terminal(self, prefix: str) -> Outcome:
        shell = self.prepare(prefix)
        pid, master = pty.fork()
        if pid == 0:
            # As under a login shell, the end of the command does not hang the terminal up.
            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            code = subprocess.call(shell, cwd=self.folder)
            await_orphans()
            os._exit(code)
        shown = converse(master, self.notes.get("types"), is_relayed=bool(prefix))
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        # Each terminal on the way adds a carriage return.
        return self.finish(code, re.sub(rb"\r+\n", b"\n", shown), b"", is_task=bool(prefix))

    def submit(self) -> subprocess.CompletedProcess[bytes]:
        options = "--stdin -" if "input" in self.notes else ""
        done = capture(self.prepare(f"cgsched submit {LINGER} {options} --"), self.folder)
        assert done.returncode == 0, done.stderr
        capture(["cgsched", "wait", "last"])
        return done

    def as_queued_task(self) -> Outcome:
        said = self.submit().stderr
        assert not said, f"submit: it warned without cause: {said!r}"
        task = json.loads(capture(["cgsched", "show", "--json", "last"]).stdout)
        assert "killed" not in task, task["message"]
        return self.finish(
            128 + task["signal"] if task["signal"] else task["exit_code"],
            capture(["cgsched", "logs", "last"]).stdout,
            capture(["cgsched", "logs", "--stderr", "last"]).stdout,
            is_task=True,
        )

    def check(self) -> None:
        ways = [self.in_terminal] if "types" in self.notes else [self.in_terminal, self.with_pipes]
        for way in ways:
            plain = way("")
            assert plain.code == int(self.notes.get("exit", 0)), f"in a shell: {plain}"
            assert plain.stdout or plain.stderr or len(plain.files) > 1, "it has no effect"
            compare(f"run, {way.__name__}", plain, way(f"cgsched run {LINGER} --"))

        if "submit warns" in self.notes:
            said = self.submit().stderr.decode()
            assert self.notes["submit warns"] in said, f"submit: it said {said!r}"
            await_orphans()
        else:
            compare("submit", plain, self.as_queued_task())


def capture(argv: list[str], folder: Path | None = None) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        argv,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        start_new_session=True,
        timeout=PATIENCE,
        check=False,
    )


def await_orphans() -> None:
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


def await_raw_mode(master: int) -> None:
    """`run` notices a prompt in less time than a person takes, but not at once."""
    deadline = time.monotonic() + PATIENCE
    while termios.tcgetattr(master)[tty.LFLAG] & termios.ICANON:
        assert time.monotonic() < deadline, "run does not pass the keys on"
        time.sleep(0.01)


def converse(master: int, exchange: str | None, *, is_relayed: bool) -> bytes:
    """Reads a terminal until it is closed, and answers the prompt."""
    shown = b""
    with open(master, "r+b", buffering=0) as terminal:
        while True:
            assert select.select([terminal], [], [], PATIENCE)[0], f"it hangs after {shown!r}"
            try:
                shown += terminal.read(65536)
            except OSError:
                return shown
            if exchange and exchange.split("=")[0].encode() in shown:
                if is_relayed:
                    await_raw_mode(master)
                terminal.write(exchange.split("=")[1].encode() + b"\n")
                exchange = None


def compare(way: str, plain: Outcome, task: Outcome) -> None:
    for field in dataclasses.fields(Outcome):
        expected, actual = getattr(plain, field.name), getattr(task, field.name)
        assert actual == expected, (
            f"{way}: {field.name}\nin a shell: {expected!r:.600}\nas a task:  {actual!r:.600}"
        )


def check_default_linger() -> None:
    """The cases set their own, so they would not notice if tasks got none."""
    capture(["cgsched", "run", "true"])
    limits = json.loads(capture(["cgsched", "show", "--json", "last"]).stdout)["limits"]
    assert limits["linger"] == 2, limits


def main() -> int:
    folder = Path(__file__).resolve().parent / "cases"
    names = os.environ.get("SCRIPTS", "").split()
    scripts = [folder / f"{name}.sh" for name in names] or sorted(folder.glob("*.sh"))
    n_failed = 0
    print(f"1..{len(scripts)}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CGSCHED_DIR"] = f"{scratch}/scheduler"
        # Before this process adopts orphans, or it would wait for the daemon too.
        subprocess.run(["cgsched", "start"], check=True, stdout=subprocess.DEVNULL)
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        try:
            check_default_linger()
            for number, script in enumerate(scripts, 1):
                try:
                    Case(script, Path(scratch)).check()
                    print(f"ok {number} {script.stem}", flush=True)
                except (AssertionError, subprocess.TimeoutExpired) as error:
                    n_failed += 1
                    print(f"not ok {number} {script.stem}")
                    print("".join(f"# {line}\n" for line in str(error).splitlines()), flush=True)
        finally:
            capture(["cgsched", "halt", "--force"])
    return n_failed > 0


if __name__ == "__main__":
    sys.exit(main())
