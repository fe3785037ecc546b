"""What survives a cancel, and what survives a crash."""

import contextlib
import os
import select
import signal
import time

from figures import heading, row
from tools import TOOLS, Tool, wait_until

QUEUED = 10

# Each leaves one process that tries to stay, with its pid in the file named.
STAY = "sh -c 'echo $$ >{0}.new; mv {0}.new {0}; exec sleep 600'"
ESCAPES = {
    "double fork": f"({STAY} &)",
    "double fork and `setsid`": f"(setsid {STAY} &)",
    "ignores SIGTERM": f"trap '' TERM; {STAY} & trap - TERM",
}


def survivors(tool: Tool) -> list[str]:
    files = [tool.folder / f"pid{i}" for i in range(len(ESCAPES))]
    lines = [escape.format(file) for escape, file in zip(ESCAPES.values(), files, strict=True)]
    script = tool.folder / "task"
    script.write_text("\n".join(["#!/bin/sh", *lines, "exec sleep 30", ""]))
    script.chmod(0o755)
    tool.begin(script)
    wait_until(lambda: all(file.exists() for file in files))

    pidfds = [os.pidfd_open(int(file.read_text())) for file in files]
    tool.cancel()
    deadline = time.monotonic() + tool.patience
    cells = []
    for pidfd in pidfds:
        ended = select.select([pidfd], [], [], max(deadline - time.monotonic(), 0))[0]
        cells.append("0" if ended else "**1**")
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        os.close(pidfd)
    return cells


def containment() -> None:
    heading("tool", *(f"survivors: {name}" for name in ESCAPES), "queue after `kill -9`")
    for make in TOOLS:
        with make() as tool:
            cells = survivors(tool)
        with make() as tool:
            left = tool.queue_after_crash(QUEUED)
        row(make.name, *cells, "keeps none" if left is None else f"{left} of {QUEUED}")
