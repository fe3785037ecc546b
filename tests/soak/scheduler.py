"""A private scheduler whose next daemon can be told where to crash, and its command line."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

PATIENCE = 120
SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", SOURCE / "build")).resolve()

# Any character devices that nobody keeps open will do as GPUs.
SETTINGS = """\
cpus = 4
history-cache = 64K
on-end = cat >"$(mktemp -p {ends})"
discover-gpus = no
[resources]
turn = 1
[gpu.a]
devices = /dev/full
[gpu.b]
devices = /dev/zero
"""

# Whichever client finds no daemon starts one, from beside itself. Until a daemon serves, it reports
# only to that client, which may try again without a word.
DAEMON = """\
#!/bin/bash
set -o pipefail
{{ read -r CGSCHED_CRASH <{armed}; }} 2>/dev/null && export CGSCHED_CRASH
{daemon} "$@" 2>&1 | tee -a {log}
"""


def outlasts(path: Path) -> bool:
    deadline = time.monotonic() + PATIENCE
    while path.exists() and time.monotonic() < deadline:
        time.sleep(0.002)
    return path.exists()


class Scheduler:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.state = folder / "state"
        self.state.mkdir(mode=0o700)
        (self.state / "cgsched.conf").write_text(
            SETTINGS.format(ends=shlex.quote(str(folder / "ends")))
        )
        (folder / "ends").mkdir()
        (folder / "deaths").touch()
        (folder / "ledger").touch()

        shutil.copy(BUILD / "cgsched", folder)
        (folder / "cgschedd").write_text(
            DAEMON.format(
                armed=shlex.quote(str(folder / "armed")),
                daemon=shlex.quote(str(BUILD / "cgschedd")),
                log=shlex.quote(str(self.state / "startup.log")),
            )
        )
        (folder / "cgschedd").chmod(0o755)

    def arm(self, point: str | None) -> None:
        (self.folder / "armed").write_text(f"{point}\n" if point else "")

    def run(self, *words: str) -> subprocess.CompletedProcess[str]:
        """A command whose first daemon dies as it starts has sent nothing, and is given again."""
        while "cannot start the scheduler: " in (result := self.run_once(words)).stderr:
            if "crash point" not in result.stderr:
                break
        return result

    def run_once(self, words: tuple[str, ...]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.folder / "cgsched", *words],
            env=os.environ | {"CGSCHED_DIR": str(self.state)},
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def run_program(self, name: str, *words: str, input: str) -> subprocess.CompletedProcess[str]:
        """One of tests/e2e/programs, which finds the daemon to start through PATH."""
        env = os.environ | {"CGSCHED_DIR": str(self.state), "PATH": f"{self.folder}:{os.environ['PATH']}"}
        return subprocess.run([BUILD / "tests/programs" / name, *words], env=env, input=input,
                              capture_output=True, text=True, timeout=PATIENCE)

    def output(self, *words: str) -> str:
        result = self.run(*words)
        assert result.returncode == 0, f"{words} exited {result.returncode}: {result.stderr}"
        return result.stdout

    def json(self, command: str, *words: str) -> Any:
        return json.loads(self.output(command, "--json", *words))

    def lines(self, name: str) -> list[str]:
        return (self.folder / name).read_text().splitlines()

    def start_failures(self) -> list[str]:
        """What daemons said before they served, but for crashes and the two-line notice of a lack of cgroups."""
        text = (self.state / "startup.log").read_text()
        return re.sub(r"(?m)^(crash point.*|tasks get no cgroups.*\n.*)\n", "", text).splitlines()

    def reported_ends(self) -> set[tuple[int, str]]:
        """Each id and state that the on-end hook got. A run that a daemon left may be unfinished."""
        texts = [path.read_text() for path in (self.folder / "ends").iterdir()]
        whole = [json.loads(text) for text in texts if text.endswith("\n")]
        return {(task["id"], task["state"]) for tasks in whole for task in tasks}

    def n_daemon_kills(self) -> int:
        return self.lines("deaths").count("cgschedd -9")

    def logs(self) -> str:
        return "".join(log.read_text(errors="replace") for log in self.state.glob("*.log"))
