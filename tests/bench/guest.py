"""Sweeps with the cpu, memory and pids controllers on, for a machine that has them."""

import sys
import time
from functools import partial

from figures import compare, heading, interleave
from speed import COLUMNS, rate
from tools import BareLoop, Cgsched, Xargs

COUNT = 1000  # emulation is slow
# Each task needs about a sixth of what is asked for it.
HOLD = 'import time; data = b"x" * (80 << 20); time.sleep(3)'


class Prefetching(Cgsched):
    """An emulated task takes longer than the default `send-ahead`, so its start is not prefetched."""

    def start(self) -> None:
        self.state.mkdir(mode=0o700)
        (self.state / "cgsched.conf").write_text("send-ahead = 200ms\n")
        super().start()


def sweep_seconds(memory: str) -> float:
    with Cgsched(slots=8) as cgsched:
        cgsched("start", "--mem", "1G")
        began = time.monotonic()
        cgsched("wait", cgsched("submit", "--mem", memory, "--array=1-16", "python3", "-Sc", HOLD).strip())
        return time.monotonic() - began


def main() -> None:
    with Cgsched() as cgsched:
        enforced = cgsched.json("info")["enforced"]
    if any(enforced[limit] != "cgroup" for limit in ("cpu", "memory", "pids")):
        sys.exit(f"tasks lack a controller here ({enforced}): run `make bench-vm`")

    rates = interleave({tool.__name__: partial(rate, tool, COUNT) for tool in (Cgsched, Prefetching, BareLoop, Xargs)})
    heading(*COLUMNS)
    compare(f"{COUNT:,} tasks, with controllers", rates["Cgsched"], "xargs", rates["Xargs"], "/s")
    compare("the same", rates["Cgsched"], "a bare loop", rates["BareLoop"], "/s", least=0.9)
    compare("the same with `send-ahead = 200ms`", rates["Prefetching"], "a bare loop", rates["BareLoop"], "/s")
    times = interleave({memory: partial(sweep_seconds, memory) for memory in ("auto:500M", "500M")})
    compare("16 tasks in 1G, `--mem auto:500M`", times["auto:500M"], "`--mem 500M`", times["500M"], "s")


if __name__ == "__main__":
    main()
